"""A bot that a host program starts, and the hosts themselves."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

import aiogram
import uvicorn
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer

from proteus_bot.settings import Settings
from proteus_bot.store import StoreUnavailable
from tests.kit import until

HEADER = "X-Telegram-Bot-Api-Secret-Token"
CHANGES = {"setWebhook", "deleteWebhook", "setMyCommands", "deleteMyCommands", "getUpdates"}


def point_at(telegram, bot, model, store, **settings):
    defaults = {"allowed_users": "*", "streaming": "off", "send_rate": 0, "shutdown_seconds": 0.2}
    bot.settings = Settings(
        telegram_bot_token=telegram.token,
        telegram_api_url=telegram.url,
        user_turns_per_minute=None,
        **defaults | settings,
    )
    bot.provider, bot.store = model, store
    return bot


def update_of(text, number=1, user=1001, **fields):
    message = {
        "message_id": 900 + number,
        "date": 1_800_000_000,
        "from": {"id": user, "is_bot": False, "first_name": "Ada"},
        "chat": {"id": user, "type": "private"},
        "text": text,
    }
    return {"update_id": number, "message": message | fields}


def heard(model):
    return "\n".join(m.text for m in model.requests[-1].messages) if model.requests else ""


@contextmanager
def outage(store):
    async def down(writes):
        raise StoreUnavailable("down")

    store.write = down
    try:
        yield
    finally:
        del store.write


def aiogram_client(telegram):
    session = AiohttpSession(api=TelegramAPIServer.from_base(telegram.url))
    return aiogram.Bot(telegram.token, session=session)


@asynccontextmanager
async def polling(telegram, dispatcher, main):
    task = asyncio.create_task(main)
    await telegram.until(lambda: telegram.calls_to("getUpdates") or task.done())
    try:
        yield
    finally:
        if not task.done():
            await dispatcher.stop_polling()
        await task


@asynccontextmanager
async def serving(app):
    """Gives the address at which uvicorn serves the app."""
    server = uvicorn.Server(uvicorn.Config(app, port=0, lifespan="on", log_config=None))
    task = asyncio.create_task(server.serve())
    try:
        await until(lambda: server.started or task.done())
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        await task
