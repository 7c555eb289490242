"""A public support bot with a spend cap. Staff approve each refund in a chat of their own.

    proteus-bot run examples/support_bot.py

Add the bot to the staff's group, and put that group's id below. For a crowd, set REDIS_URL and
WEBHOOK_URL, and run as many copies as you need.
"""

from typing import Annotated

from pydantic import Field

from proteus_bot import Approvers, Bot, Context, ToolError, provider_from_env
from proteus_bot.testing import FakeModel, calls

STAFF_CHAT = -1001234567890

# Stands in until .env names a real model. It answers with the tool's result.
demo = FakeModel(
    calls("refund", order_id="A-1", euros=30),
    lambda request: request.messages[-1].results[0].text,
    default="That was my whole script. Name a real model in .env to go on.",
)

bot = Bot("You are a shop's support agent.", provider=provider_from_env(default=demo))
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
async def refund(ctx: Context, order_id: str, euros: Annotated[float, Field(gt=0)]) -> str:
    """Refund one of this customer's orders, in whole or in part."""
    orders = await list_orders(ctx)
    if euros > orders.get(order_id, 0):
        raise ToolError("This customer has no such order with that much left to refund.")
    orders[order_id] -= euros  # give a real payment service ctx.idempotency_key
    return f"{euros:.2f} EUR for order {order_id} are on their way back."
