import io

import aiohttp
import pytest

from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram.webhook import MAX_BODY
from proteus_bot.testing import TelegramSimulator
from tests.telegram.kit import ask, stored

HEADER = "X-Telegram-Bot-Api-Secret-Token"
SETTINGS = {"webhook_url": "https://bot.example/hook", "port": 0}
UPDATE = {
    "update_id": 1,
    "message": {
        "message_id": 900,
        "from": {"id": 1001},
        "chat": {"id": 1001, "type": "private"},
        "text": "Hello",
    },
}


@pytest.fixture
async def tester(start, bot):
    tester = await start(**SETTINGS)
    tester.telegram.webhook.replicas = [f"http://127.0.0.1:{bot.port}/hook"]
    return tester


async def post(tester, headers=None, **body):
    webhook = tester.telegram.webhook
    headers = {HEADER: webhook.secret} if headers is None else headers
    async with aiohttp.request("POST", webhook.replicas[0], headers=headers, **body) as response:
        return response.status


async def test_each_update_is_answered_once_though_all_come_twice(tester):
    tester.telegram.webhook.duplicates = 1
    await ask(tester.chat, "Hello")
    await ask(tester.chat, "/new")
    await stored(tester)
    await ask(tester.chat, "Again")
    assert tester.chat.texts == ["OK", "Started a fresh conversation.", "OK"]
    [registration] = tester.telegram.calls_to("setWebhook")
    assert "stopped_message_generation" in registration.params["allowed_updates"]
    assert not tester.telegram.calls_to("getUpdates")


@pytest.mark.parametrize("headers", [{}, {HEADER: ""}, {HEADER: "wrong"}, {HEADER: "é"}])
async def test_the_secret_is_checked_though_none_was_set(tester, headers):
    assert await post(tester, headers, json=UPDATE) == 401
    await ask(tester.chat, "Mine")
    assert "Hello" not in str(tester.model.requests)


async def test_what_cannot_be_parsed_is_still_confirmed(tester):
    for body in [b"", b"\xff", b"[]", b"null", b'"message"', b'{"message": 1}', b"[" * 100_000]:
        assert await post(tester, data=body) == 200


async def test_a_body_past_the_limit_is_refused(tester):
    async def chunks():
        yield b" " * (MAX_BODY + 1)

    assert await post(tester, data=io.BytesIO(b" " * (MAX_BODY + 1))) == 413
    assert await post(tester, data=chunks()) == 413


async def test_while_the_store_is_down_telegram_is_told_to_retry(tester, monkeypatch):
    async def down(writes):
        raise StoreUnavailable("down")

    with monkeypatch.context() as patch:
        patch.setattr(tester.store, "write", down)
        assert await post(tester, json=UPDATE) == 503
    assert await post(tester, json=UPDATE) == 200
    assert (await tester.chat.reply()).text == "OK"


async def test_replicas_that_start_together_get_past_the_429(start):
    telegram = TelegramSimulator()
    telegram.fail("setWebhook", 429, retry_after=0)
    await start(telegram=telegram, **SETTINGS)
    assert telegram.webhook.url == SETTINGS["webhook_url"]
