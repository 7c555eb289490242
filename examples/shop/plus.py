"""A paid tier: a larger model and a higher cap for 30 days, bought with Stars."""

import os
import time

from bot import bot
from db import query
from words import WORDS, say

from proteus_bot import Context, Feature, Prices, Profile, User
from proteus_bot.providers import OpenAICompat

plus = Feature()
STARS, SECONDS = 250, 30 * 86_400
large = OpenAICompat(
    base_url=os.environ.get("LLM_BASE_URL") or "http://localhost:11434/v1",
    api_key=os.environ.get("LLM_API_KEY"),
    model=os.environ.get("SHOP_LARGE_MODEL") or "large",
)


@plus.profile
async def profile(user: User) -> Profile:
    if query("SELECT 1 FROM payments WHERE telegram_id = ? AND until > ?", user.id, time.time()):
        return Profile(provider=large, prices=Prices(3, 15), daily_tokens=2_000_000)
    return Profile(daily_tokens=100_000)


@plus.command("plus", WORDS["about_plus"])
async def offer(ctx: Context, argument: str) -> None:
    invoice = {"title": "Plus", "description": say(ctx, "about_plus"), "payload": "plus"}
    prices = [{"label": "Plus", "amount": STARS}]
    await ctx.call("sendInvoice", currency="XTR", prices=prices, **invoice)


@plus.on("pre_checkout_query")
async def check_out(ctx: Context, checkout: dict) -> None:
    await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=checkout["id"], ok=True)


@plus.on("message", when=lambda message: "successful_payment" in message, idempotent=True)
async def paid(ctx: Context, message: dict) -> str:
    sql = """INSERT OR IGNORE INTO payments SELECT ?1, ?2, max(coalesce(max(until), 0), ?3) + ?4
             FROM payments WHERE telegram_id = ?2"""  # a second month follows the first
    charge = message["successful_payment"]["telegram_payment_charge_id"]
    query(sql, charge, ctx.user.id, message["date"], SECONDS)
    return say(ctx, "thanks")


@plus.on("message", when=lambda message: "refunded_payment" in message, idempotent=True)
async def paid_back(ctx: Context, message: dict) -> None:
    charge = message["refunded_payment"]["telegram_payment_charge_id"]
    query("UPDATE payments SET until = 0 WHERE charge = ?", charge)
