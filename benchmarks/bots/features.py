"""Filters, profiles, payments, staff and the rest, all at once. A command ends with its ticket."""

import os
from typing import Any

from benchmarks.bots.common import STAFF
from proteus_bot import Approvers, Bot, Button, Context, HandOff, Profile, User

Update = dict[str, Any]


def add_to(bot: Bot) -> None:
    bot.include(HandOff(staff=STAFF))
    for add in (_filters, _sending, _payments, _data):
        add(bot)

    @bot.profile
    async def profile(user: User) -> Profile:
        return Profile(daily_tokens=10**9, language=user.language)

    @bot.tool(title="Credit", approvers=Approvers(chat=STAFF), editable=["order_id"])
    async def credit(order_id: int) -> str:
        """Credit an order to the customer's account."""
        return f"Order {order_id} is credited."


def _filters(bot: Bot) -> None:
    @bot.on("message", when=lambda message: "document" in message)
    async def receive(ctx: Context, message: Update) -> str:
        return f"{len(await ctx.files[0].read())} bytes. {message['caption']}"

    for number in range(1, int(os.environ.get("BENCH_FILTERS", 1))):

        @bot.on("message", when=lambda message, key=f"Key {number}": message.get("text") == key)
        async def on_key(ctx: Context, message: Update) -> str:
            return message["text"]


def _sending(bot: Bot) -> None:
    @bot.command("orders")
    @bot.button("orders")
    async def orders(ctx: Context, page: str) -> None:
        row = [Button("Next", "orders", str(int(page) + 1)), Button("Back", "orders", "0")]
        await ctx.edit(f"Page {page}.", buttons=[row, Button("Shop", url="https://shop.example")])

    @bot.command("locate")
    async def locate(ctx: Context, argument: str) -> None:
        count, _, ticket = argument.partition(" ")
        for _ in range(int(count)):
            await ctx.call("sendLocation", latitude=52.5, longitude=13.4)
        await ctx.send(ticket, keyboard=[["Yes", "No"]])


def _payments(bot: Bot) -> None:
    @bot.command("buy")
    async def buy(ctx: Context, ticket: str) -> None:
        offer = {"title": "Plus", "description": "A month", "payload": ticket, "currency": "XTR"}
        await ctx.call("sendInvoice", prices=[{"label": "Plus", "amount": 50}], **offer)

    @bot.on("pre_checkout_query")
    async def check_out(ctx: Context, query: Update) -> None:
        await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=query["id"], ok=True)

    @bot.on("message", when=lambda message: "successful_payment" in message)
    async def paid(ctx: Context, message: Update) -> str:
        return message["successful_payment"]["invoice_payload"]


def _data(bot: Bot) -> None:
    @bot.command("keep")
    async def keep(ctx: Context, argument: str) -> str:
        count, _, ticket = argument.partition(" ")
        for number in range(int(count)):
            await ctx.data.set(f"order {number}", ticket)
            ticket = await ctx.data.get(f"order {number}", str)
        return ticket

    @bot.command("notes")
    async def notes(ctx: Context, argument: str) -> str:
        count, _, ticket = argument.partition(" ")
        for number in range(int(count)):
            await bot.note(ctx.chat, f"Order {number} has shipped.")
        return ticket

    @bot.command("count")
    async def count(ctx: Context, ticket: str) -> str:
        return f"{len(await bot.history(ctx.chat))} messages. {ticket}"

    @bot.command("erase")
    async def erase(ctx: Context, argument: str) -> str:
        chat, _, ticket = argument.partition(" ")
        await bot.forget(int(chat))
        return ticket
