"""Against a real server. Each start takes a second or two, so each test covers a whole story."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from mcp.client import stdio, streamable_http

from proteus_bot import Agent, Bot, ConfigError, Deny, MCPTools, Orchestrator, Specialist
from proteus_bot.agent import mcp_connection, mcp_link
from proteus_bot.tasks import cancel
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo
from tests.kit import Server, free_port, until

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


async def call(agent, name, /, **arguments):
    agent.provider.queue(calls(name, **arguments), echo)
    return (await agent.run("Go")).text


def is_alive(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True
    return False


async def test_an_agent_alone_over_stdio(monkeypatch):
    def cap(action):
        if "moves_money" in action.effects and action.arguments["amount"] > 50:
            return Deny(f"Too many {action.arguments['currency']}.")
        return None

    monkeypatch.setenv("LLM_API_KEY", "not-for-the-server")
    per_tool = {"refund": {"effects": ["moves_money"]}}
    shop = MCPTools(SERVER, env={"SHOP_KEY": "k"}, confirm=False, per_tool=per_tool)
    async with Agent(FakeModel(), tools=[shop], rules=[cap]) as agent:
        assert await call(agent, "orders_find", order=7) == "Order 7 has shipped."
        assert "There is no such order." in await call(agent, "orders_find", order=404)
        assert "$.order: 'x' is not of type" in await call(agent, "orders_find", order="x")
        assert "Invalid arguments" in await call(agent, "refund", amount=float("nan"))
        assert "Too many EUR." in await call(agent, "refund", amount=60)
        assert "Left out" in await call(agent, "label")
        assert await call(agent, "label", order="7") == "[Picture 1: image/jpeg]"
        assert agent.provider.requests[-1].messages[-1].media[0].mime_type == "image/png"
        assert await call(agent, "refund", amount="5", currency=None) == "Refunded 5 EUR."
        assert await call(agent, "credentials") == "None k None"

        assert "The outcome is unknown" in await call(agent, "die")
        idle = int(await call(agent, "pid"))
        os.kill(idle, signal.SIGKILL)
        agent.provider.queue([calls("pid"), calls("pid")], echo)
        [last] = set((await agent.run("Go")).text.split(" | "))  # both on one new server
    assert not is_alive(int(last))


async def test_a_bot_gates_by_default_and_resumes_after_a_restart(run_bot):
    shop = MCPTools(SERVER, only=["orders.find", "pid"], per_tool={"pid": {"confirm": False}})
    desk = Orchestrator([Specialist("shop", "Orders", tools=[shop])])
    tester = await run_bot(Bot(agent=desk), [calls("pid"), calls("orders_find", order=7)], echo)
    tester.chat.send("Where is order 7?")
    await tester.chat.wait_for("Approve orders_find?")  # though the server calls it read-only
    assert [spec.name for spec in tester.model.requests[0].tools][:2] == ["orders_find", "pid"]

    await tester.restart()
    tester.chat.press("Approve")
    answer = await tester.chat.wait_for("Order 7 has shipped.")
    assert not is_alive(int(answer.text.partition(" | ")[0]))


@pytest.fixture
def port():
    return free_port()


@contextlib.asynccontextmanager
async def serving(port):
    server = Server([*SERVER, str(port)], port)
    try:
        await server.start()
        yield server
    finally:
        await server.kill()


async def test_over_http_with_a_server_that_dies_and_comes_back(port):
    url = f"http://127.0.0.1:{port}/mcp"
    shop = MCPTools(url, headers={"Authorization": "Bearer k"}, prefix="shop_", confirm=False)
    async with serving(port), Agent(FakeModel(), tools=[shop]) as agent:
        with pytest.raises(ConfigError, match="no tool 'refnud'"):
            await MCPTools(url, per_tool={"refnud": {"confirm": False}}).__aenter__()
        with pytest.raises(ConfigError, match="Two tools are named"):
            await Agent(tools=[MCPTools(url), MCPTools(url)]).__aenter__()
        async with Agent(tools=[shop]):
            pass  # leaves it open for the first
        assert await call(agent, "shop_credentials") == "Bearer k None None"

        assert "The outcome is unknown" in await call(agent, "shop_die")
        assert "the call was not made" in await call(agent, "shop_refund", amount=5)
        async with serving(port):
            assert await call(agent, "shop_refund", amount=5) == "Refunded 5 EUR."


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(mcp_connection, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(stdio, "PROCESS_TERMINATION_TIMEOUT", 0.1)
    monkeypatch.setattr(stdio, "FORCE_KILL_TIMEOUT", 0.1)


def shop_at(server):
    """`wait` and `label` soon time out, and the other tools do not."""
    per_tool = {"wait": {"timeout": 1.5}, "label": {"timeout": 0.5}}
    return MCPTools(server, confirm=False, per_tool=per_tool)


async def call_alone(shop, name, /, **arguments):
    return await call(Agent(FakeModel(), tools=[shop]), name, **arguments)


def restarts(caplog):
    return [line for line in caplog.messages if "Connecting again" in line]


async def test_a_hung_server_is_replaced(impatient, tmp_path, caplog):
    async with Agent(FakeModel(), tools=[shop_at(SERVER)]) as agent:
        first = int(await call(agent, "pid"))
        answer = await call(agent, "wait", folder=str(tmp_path), blocks=True)
        assert "The outcome is unknown" in answer
        await until(lambda: not is_alive(first))  # with no further call; a zombie would count
        second = int(await call(agent, "pid"))
        assert (tmp_path / "calls").read_text() == "called\n"
        [line] = restarts(caplog)
        assert "hung" in line

        os.kill(second, signal.SIGSTOP)
        assert "the call was not made" in await call(agent, "label")
        third = int(await call(agent, "pid"))
        assert not is_alive(second)
        os.kill(third, signal.SIGSTOP)
    assert not is_alive(third)


async def test_a_slow_server_is_left_alone(impatient, tmp_path, caplog):
    async def outlast_the_silence():
        for _ in range(4):
            assert "the call was not made" in await call_alone(shop, "label")

    async def begin(name, **arguments):
        (folder := tmp_path / name).mkdir()
        task = asyncio.create_task(call_alone(shop, "wait_long", folder=str(folder), **arguments))
        await until((folder / "calls").exists)
        return task, (folder / "go").touch

    async with shop_at(SERVER) as shop:
        pid = await call_alone(shop, "pid")
        beside, end_beside = await begin("beside")
        assert "The outcome is unknown" in await call_alone(shop, "wait", folder=str(tmp_path))
        end_beside()
        assert await beside == pid

        blocking, end_blocking = await begin("blocking", blocks=True)
        await outlast_the_silence()
        blocking.cancel()  # as /stop does: the server still has the call's time
        await outlast_the_silence()
        end_blocking()
        assert await call_alone(shop, "pid") == pid
    assert restarts(caplog) == []


async def test_a_failed_question_cuts_off_no_other_call(tmp_path, monkeypatch):
    async def refuse(client):
        raise RuntimeError("Too many requests")

    async with shop_at(SERVER) as shop:
        pid = await call_alone(shop, "pid")
        slow = asyncio.create_task(call_alone(shop, "wait_long", folder=str(tmp_path)))
        await until((tmp_path / "calls").exists)
        monkeypatch.setattr(mcp_link.Client, "list_tools", refuse)
        assert "the call was not made" in await call_alone(shop, "label")
        (tmp_path / "go").touch()
        assert await slow == pid


async def test_a_start_that_hangs_ends_and_leaves_no_process(impatient, tmp_path, monkeypatch):
    stuck = tmp_path / "stuck"
    script = '''if [ -e "$0" ]; then trap "" TERM; echo $$ >"$0"; exec sleep 600; fi; exec "$@"'''
    shop = shop_at(["sh", "-c", script, stuck, *SERVER])

    async def stuck_process():
        pid = int(await until(stuck.read_text))
        stuck.write_text("")
        return pid

    async with Agent(FakeModel(), tools=[shop]) as agent:
        stuck.touch()
        await call(agent, "die")
        assert "the call was not made" in await call(agent, "label")
        restarted = await stuck_process()
    assert not is_alive(restarted)

    starting = asyncio.create_task(shop.__aenter__())
    started = await stuck_process()
    await cancel(starting)
    assert not is_alive(started)

    monkeypatch.setattr(mcp_connection, "START_SECONDS", 0.5)
    with pytest.raises(ConfigError, match="did not start in"):
        await shop.__aenter__()
    assert not is_alive(await stuck_process())


async def test_a_start_cancelled_as_the_process_is_made_leaves_none(impatient, monkeypatch):
    pids = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            pids.append(int(self.stdout.readline()))
            starting.cancel()

    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    # Like `npx`, it starts the server as a child, which only a signal to the group reaches.
    script = "trap wait TERM; sleep 600 >/dev/null 2>&1 & echo $!; wait"
    starting = asyncio.create_task(shop_at(["sh", "-c", script]).__aenter__())
    await asyncio.wait([starting])
    assert starting.cancelled()
    await until(lambda: not is_alive(*pids))


async def test_a_silent_http_session_is_replaced(impatient, port, caplog, monkeypatch):
    # Only the older protocol has sessions, and a goodbye that a hung server would never answer.
    monkeypatch.setattr(mcp_link, "Client", partial(mcp_link.Client, mode="legacy"))
    monkeypatch.setattr(streamable_http, "_TERMINATION_GRACE_SECONDS", 0.1)
    shop = shop_at(f"http://127.0.0.1:{port}/mcp")
    async with serving(port) as server, Agent(FakeModel(), tools=[shop]) as agent:
        server.process.send_signal(signal.SIGSTOP)
        assert "the call was not made" in await call(agent, "label")
        await until(lambda: restarts(caplog))
        server.process.send_signal(signal.SIGCONT)
        assert await call(agent, "refund", amount=5) == "Refunded 5 EUR."
        assert len(restarts(caplog)) == 1
        server.process.send_signal(signal.SIGSTOP)  # the agent still closes


async def test_a_server_that_cannot_start_is_one_line_with_no_secret(port):
    dead = f"http://127.0.0.1:{port}/hunter22"
    for server in (["no-such-program", "hunter22"], [sys.executable, "-c", "'hunter22'"], dead):
        with pytest.raises(ConfigError, match=r"^Cannot use the MCP server .*\.$") as raised:
            await Agent(tools=[MCPTools(server)]).__aenter__()
        assert "hunter22" not in str(raised.value)


async def test_misuse_names_the_remedy():
    with pytest.raises(ConfigError, match="as a list"):
        MCPTools("python server.py")
    with pytest.raises(ConfigError, match="async with agent"):
        await Agent(FakeModel(), tools=[MCPTools(SERVER)]).run("Go")


def test_the_sdk_is_imported_only_when_used():
    code = "import sys; from proteus_bot import Bot, MCPTools; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
