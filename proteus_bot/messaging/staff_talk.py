"""Recognises a reply to what the bot has said to those who decide: a card, a prompt or a notice.

A message is known by a checksum of its words, which is stored before it is sent. Its id would be
known only afterwards: too late for a quick reply, never if a crash repeats the send, and wrong
once its group has a new id. The records hold no words, and name no chat and no person.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from proteus_bot.chat import Chat, User
from proteus_bot.sessions.records import DAY, scan_all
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
    """But this person's are for the model. A prompt's id stands for all that is said about it."""
    return Put(_SCOPE, _key(words, asker.id), _ASKERS, _LIFETIME)


def mark_prompt(words: str, user: User, response: Response) -> Put:
    """But this person's are that response."""
    return Put(_SCOPE, _key(words, user.id), _encoded(response), _LIFETIME)


def mark_answer(chat: Chat, message_id: int) -> Put:
    """A plain message has answered a prompt, so it is talk when it is edited or comes again."""
    return Put(_SCOPE, _key("", chat.key, message_id), _TALK, _LIFETIME)


async def answer_in(store: SessionStore, chat: Chat, message_id: int) -> Meaning:
    return _decoded(await store.get(_SCOPE, _key("", chat.key, message_id)))


async def reply_to(store: SessionStore, words: str, user: User) -> Meaning:
    """What that person's reply to the bot's words is. Those about a prompt end in its id."""
    own = _key(words, user.id), _key(words.rpartition(" ")[2], user.id)
    return _decoded(await store.get(_SCOPE, *own, _key(words)))


class Listening:
    """The prompts that one person has in one chat, for what they send that replies to nothing.

    There is a record for each card, which that card's referee writes.
    """

    def __init__(self, chat: Chat, user_id: int | str) -> None:
        self._scope = f"{_SCOPE}:{_key('', chat.key, str(user_id))}"

    def begin(self, response: Response, since: float, until: float, seconds: float) -> Put:
        """It takes plain messages `until` then, and a `/cancel` for so many `seconds`."""
        value = f"{since} {until} {response.prompt}".encode()
        return Put(self._scope, response.approval, value, seconds)

    def end(self, approval_id: str) -> Put:
        return Put(self._scope, approval_id, None)

    async def end_all(self, store: SessionStore) -> list[Put]:
        return [self.end(key) async for key, _ in scan_all(store, self._scope, "")]

    async def newest(self, store: SessionStore, *, is_cancel: bool) -> Response | None:
        found = {}
        async for approval_id, value in scan_all(store, self._scope, ""):
            since, until, prompt = value.decode().split()
            if is_cancel or store.clock.now() < float(until):
                found[Response(approval_id, prompt)] = float(since)
        return max(found, key=found.__getitem__, default=None)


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
