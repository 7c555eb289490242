"""The bot inside another program, as docs/embedding.md shows it."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvloop

from proteus_bot import Bot


def in_fastapi(bot: Bot) -> None:
    import uvicorn
    from fastapi import FastAPI, Request, Response

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await bot.start(listen=False)
        yield
        await bot.stop()

    app = FastAPI(lifespan=lifespan)

    @app.post("/telegram")
    async def telegram(request: Request) -> Response:
        return Response(status_code=await bot.webhook(await request.body(), request.headers))

    uvicorn.run(app, port=int(os.environ["PROTEUS_PORT"]), log_level="warning")


def beside_aiogram(bot: Bot) -> None:
    import aiogram
    from aiogram.client.session.aiohttp import AiohttpSession
    from aiogram.client.telegram import TelegramAPIServer
    from aiogram.dispatcher.event.bases import UNHANDLED

    dispatcher = aiogram.Dispatcher()

    @dispatcher.update.outer_middleware()
    async def share(handler: Callable[..., Awaitable[Any]], update: Any, data: Any) -> Any:
        result = UNHANDLED if await bot.owns(update) else await handler(update, data)
        return await bot.feed(update) if result is UNHANDLED else result

    async def main() -> None:
        api = TelegramAPIServer.from_base(os.environ["TELEGRAM_API_URL"])
        telegram = aiogram.Bot(os.environ["TELEGRAM_BOT_TOKEN"], AiohttpSession(api=api))
        kinds = ["message", "edited_message", "callback_query", "stopped_message_generation"]
        await bot.start(receive=False)
        try:
            await dispatcher.start_polling(telegram, allowed_updates=kinds, handle_as_tasks=False)
        finally:
            await bot.stop()

    uvloop.run(main())


PROGRAMS = {"fastapi": in_fastapi, "aiogram": beside_aiogram}
