"""The bot under test. What it does for money leaves a line in a file, which no crash takes back."""

import asyncio
import json
import os
import time
from collections import deque
from dataclasses import asdict
from pathlib import Path

from proteus_bot import Approvers, Bot, Context
from proteus_bot.testing import FakeModel
from tests.chaos import hand_offs
from tests.chaos.flow_app import flows_of
from tests.chaos.releases import CLERKS, release_after
from tests.chaos.script import answer, instructions

bot = Bot(instructions)
WORK_SECONDS = float(os.environ.get("CHAOS_WORK_SECONDS", 0))
RELEASE = release_after(int(os.environ.get("CHAOS_DEPLOYS", 0)))

if "LLM_BASE_URL" in os.environ:
    bot.include(hand_offs.feature())
else:
    bot.provider = FakeModel(default=answer)
    bot.provider.requests = deque(maxlen=0)  # its own record would look like a leak


def record(ledger, **fields):
    with Path(ledger).open("a") as file:
        file.write(json.dumps(fields | {"at": time.time()}) + "\n")


bot.include(flows_of(record, WORK_SECONDS))


@bot.tool(confirm=True)
def refund(mark: str) -> str:
    """Refund an order."""
    record("refunds", mark=mark)
    time.sleep(WORK_SECONDS)
    return "Refunded."


@bot.tool(idempotent=True)
async def find(mark: str) -> str:
    """Look up an order."""
    await asyncio.sleep(WORK_SECONDS)
    return "Found."


def give_credit(ctx, **arguments):
    approver = RELEASE.approver or ctx.user.id
    record("credits", mark=arguments["mark"], arguments=arguments, approver=approver)
    time.sleep(WORK_SECONDS)
    return "Credited."


def credit(ctx: Context, mark: str, amount: int = RELEASE.amount) -> str:
    """Give store credit."""
    return give_credit(ctx, mark=mark, amount=amount)


def credit_in(ctx: Context, mark: str, amount: int = RELEASE.amount, currency: str = "EUR") -> str:
    """Give store credit."""
    return give_credit(ctx, mark=mark, amount=amount, currency=currency)


if RELEASE.has_credit:
    approvers = Approvers(users=[RELEASE.approver]) if RELEASE.approver else Approvers()
    bot.tool(name="credit", confirm=True, approvers=approvers)(
        credit_in if RELEASE.has_currency else credit
    )


@bot.tool(approvers=Approvers(users=CLERKS), editable=["amount"])
def rebate(mark: str, amount: int = 60) -> str:
    """Give a rebate."""
    record("rebates", mark=mark, amount=amount)
    time.sleep(WORK_SECONDS)
    return "Given."


@bot.on("pre_checkout_query", idempotent=True)
async def check_out(ctx, query):
    await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=query["id"], ok=True)


@bot.on("message", idempotent=True)
async def take_payment(ctx, message):
    charge = message["successful_payment"]["telegram_payment_charge_id"]
    await asyncio.sleep(WORK_SECONDS)  # first, so that a crash can come before the record
    record("payments", charge=charge, key=ctx.idempotency_key)
    return f"Paid: {charge}."


@bot.command("announce", idempotent=True)
async def announce(ctx, chats):
    """Send the news to these chats"""
    await bot.broadcast(map(int, chats.split()), "News!", key=chats)


@bot.command("counts", idempotent=True)
async def counts(ctx, chats):
    """Say how the news to these chats stands"""
    broadcast = await bot.find_broadcast(chats)
    record("counts", chats=chats, **asdict(await broadcast.counts()))
    return "Counted."
