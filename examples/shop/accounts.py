"""Links a Telegram user to a customer, by a link from the site or by their phone number."""

from core import bot
from db import query, telegram_id
from words import WORDS, language_of, say

from proteus_bot import Context, Feature

accounts = Feature()


@accounts.command("start", WORDS["about_start"])
async def start(ctx: Context, code: str) -> str | None:
    if ctx.chat.is_group:
        return say(ctx, "private_only")
    if code:
        return await link(ctx, query("SELECT id FROM customers WHERE link_code = ?", code))
    share = {"text": say(ctx, "share_phone"), "request_contact": True}
    return await ctx.send(say(ctx, "welcome"), keyboard=[share])


@accounts.on("message", when=lambda m: "contact" in m and m["chat"]["type"] == "private")
async def shared_phone(ctx: Context, message: dict) -> str | None:
    contact = message["contact"]
    if contact.get("user_id") != ctx.user.id:  # anyone can send someone else's
        return say(ctx, "not_linked")
    phone = contact["phone_number"].removeprefix("+")
    return await link(ctx, query("SELECT id FROM customers WHERE phone = ?", phone))


async def link(ctx: Context, found: list) -> str | None:
    if not found:
        return say(ctx, "not_linked")
    await unlink(ctx)
    sql = "UPDATE customers SET telegram_id = ?, language = ?, link_code = NULL WHERE id = ?"
    query(sql, ctx.user.id, language_of(ctx), found[0]["id"])
    await bot.note(ctx.chat, "The customer has linked their account.")
    return await ctx.send(say(ctx, "linked"), keyboard=[])


@accounts.on_forget
async def unlink(ctx: Context) -> None:
    query("UPDATE customers SET telegram_id = NULL WHERE telegram_id = ?", telegram_id(ctx.chat))
