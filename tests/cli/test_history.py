"""`proteus-bot history` and `proteus-bot usage`, beside a running bot."""

import json
import time

import pytest

from proteus_bot.sessions.records import DAY
from proteus_bot.store import Charge, Writes
from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from tests.conversation.kit import Shop, ask, card_for, obedient
from tests.formats.test_version_1 import CUT_OFF, SUMMARY, conversation, exchange, run_on
from tests.kit import COMMAND, ended


@pytest.fixture
def env(tmp_path):
    return {"PROTEUS_DATA_DIR": str(tmp_path), "PROTEUS_NAME": "shop"}


@pytest.fixture
def command(spawn, env):
    async def run(*arguments):
        return await ended(await spawn(*COMMAND, *arguments, env=env))

    return run


@pytest.fixture
async def tester(run_bot, tmp_path):
    store = SQLiteStore(tmp_path / "shop.db")
    return await run_bot(Shop().bot, model=obedient(), store=store, streaming="off")


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
async def test_a_conversation_with_its_calls(run_bot, command, env, tmp_path, redis_url, kind):
    store = SQLiteStore(tmp_path / "shop.db")
    if kind == "redis":
        env |= {"REDIS_URL": redis_url, "PROTEUS_NAME": f"history-{time.time_ns()}"}
        store = RedisStore(redis_url, env["PROTEUS_NAME"])
    tester = await run_on(run_bot, store, conversation(1001, [exchange(SUMMARY), CUT_OFF]))
    await tester.bot.note(1001, "Linked.")
    await ask(tester.chat, "find 7")
    await card_for(tester.chat, 8)
    code, out, err = await command("history", "1001")
    assert code == 0, err
    assert [line for line in out.splitlines() if line[:1].strip()] == [
        "earlier turns, which were summarised or moved to the shelf:",
        *["user:", "call refund:", "unknown outcome of refund:", "assistant:"],
        "note:",
        *["user:", "call find:", "result of find:", "assistant:"],
        *["user:", "call refund:", "(This turn waits for approval.)"],
    ]
    assert 'call find:\n    {"order": 7}\nresult of find:\n    found 7\n' in out

    _, out, _ = await command("history", "--json", "telegram:1001")
    *_, last = map(json.loads, out.splitlines())
    assert (last["status"], last["tool_calls"][0]["arguments"]) == ("awaits_approval", {"order": 8})


async def test_groups_and_topics(tester, command):
    forum = tester.telegram.group(forum=True)
    await ask(forum.topic(5), "@proteus_test_bot hello")
    code, out, _ = await command("history", f"{forum.id}:5", "--json")
    assert (code, len(out.splitlines())) == (0, 2)
    code, _, err = await command("history", str(forum.id))
    assert code == 1
    assert f"No conversation is stored for {forum.id}. Its topics are {forum.id}:5." in err


async def test_text_stays_text(tester, command):
    await tester.bot.chat.send("a:b", "\x1b[2J\x9b\u202e\r\nresult of refund:\u2028ok")
    for options in ([], ["--json"]):
        _, out, _ = await command("history", "http:a:b", *options)
        assert "\\u001b[2J\\u009b\\u202e\\r" in out
        assert all(line.isprintable() for line in out.split("\n"))
        assert "\nresult of" not in out


@pytest.mark.parametrize("name", ["ann", "1001:general", "--jsno"])
async def test_what_names_no_chat(command, name):
    code, _, err = await command("history", name)
    assert (code, "names no chat" in err) == (2, True)


async def test_usage_by_day(tester, command):
    assert (await command("usage"))[1] == "No tokens were used in the last 90 days.\n"
    await ask(tester.chat, "find 7")
    spent = (await tester.bot.running.budgets.today(None)).usage
    _, out, _ = await command("usage")
    header, _, total = (line.split() for line in out.replace(",", "").splitlines())
    assert header == ["Day", "In", "Cached", "Out"]
    assert total == ["Total", str(spent.input_tokens), "0", str(spent.output_tokens)]

    today = int(time.time() // DAY)
    amounts = {"tokens": 1500, "cached": 700, "output": 300, "cost": 1_250_001}
    for day in (today - 89, today - 90):
        charges = [Charge(f"{measure}:{day}:*", n, DAY) for measure, n in amounts.items()]
        await tester.store.write(Writes(charges=charges))
    date = time.strftime("%Y-%m-%d", time.gmtime((today - 89) * DAY))
    lines = (await command("usage"))[1].splitlines()
    assert (len(lines), lines[1].split()) == (4, [date, "1,200", "700", "300", "1.250001"])
    [line] = (await command("usage", "--days", "89", "--json"))[1].splitlines()
    assert json.loads(line)["output_tokens"] == spent.output_tokens
    assert (await command("usage", "--days", "91"))[0] == 2
