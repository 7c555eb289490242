"""The shop's web app, with the bot inside it: `uvicorn app:app`."""

from contextlib import asynccontextmanager

from bot import bot
from fastapi import FastAPI, Request, Response


@asynccontextmanager
async def lifespan(app: FastAPI):
    await bot.start(listen=False)
    yield
    await bot.stop()


app = FastAPI(lifespan=lifespan)


@app.post("/telegram")
async def telegram(request: Request) -> Response:
    return Response(status_code=await bot.webhook(await request.body(), request.headers))
