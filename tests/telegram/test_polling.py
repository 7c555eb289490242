import math

import pytest

from proteus_bot import ConfigError
from proteus_bot.store import StoreUnavailable
from proteus_bot.telegram import polling
from proteus_bot.testing import TelegramSimulator
from tests.telegram.kit import ask, heard, stored

BAD_UPDATES = [
    {"message": None},
    {"message": "text"},
    {"message": {"message_id": "x", "chat": []}},
    {"message": {"message_id": 1, "chat": {"id": 5}, "from": {"id": 5}, "forward_origin": 3,
                 "text": "hi"}},
    {"edited_message": {}},
    {"callback_query": {"id": 1}},
    {"stopped_message_generation": {"chat": {"id": 5}, "draft_id": "x"}},
]  # fmt: skip


async def test_a_bad_update_blocks_nothing(start):
    tester = await start()
    for update in BAD_UPDATES:
        tester.telegram.push(update)
    assert (await ask(tester.chat, "Hello")).text == "OK"
    await stored(tester)
    assert len(tester.model.requests) == 1


async def test_unknown_fields_and_entities_are_tolerated(start):
    tester = await start()
    entities = [{"type": "hologram", "offset": 0, "length": 2, "depth": 3}]
    await ask(tester.chat, "Hello", entities=entities, invented={"in": 2030})
    assert heard(tester) == "Hello"


async def test_every_poll_names_the_updates_it_wants(start):
    tester = await start()
    await ask(tester.chat, "Hello")
    for poll in tester.telegram.calls_to("getUpdates"):
        assert set(poll.params["allowed_updates"]) == {
            "message",
            "edited_message",
            "callback_query",
            "stopped_message_generation",
        }
        assert 0 < poll.params["timeout"] <= 50


async def test_ids_may_restart_lower(start):
    tester = await start("one", "two", "three")
    await ask(tester.chat, "1")
    await tester.telegram.restart_update_ids(5)
    await ask(tester.chat, "2")
    await tester.telegram.restart_update_ids(5)
    await ask(tester.chat, "3")
    await stored(tester)
    assert tester.chat.texts == ["one", "two", "three"]


async def test_an_update_is_confirmed_only_once_it_is_stored(start, monkeypatch):
    tester = await start()
    write, refused = tester.store.write, []

    async def down(writes):
        refused.append(writes)
        raise StoreUnavailable("down")

    await tester.telegram.until(lambda: tester.telegram.is_connected)
    monkeypatch.setattr(tester.store, "write", down)
    tester.chat.send("Hello")
    await tester.telegram.until(lambda: len(refused) > 2)
    assert tester.telegram.pending_updates == 1
    monkeypatch.setattr(tester.store, "write", write)
    assert (await tester.chat.reply()).text == "OK"


async def test_a_poll_that_hangs_is_given_up(start, monkeypatch):
    monkeypatch.setattr(polling, "_DEADLINE_SECONDS", 0.1)
    telegram = TelegramSimulator()
    stall = telegram.stall("getUpdates")
    tester = await start(telegram=telegram)
    assert (await ask(tester.chat, "Hello")).text == "OK"
    assert stall.reached == 1


async def test_a_dead_poll_is_dropped_after_the_machine_slept(start, monkeypatch):
    monkeypatch.setattr(polling, "_WATCH_SECONDS", 0.02)
    telegram = TelegramSimulator()
    stall = telegram.stall("getUpdates")
    tester = await start(telegram=telegram)
    await telegram.until(lambda: stall.reached)
    await tester.advance(3600)
    assert (await ask(tester.chat, "Hello")).text == "OK"


@pytest.mark.parametrize(
    ("code", "description", "logged"),
    [
        (502, None, "HTTP 502"),
        (401, None, "Copy it again"),
        (409, "Conflict: terminated by other getUpdates request", "other getUpdates"),
    ],
)
async def test_failing_polls_back_off_and_recover(
    start, monkeypatch, caplog, code, description, logged
):
    waits = []
    monkeypatch.setattr(polling, "backoff", lambda failures, **_: waits.append(failures) or 0)
    telegram = TelegramSimulator()
    telegram.fail("getUpdates", code, description, times=8)
    tester = await start(telegram=telegram)
    assert (await ask(tester.chat, "Hello")).text == "OK"
    assert sorted(set(waits)) == list(range(1, 9))
    assert caplog.text.count(logged) == 4
    assert telegram.token not in caplog.text


async def test_a_webhook_is_deleted_only_when_told_to_take_over(start):
    telegram = TelegramSimulator()
    telegram.webhook.url = "https://elsewhere.example/hook"
    with pytest.raises(ConfigError, match="--take-over"):
        await start(telegram=telegram)
    assert not telegram.calls_to("deleteWebhook")

    telegram = TelegramSimulator()
    telegram.webhook.url = "https://elsewhere.example/hook"
    tester = await start(telegram=telegram, take_over=True)
    assert (await ask(tester.chat, "Hello")).text == "OK"
    assert not telegram.calls_to("deleteWebhook")[0].params.get("drop_pending_updates")


async def test_a_webhook_set_later_is_reported_and_left_alone(start, bot, caplog):
    tester = await start(take_over=True)
    await bot.call("setWebhook", url="https://elsewhere.example/hook")
    await tester.telegram.until(lambda: "--take-over" in caplog.text)
    assert tester.telegram.webhook.url
    await bot.call("deleteWebhook")
    assert (await ask(tester.chat, "Hello")).text == "OK"


@pytest.mark.parametrize(("code", "remedy"), [(401, "@BotFather"), (502, "Check the network")])
async def test_a_failed_start_names_the_remedy(start, code, remedy):
    telegram = TelegramSimulator()
    telegram.fail("getMe", code, times=math.inf)
    with pytest.raises(ConfigError, match=remedy) as raised:
        await start(telegram=telegram)
    assert telegram.token not in str(raised.value)
