"""A public bot with spend caps. Staff approve each refund in a chat of their own.

    proteus-bot dev examples/support_bot.py

Ask for a refund, and decide in the staff's chat, which then appears. On Telegram, add the bot to
the staff's group, and put that group's id below.
"""

from typing import Annotated

from pydantic import Field

from proteus_bot import Approvers, Bot, Context, ToolError

STAFF_CHAT = -1001234567890
OrderId = Annotated[str, Field(pattern=r"^A-\d+$")]

bot = Bot("You are a shop's support agent.")
bot.settings.allowed_users = "*"
bot.settings.user_turns_per_minute = 10
bot.settings.user_daily_tokens = 100_000
bot.settings.daily_tokens = 50_000_000

paid: dict[int | str, dict[str, float]] = {}  # in place of your database


@bot.tool(idempotent=True)
async def list_orders(ctx: Context) -> dict[str, float]:
    """List this customer's orders, with the euros that can still be refunded."""
    # Who is asking comes from the context, so no prompt can reach another customer's orders.
    return paid.setdefault(ctx.user.id, {"A-1": 30.0})


@bot.tool(
    effects=("moves_money",),
    approvers=Approvers(chat=STAFF_CHAT, exclude_asker=True),
    summary=lambda arguments: f"Refund {arguments['euros']:.2f} EUR",
)
async def refund(ctx: Context, order_id: OrderId, euros: Annotated[float, Field(gt=0)]) -> str:
    """Refund one of this customer's orders, in whole or in part."""
    orders = await list_orders(ctx)
    if euros > orders.get(order_id, 0):
        raise ToolError("This customer has no such order with that much left to refund.")
    orders[order_id] -= euros  # give a real payment service ctx.idempotency_key
    return f"{euros:.2f} EUR for order {order_id} are on their way back."
