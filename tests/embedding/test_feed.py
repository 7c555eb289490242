import asyncio
import json
import re

import pytest
from aiogram.types import Update

from proteus_bot import Bot, ConfigError
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.settings import Settings
from proteus_bot.store import StoreUnavailable
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.telegram import intake, subscriptions
from proteus_bot.telegram.fed_updates import as_update
from tests.embedding.kit import CHANGES, heard, outage, update_of

RICH = update_of(
    "See https://shop.example",
    link_preview_options={"url": "https://shop.example"},  # aiogram fills the rest with Default
    entities=[{"type": "url", "offset": 4, "length": 20}],
    forward_origin={"type": "hidden_user", "date": 1_700_000_000, "sender_user_name": "Bo"},
    reply_to_message=update_of("Earlier", 0)["message"],
    a_field_of_next_year={"size": 1},
)
FORMS = {
    "dict": lambda update: update,
    "text": json.dumps,
    "bytes": lambda update: json.dumps(update).encode(),
    "aiogram": Update.model_validate,
    "dump": lambda update: Update.model_validate(update).model_dump(),
    "dumped JSON": lambda update: Update.model_validate(update).model_dump_json(exclude_unset=True),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
async def test_every_form_is_read_as_telegram_sent_it(form, start, bot, telegram, model):
    assert as_update(form(RICH)) == RICH
    await start()
    await bot.feed(form(update_of("Hello")))
    assert (await telegram.private().reply()).text == "OK"
    assert "Hello" in heard(model)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (Update.model_validate(RICH).message, "the Message has no integer update_id"),
        (RICH["message"], "the dict has no integer update_id"),
        ({"update_id": "1"}, "no integer update_id"),
        ({"update_id": True}, "no integer update_id"),
        ({"update_id": 1, "message": object()}, "a value of type object"),
        (None, "got None"),
        ([RICH], "got list"),
        ("[]", "got JSON list"),
        ("Hello", "the str is not JSON"),
        (b"\xff", "the bytes is not JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
async def test_what_is_no_update_is_an_error_that_says_so(given, cause, start, bot):
    await start()
    for method in (bot.feed, bot.owns):
        with pytest.raises(ValueError, match=f"not a Telegram update: .*{cause}"):
            await method(given)


async def test_a_bot_that_cannot_take_it_says_why(model):
    bot = Bot(provider=model, settings=Settings(), store=SQLiteStore(None))
    with pytest.raises(RuntimeError, match="not running"):
        await bot.feed(RICH)
    async with bot:
        with pytest.raises(ConfigError, match="TELEGRAM_BOT_TOKEN"):
            await bot.feed(RICH)


async def test_nothing_is_changed_at_telegram_and_no_port_is_opened(start, bot, telegram):
    telegram.webhook.set({"url": "https://host.example/theirs", "allowed_updates": ["message"]})
    await start(webhook_url="https://bot.example/ours", take_over=True)
    await bot.feed(update_of("Hello"))
    await telegram.private().reply()
    assert bot.port is None
    assert not CHANGES & {call.method for call in telegram.calls}


async def test_overlapping_feeds_keep_their_order_and_count_once(
    start, bot, telegram, model, any_store
):
    await start(any_store, user_mailbox=400)
    updates = [update_of(f"<{n}>", n) for n in range(150) for _ in range(2)]
    await asyncio.gather(*map(bot.feed, updates))
    await telegram.until(lambda: "<149>" in heard(model))
    assert re.findall(r"<(\d+)>", heard(model)) == [str(n) for n in range(150)]


async def test_an_unreadable_update_is_set_aside_and_holds_up_no_other(start, bot, telegram):
    await start()
    broken = [{"update_id": 7, "message": {"text": 1}}, {"update_id": 8, "callback_query": {}}]
    await asyncio.gather(*map(bot.feed, [*broken, update_of("Hello")]))
    assert (await telegram.private().reply()).text == "OK"
    assert len([record async for record in list_set_aside(bot.store)]) == 2


async def test_a_long_outage_raises_and_the_updates_are_still_kept(
    start, bot, telegram, model, any_store, monkeypatch
):
    await start(any_store)
    with outage(any_store), monkeypatch.context() as patch:
        patch.setattr(intake, "PATIENCE_SECONDS", 0.01)
        patch.setattr(intake, "MOST_WAITING", 2)
        for number in (1, 2):
            with pytest.raises(StoreUnavailable, match=f"Update {number} .* kept in memory"):
                await bot.feed(update_of(f"<{number}>", number))
        with pytest.raises(StoreUnavailable, match="Update 3 is not stored: 2 wait"):
            await bot.feed(update_of("<3>", 3))
    await bot.feed(update_of("<4>", 4))
    await telegram.until(lambda: "<4>" in heard(model))
    assert re.findall(r"<(\d+)>", heard(model)) == ["1", "2", "4"]


async def test_a_stop_stores_what_is_being_fed(start, bot, telegram, model, any_store):
    await start(any_store)
    feeds = [asyncio.create_task(bot.feed(update_of(f"<{n}>", n))) for n in range(5)]
    await asyncio.sleep(0)
    feeds[0].cancel()
    await bot.stop()
    await asyncio.gather(*feeds[1:])
    await bot.start(receive=False)
    await telegram.until(lambda: all(f"<{n}>" in heard(model) for n in range(5)))


async def test_a_stop_in_an_outage_names_what_is_lost(start, bot, telegram, caplog, monkeypatch):
    monkeypatch.setattr(intake, "CLOSING_SECONDS", 0.01)
    await start()
    with outage(bot.store):
        feed = asyncio.create_task(bot.feed(update_of("Hello", 41)))
        await telegram.until(lambda: "wait in memory" in caplog.text)
        await bot.stop()
    with pytest.raises(StoreUnavailable, match="stopped during an outage"):
        await feed
    assert "These fed updates were not stored: 41." in caplog.text


async def test_it_can_be_fed_from_another_threads_loop(start, bot, telegram):
    await start()
    await asyncio.to_thread(asyncio.run, bot.feed(update_of("Hello")))
    assert (await telegram.private().reply()).text == "OK"


async def test_a_host_that_gets_no_messages_is_warned_with_no_update(
    start, telegram, caplog, monkeypatch
):
    monkeypatch.setattr(subscriptions, "QUIET_SECONDS", 0.01)
    telegram.webhook.set({"allowed_updates": ["callback_query", "edited_message"]})
    await start()
    await telegram.until(lambda: "updates: message (no message arrives)\n" in caplog.text)


async def test_a_type_that_is_off_by_default_is_named(start, bot, telegram, caplog):
    @bot.on("chat_member")
    async def joined(ctx, update): ...

    await start()
    await bot.feed(update_of("Hello"))
    await telegram.until(lambda: "updates: chat_member (its handler never runs)\n" in caplog.text)
