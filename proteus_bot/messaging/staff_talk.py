"""Recognises a reply to what the bot has said to those who decide: a card, a prompt or a notice.

A message is known by a checksum of its words, which is stored before it is sent. Its id would be
known only afterwards: too late for a quick reply, never if a crash repeats the send, and wrong
once its group has a new id. The records hold no words, and name no chat and no person.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from proteus_bot.chat import Chat, User
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Put, SessionStore

CANCEL = "cancel"
"""The command that backs out of a prompt."""
_SCOPE = "staff-talk"
_LIFETIME = 90 * DAY
_TALK, _ASKERS = b"talk", b"asker"


@dataclass(frozen=True, slots=True)
class Talk:
    """A message that is for the other staff alone."""


@dataclass(frozen=True, slots=True)
class Response:
    """A message for a prompt, from the person whom that asks."""

    approval: str
    prompt: str


Meaning = Talk | Response | None
"""None is for an ordinary message."""


def mark(words: str) -> Put:
    """Replies to a message with these words are talk."""
    return Put(_SCOPE, _key(words), _TALK, _LIFETIME)


def mark_for_asker(words: str, asker: User) -> Put:
    """But this person's are for the model."""
    return Put(_SCOPE, _key(words, asker.id), _ASKERS, _LIFETIME)


def mark_prompt(words: str, user: User, response: Response) -> Put:
    """But this person's are that response."""
    return Put(_SCOPE, _key(words, user.id), _encoded(response), _LIFETIME)


def mark_cancel(chat: Chat, user: User, response: Response | None, seconds: float) -> Put:
    """A tap on `/cancel` replies to nothing, so it goes to the person's newest prompt."""
    value = _encoded(response) if response else None
    return Put(_SCOPE, _key(CANCEL, chat.key, user.id), value, seconds)


async def reply_to(store: SessionStore, words: str, user: User) -> Meaning:
    """What that person's reply to the bot's words is."""
    return _decoded(await store.get(_SCOPE, _key(words, user.id), _key(words)))


async def cancel_in(store: SessionStore, chat: Chat, user: User) -> Meaning:
    return _decoded(await store.get(_SCOPE, _key(CANCEL, chat.key, user.id)))


def _key(words: str, *whose: int | str) -> str:
    """Of letters and digits alone, since Telegram tidies the rest."""
    kept = "".join(filter(str.isalnum, words))
    return hashlib.sha256(repr((kept, *whose)).encode()).hexdigest()[:32]


def _encoded(response: Response) -> bytes:
    return f"{response.approval}:{response.prompt}".encode()


def _decoded(values: Sequence[bytes | None]) -> Meaning:
    value = next(filter(None, values), None)
    if value is None or value == _ASKERS:
        return None
    return Talk() if value == _TALK else Response(*value.decode().split(":"))
