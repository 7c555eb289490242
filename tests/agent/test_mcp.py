"""Against a real server. Each start takes a second or two, so each test covers a whole story."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from proteus_bot import Agent, Bot, ConfigError, Deny, MCPTools, Orchestrator, Specialist
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo
from tests.kit import Server, free_port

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
    assert [spec.name for spec in tester.model.requests[0].tools] == ["orders_find", "pid"]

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
        yield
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
