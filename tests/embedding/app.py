"""What uvicorn's workers run."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response

from proteus_bot import Bot
from proteus_bot.testing import FakeModel

bot = Bot(provider=FakeModel(default="OK"))


@asynccontextmanager
async def lifespan(app):
    await bot.start(listen=False)
    Path(f"{os.getpid()}.port").write_text(str(bot.port))  # noqa: ASYNC240
    yield
    await bot.stop()


app = FastAPI(lifespan=lifespan)


@app.post("/telegram")
async def telegram(request: Request):
    return Response(status_code=await bot.webhook(await request.body(), request.headers))
