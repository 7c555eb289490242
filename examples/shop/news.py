"""An owner writes to all customers, each in their language."""

from core import bot
from db import query
from words import LANGUAGES, WORDS

from proteus_bot import Context, Feature

news = Feature()


@news.command("news", WORDS["about_news"], idempotent=True)
async def send_news(ctx: Context, argument: str) -> str:
    texts = [text.strip() for text in argument.split("|")]
    if not (ctx.user.is_owner and len(texts) == len(LANGUAGES) and all(texts)):
        return "For owners: /news English | Deutsch | Русский"
    for language, text in zip(LANGUAGES, texts, strict=True):
        rows = query(
            "SELECT telegram_id FROM customers WHERE telegram_id AND language = ?", language
        )
        key = f"{ctx.idempotency_key}:{language}"
        await bot.broadcast([row["telegram_id"] for row in rows], text, key=key)
    return "It is on its way."
