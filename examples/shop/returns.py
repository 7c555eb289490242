"""A return, as a dialogue that survives restarts: which order, a photo, and then its refund."""

from decimal import Decimal

from orders import STAFF, orders_in, refund
from words import WORDS, say

from proteus_bot import Attachment, Context, Denied, Feature, File, Flow

returns = Feature()


async def refundable(ctx: Context) -> dict[str, tuple[int, Decimal]]:
    own = [order for order in orders_in(ctx.chat) if order["refunded"] < order["cents"]][:20]
    return {
        f"№{o['id']} {o['item']}": (o["id"], Decimal(o["cents"] - o["refunded"]) / 100) for o in own
    }


async def show_staff(ctx: Context, order_id: int, photo: Attachment) -> None:
    file = File(photo.name, await photo.read())
    await ctx.call("sendDocument", chat_id=STAFF.chat, document=file, caption=f"№{order_id}")


@returns.command("return", WORDS["about_return"])
async def start_return(flow: Flow, argument: str) -> str:
    if not (orders := await flow.step(refundable, idempotent=True)):
        return say(flow, "no_orders")
    order_id, euros = await flow.ask(say(flow, "which_order"), choices=orders)
    reason = await flow.ask(say(flow, "why"))
    photo = await flow.ask(say(flow, "photo"), Attachment)
    await flow.step(show_staff, order_id, photo)
    try:
        await flow.step(refund, order_id, euros, reason)  # a tool, so staff approve it past 50 €
    except Denied:
        return say(flow, "not_refunded")
    return say(flow, "refunded")
