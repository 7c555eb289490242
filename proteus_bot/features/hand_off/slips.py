"""Knows what staff have put before a customer that may be a note's, or another customer's.

The apps send a long text in pieces, and a forward's comment ahead of the forward. Only the first
message then has the `/note`, so each author's last message is remembered if it was kept back.
"""

from proteus_bot.features.hand_off.case import has_tag
from proteus_bot.messaging.inbox import Batch
from proteus_bot.sessions.records import DAY
from proteus_bot.telegram import content
from proteus_bot.telegram.inbound.messages import PASTE_CHARS
from proteus_bot.telegram.types import Me, Message, Peer

_PIECE_SECONDS = 10
_FORWARD_SECONDS = 300


def is_private(text: str) -> bool:
    return text.lstrip().startswith("/")


async def is_slip(message: Message, author: Peer, batch: Batch, me: Me) -> bool:
    """Times are Telegram's, so that it holds however late the bot reads the next message."""
    text = content.words(message)
    sender = message.extra.get("forward_origin", {}).get("sender_user", {})
    is_anothers = has_tag(text) or sender.get("id") == me.id
    if message.edit_date:
        return is_anothers
    key = f"kept-back/{author.id}"
    last = await batch.kept(message.place, key)
    last_id, pieces_until, forwards_until = map(int, (last or b"0 0 0").split())
    if message.message_id <= last_id:  # it has come again, or out of order
        return is_anothers or message.message_id == last_id
    follows = message.date <= (forwards_until if message.is_forward else pieces_until)
    if is_anothers or follows or is_private(text):
        pieces_until = message.date + _PIECE_SECONDS if len(text) >= PASTE_CHARS else 0
        forwards_until = message.date + _FORWARD_SECONDS if follows or is_private(text) else 0
        value = f"{message.message_id} {pieces_until} {forwards_until}"
        batch.keep(message.place, key, value.encode(), DAY)
    elif pieces_until or forwards_until:
        batch.keep(message.place, key, f"{last_id} 0 0".encode(), DAY)
    return is_anothers or follows
