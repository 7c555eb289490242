"""The shop's web app, with the bot inside it: `uvicorn app:app`."""

from contextlib import asynccontextmanager

from accounts import accounts
from bot import bot
from db import database
from fastapi import FastAPI, Request, Response
from news import news
from orders import STAFF, orders
from plus import plus
from returns import returns

from proteus_bot import HandOff

bot.include(database, accounts, orders, returns, plus, news, HandOff(staff=STAFF.chat))


@asynccontextmanager
async def lifespan(app: FastAPI):
    await bot.start(listen=False)
    yield
    await bot.stop()


app = FastAPI(lifespan=lifespan)


@app.post("/telegram")
async def telegram(request: Request) -> Response:
    return Response(status_code=await bot.webhook(await request.body(), request.headers))
