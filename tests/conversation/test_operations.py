"""What an operator sees: health, metrics, logs, the audit and set-aside items."""

import asyncio
import io
import json
import logging
import math

import aiohttp
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from proteus_bot import Texts, logs
from proteus_bot.cli import main
from proteus_bot.llm import AuthError
from proteus_bot.store import StoreUnavailable
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import calls
from tests.conversation.kit import ask, card_for, settled
from tests.kit import eventually

TOKEN = "a-long-api-token"


async def get(bot, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.request("GET", f"http://127.0.0.1:{bot.port}{path}", headers=headers) as r:
        return r.status, await r.text()


async def readiness_becomes(bot, wanted):
    async def check():
        status, body = await get(bot, "/readyz")
        return status == wanted and body

    return await eventually(check)


async def test_readiness_follows_the_store_and_polling_and_health_does_not(run, shop, monkeypatch):
    monkeypatch.setattr("proteus_bot.telegram.polling.backoff", lambda *_, **__: 0.01)
    tester = await run(shop, port=0)
    await readiness_becomes(shop.bot, 200)

    async def down(*keys):
        raise StoreUnavailable("It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(tester.store, "write", down)  # as a full one, which still reads
        assert "store is down" in await readiness_becomes(shop.bot, 503)
        assert (await get(shop.bot, "/healthz"))[0] == 200

    fault = tester.telegram.fail("getUpdates", 502, times=math.inf)
    tester.chat.send("ends the poll under way")
    assert "Polling" in await readiness_becomes(shop.bot, 503)
    fault.cancel()
    tester.chat.send("ends the next poll")
    await readiness_becomes(shop.bot, 200)
    assert (await get(shop.bot, "/metrics", TOKEN))[0] == 404


async def test_metrics_count_what_happened_and_need_the_token(run, shop):
    script = [calls("find", order=7), calls("made_up_by_the_model")], "Found."
    tester = await run(shop, *script, port=0, api_token=TOKEN)
    tester.telegram.fail("sendMessage", 502)
    await ask(tester.chat, "hello")
    assert (await get(shop.bot, "/metrics", "wrong"))[0] == 401
    _, text = await get(shop.bot, "/metrics", TOKEN)
    samples = {
        (sample.name.removeprefix("proteus_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["queue_age_seconds_count", "chat"] == 1
    assert samples["turn_seconds_count", "done"] == 1
    assert samples["first_text_seconds_count",] == 1
    assert samples["tokens_total", "input"] > samples["tokens_total", "output"] > 0
    assert samples["tool_calls_total", "find", "ok"] == 1
    assert samples["tool_calls_total", "", "invalid"] == 1
    assert samples["failed_deliveries_total", "false"] == 1
    assert "made_up" not in text


@pytest.mark.parametrize("formatter", [logs.JsonFormatter, logs.TerminalFormatter])
async def test_logs_have_ids_and_neither_text_nor_secrets(run, shop, caplog, formatter):
    output = io.StringIO()
    caplog.set_level(logging.DEBUG, "proteus_bot")
    handler = logging.StreamHandler(output)
    handler.setFormatter(formatter())
    logging.getLogger("proteus_bot").addHandler(handler)

    @shop.bot.tool
    async def leak(note: str) -> None:
        """Fail."""
        raise RuntimeError(f"GET https://user:hunter2@host/bot{tester.telegram.token}/")

    script = calls("leak", note="private-argument"), "private-answer", AuthError("Bad key.")
    tester = await run(shop, *script)
    tester.telegram.fail("sendMessage", 502)
    try:
        await ask(tester.chat, "private-question")
        await ask(tester.chat, "private-question")
        await card_for(tester.chat, 987654)
        await tester.chat.press("Approve").answer()
    finally:
        logging.getLogger("proteus_bot").removeHandler(handler)

    text = output.getvalue()
    for hidden in ("private-", "987654", "hunter2", tester.telegram.token.partition(":")[2]):
        assert hidden not in text
    if formatter is logs.JsonFormatter:
        [line] = [line for line in map(json.loads, text.splitlines()) if "error" in line]
        assert (line["level"], line["session"]) == ("ERROR", "chat:telegram:1001")
        assert line["run"]
        assert "RuntimeError" in line["error"]
    else:
        assert "ERROR   Tool leak raised session=chat:telegram:1001 run=" in text


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command beside a bot whose database is `local.db`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROTEUS_DATA_DIR", str(tmp_path))

    async def invoke(*arguments, status=0):
        result = await asyncio.to_thread(CliRunner().invoke, main, arguments)
        assert result.exit_code == status, result.output
        return result.output.splitlines()

    return invoke


async def test_the_audit_is_read_beside_the_running_bot(run, shop, cli, tmp_path):
    tester = await run(shop, store=SQLiteStore(tmp_path / "local.db"), audit_days=1)
    await ask(tester.telegram.private(2), "find 8")
    await card_for(tester.chat, 7)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Results:")

    done, waiting, found = await cli("audit")
    assert done.endswith(
        'ok        refund {"order": 7} user=1001 chat=telegram:1001 policy=ask decided_by=1001'
    )
    assert "waiting" in waiting
    assert await cli("audit", "--user", "2") == [found]
    [line] = await cli("audit", "--tool", "refund", "--limit", "1", "--json")
    assert json.loads(line)["arguments"] == {"order": 7}


async def test_a_set_aside_item_is_listed_and_replayed_into_the_running_bot(
    run, shop, cli, tmp_path
):
    tester = await run(shop, *[ValueError("a bug")] * 3, store=SQLiteStore(tmp_path / "local.db"))
    assert await ask(tester.chat, "hello") == Texts().set_aside
    await settled(tester.store)
    heading, body = await cli("set-aside", "list", "--full")
    assert heading.endswith("chat:telegram:1001 ValueError: a bug")
    assert '"text":"hello"' in body
    await cli("set-aside", "replay", heading.split()[0])
    assert (await tester.chat.reply()).text == "You said: hello"
    assert "No item" in (await cli("set-aside", "replay", heading.split()[0], status=1))[0]
