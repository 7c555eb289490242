"""A paid tier: a larger model and a higher cap for 30 days, bought with Stars."""

import os
import time

from core import bot
from db import query
from words import WORDS, say

from proteus_bot import Context, Feature, Prices, Profile, User
from proteus_bot.providers import OpenAICompat

plus = Feature()
STARS, SECONDS = 250, 30 * 86_400
large = None  # Plus then has the usual model, with the higher cap
if model := os.environ.get("SHOP_LARGE_MODEL"):
    key = os.environ.get("LLM_API_KEY") or None
    large = OpenAICompat(base_url=os.environ["LLM_BASE_URL"], api_key=key, model=model)


@plus.profile
async def profile(user: User) -> Profile:
    until = 0  # each month follows the one before
    for [paid_at] in query(
        "SELECT paid_at FROM payments WHERE telegram_id = ? ORDER BY 1", user.id
    ):
        until = max(until, paid_at) + SECONDS
    if until > time.time():
        return Profile(provider=large, prices=large and Prices(3, 15), daily_tokens=2_000_000)
    return Profile(daily_tokens=100_000)


def is_for_plus(kind: str):
    return lambda message: message.get(kind, {}).get("invoice_payload") == "plus"


@plus.command("plus", WORDS["about_plus"])
async def offer(ctx: Context, argument: str) -> None:
    invoice = {"title": "Plus", "description": say(ctx, "about_plus"), "payload": "plus"}
    prices = [{"label": "Plus", "amount": STARS}]
    await ctx.call("sendInvoice", currency="XTR", prices=prices, **invoice)


@plus.on("pre_checkout_query")
async def check_out(ctx: Context, checkout: dict) -> None:
    await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=checkout["id"], ok=True)


@plus.on("message", when=is_for_plus("successful_payment"), idempotent=True)
async def paid(ctx: Context, message: dict) -> str:
    charge = message["successful_payment"]["telegram_payment_charge_id"]
    query("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", charge, ctx.user.id, message["date"])
    return say(ctx, "thanks")


@plus.on("message", when=is_for_plus("refunded_payment"), idempotent=True)
async def paid_back(ctx: Context, message: dict) -> None:
    charge = message["refunded_payment"]["telegram_payment_charge_id"]
    query("DELETE FROM payments WHERE charge = ?", charge)
