"""A real dispatcher polls the simulator, with its own menu, commands and buttons."""

import re
from contextlib import asynccontextmanager

import aiogram
import pytest
from aiogram.dispatcher.event.bases import UNHANDLED
from aiogram.filters import CommandStart
from aiogram.types import BotCommand, InlineKeyboardButton, InlineKeyboardMarkup
from aiogram.webhook.aiohttp_server import SimpleRequestHandler
from aiohttp import web

from proteus_bot import Button
from proteus_bot.store.redis import RedisStore
from proteus_bot.testing import calls
from tests.embedding.kit import aiogram_client, heard, polling, update_of

KEYS = InlineKeyboardMarkup(
    inline_keyboard=[[InlineKeyboardButton(text="Cart", callback_data="c")]]
)


@pytest.fixture
def host(telegram, bot):
    @asynccontextmanager
    async def host(feeds_presses=False, **options):
        dispatcher, client = aiogram.Dispatcher(), aiogram_client(telegram)

        @dispatcher.message(CommandStart())
        async def start(message):
            await message.answer("The host's welcome", reply_markup=KEYS)

        @dispatcher.callback_query()
        async def any_press(query, event_update):
            if feeds_presses:
                await bot.feed(event_update)
                await bot.send(query.from_user.id, "Fed")
            else:
                await query.answer("The host's answer")

        @dispatcher.update.outer_middleware()
        async def share(handler, update, data):
            if await bot.owns(update) or await handler(update, data) is UNHANDLED:
                await bot.feed(update)

        await client.set_my_commands([BotCommand(command="cart", description="Your cart")])
        async with polling(
            telegram, dispatcher, dispatcher.start_polling(client, handle_signals=False, **options)
        ):
            yield

    return host


async def test_each_side_gets_its_own_and_the_hosts_settings_stay(
    host, start, bot, telegram, model, any_store, caplog
):
    @bot.tool(confirm=True)
    async def refund(order: str) -> str:
        """Refunds an order."""
        return "Done"

    @bot.button("page")
    async def page(ctx, data):
        return f"Page {data}"

    model.queue(calls("refund", order="A1"), "Refunded.")
    await start(any_store)
    chat = telegram.private()
    async with host():
        chat.send("/start")
        await chat.wait_for("The host's welcome")
        press = chat.press("Cart")
        await telegram.until(lambda: press.text == "The host's answer")
        chat.send("Refund A1")
        card = await chat.wait_for(lambda m: any("Approve" in key.label for key in m.buttons))
        chat.press(card.buttons[0].label)
        await chat.wait_for("Refunded.")
        await bot.send(chat.id, "Orders", buttons=[Button("Next", "page", "2")])
        await chat.wait_for("Orders")
        chat.press("Next")
        await chat.wait_for("Page 2")
        await telegram.until(lambda: "edited_message (edits are not seen)" in caplog.text)
    await bot.stop()
    assert "/start" not in heard(model)
    assert telegram.commands == {"cart": "Your cart"}
    assert len(telegram.calls_to("setMyCommands")) == 1
    assert not telegram.calls_to("setWebhook") + telegram.calls_to("deleteWebhook")
    asked = {tuple(call.params["allowed_updates"]) for call in telegram.calls_to("getUpdates")}
    assert asked == {("callback_query", "message")}
    assert telegram.webhook.info()["allowed_updates"] == ["callback_query", "message"]


@pytest.mark.parametrize("allowed_users", ["*", [7]])
async def test_a_press_of_the_hosts_button_is_left_for_it_to_answer(
    host, start, bot, telegram, allowed_users
):
    await start(allowed_users=allowed_users)
    chat = telegram.private()
    async with host(feeds_presses=True):
        chat.send("/start")
        await chat.wait_for("The host's welcome")
        chat.press("Cart")
        await chat.wait_for("Fed")
    await bot.stop()
    assert not telegram.calls_to("answerCallbackQuery")


async def test_a_closed_bot_is_claimed_past_the_hosts_start_handler(host, start, telegram, caplog):
    await start(allowed_users=[])
    [code] = re.findall(r"\?start=(\S+)", caplog.text)
    chat = telegram.private()
    async with host():
        for text, answer in [
            ("/start promo", "The host's welcome"),
            (f"/start {code}", "You now own this bot"),
            ("Hello", "OK"),
        ]:
            chat.send(text)
            assert (await chat.reply()).text.startswith(answer)


@pytest.mark.parametrize(
    "options", [{}, {"tasks_concurrency_limit": 5}, {"handle_as_tasks": False}]
)
async def test_a_host_that_acknowledges_too_early_is_warned_once(
    host, start, telegram, caplog, options
):
    await start()
    chat = telegram.private()
    async with host(**options):
        for text in ("one", "two"):
            chat.send(text)
            await chat.reply()
    assert caplog.text.count("handle_as_tasks=False") == ("handle_as_tasks" not in options)


@pytest.mark.parametrize("is_early", [True, False])
async def test_so_is_one_behind_a_webhook(start, bot, telegram, aiohttp_client, caplog, is_early):
    await start()
    dispatcher, app = aiogram.Dispatcher(), web.Application()
    dispatcher.update.outer_middleware(lambda handler, update, data: bot.feed(update))
    handler = SimpleRequestHandler(dispatcher, aiogram_client(telegram), is_early)
    handler.register(app, "/")
    await (await aiohttp_client(app)).post("/", json=update_of("Hello"))
    await telegram.private().wait_for("OK")
    assert ("handle_in_background=False" in caplog.text) == is_early


async def test_acknowledged_updates_outlast_the_death_of_redis(
    host, start, telegram, model, start_redis, caplog
):
    redis = start_redis()
    await start(RedisStore(redis.url, "shop"))
    chat = telegram.private()
    async with host():
        redis.kill()
        for number in range(3):
            chat.send(f"<{number}>")
        await telegram.until(lambda: not telegram.pending_updates)
        await telegram.until(lambda: "wait in memory" in caplog.text, timeout=60)
        redis.start()
        await telegram.until(lambda: all(f"<{n}>" in heard(model) for n in range(3)), timeout=60)
    assert len(re.findall(r"<\d>", heard(model))) == 3


async def test_a_group_keeps_its_history_and_buttons_under_a_new_id(
    host, start, bot, telegram, model
):
    @bot.button("page")
    async def page(ctx, data):
        return f"Page {data}"

    await start()
    group = telegram.group(supergroup=False)
    async with host():
        group.send(f"@{telegram.username} Before")
        await group.wait_for("OK")
        group = group.upgrade()
        await bot.send(group.id, "Orders", buttons=[Button("Next", "page", "2")])
        await group.wait_for("Orders")
        group.press("Next")
        await group.wait_for("Page 2")
        group.send(f"@{telegram.username} After")
        await telegram.until(lambda: "After" in heard(model))
    assert "Before" in heard(model)
