"""A customer's orders, and refunds. Staff approve those that pass 50 € on one order."""

import os
from decimal import Decimal
from typing import Annotated

from db import query, telegram_id
from pydantic import Field
from words import WORDS, say

from proteus_bot import Action, Approvers, Button, Chat, Context, Feature, ToolError

orders = Feature()
STAFF = Approvers(chat=int(os.environ.get("SHOP_STAFF_CHAT") or -1001234567890), exclude_asker=True)
PAGE = 3
Euros = Annotated[Decimal, Field(gt=0, decimal_places=2)]


def orders_in(chat: Chat) -> list:
    """By the chat and never by an argument, so that no prompt reaches another's orders."""
    sql = "SELECT id, item, cents, refunded FROM own_orders WHERE telegram_id = ?"
    return query(sql, telegram_id(chat))


@orders.command("orders", WORDS["about_orders"], idempotent=True)
@orders.button("orders", idempotent=True)
async def show_orders(ctx: Context, data: str) -> None:
    first, own = int(data) if data.isdecimal() else 0, orders_in(ctx.chat)
    lines = [f"№{o['id']} {o['item']}, {o['cents'] / 100:.2f} €" for o in own[first : first + PAGE]]
    steps = {"←": first - PAGE, "→": first + PAGE}
    row = [Button(sign, "orders", str(at)) for sign, at in steps.items() if 0 <= at < len(own)]
    await ctx.edit("\n".join(lines) or say(ctx, "no_orders"), buttons=[row])


@orders.tool(title=WORDS["about_orders"], effects=["reads"], idempotent=True)
async def list_orders(ctx: Context) -> list[dict] | str:
    """List this customer's orders, with their price and what is refunded, in cents."""
    return [*map(dict, orders_in(ctx.chat))] or "None. They can link their account with /start."


async def needs_staff(call: Action) -> bool:
    order_id, cents = call.arguments["order_id"], call.arguments["euros"] * 100
    own = (order for order in orders_in(call.chat) if order["id"] == order_id)
    return any(5000 < order["refunded"] + cents <= order["cents"] for order in own)


@orders.tool(
    title=WORDS["refund"],
    effects=["moves_money"],
    confirm=needs_staff,
    approvers=STAFF,
    editable=["euros"],
)
async def refund(ctx: Context, order_id: int, euros: Euros, reason: str) -> str:
    """Refund one of this customer's orders, in whole or in part."""
    left = {order["id"]: order["cents"] - order["refunded"] for order in orders_in(ctx.chat)}
    if (cents := int(euros * 100)) > left.get(order_id, 0):
        raise ToolError("This customer has no such order with that much left to refund.")
    query("INSERT INTO refunds VALUES (?, ?, ?)", ctx.idempotency_key, order_id, cents)
    return f"{euros} EUR are on their way back."
