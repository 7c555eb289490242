"""What is stored of a broadcast besides its list: its message and its tally.

Each call that stores a list has an id of its own, made of the time and a checksum of the key. The
tally lies under that checksum and is created by compare-and-set, so one call wins the key.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from proteus_bot.chat import Button
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.copies import SCOPE, message_key
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY, key_by_time
from proteus_bot.store import Put, SessionStore

KEY_SECONDS = 365 * DAY
"""How long a key stays taken after its broadcast has ended."""
STORING_SECONDS = 3600.0
"""How long its list may take to be read and stored."""


@dataclass(frozen=True, slots=True)
class Content:
    """What each chat gets."""

    text: str
    buttons: list[Any]
    """As `packed` gives them."""
    in_history: bool

    def reply(self) -> Reply:
        return Reply(self.text, is_markdown=True, buttons=_unpacked(self.buttons))


@dataclass(slots=True)
class Tally:
    """A broadcast's counts of chats. Once it is created, only the broadcast's session writes it."""

    id: str
    text_checksum: str
    total: int
    sent: int = 0
    blocked: int = 0
    failed: int = 0
    skipped: int = 0
    error: str | None = None
    is_cancelled: bool = False
    is_done: bool = False

    def put(self) -> Put:
        lifetime = KEY_SECONDS if self.is_done else None
        return Put(SCOPE, _tally_key(self.id), _TALLY.encode(self), lifetime)


CONTENT: Codec[Content] = Codec(Content)
_TALLY: Codec[Tally] = Codec(Tally, sparse=True)


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def new_id(key: str, now: float) -> str:
    return f"{key_by_time(now)}-{checksum(key)}"


def is_older(broadcast: str, moment: float) -> bool:
    return int(broadcast[:14], 16) <= moment * 1e6


async def tally_under(store: SessionStore, key: str) -> Tally | None:
    [value] = await store.get(SCOPE, _tally_key(checksum(key)))
    return _TALLY.decode(value) if value else None


async def read(store: SessionStore, broadcast: str) -> tuple[Tally | None, bytes | None]:
    """The tally under its key, which may be another call's, and its content while it has one."""
    tally, content = await store.get(SCOPE, _tally_key(broadcast), message_key(broadcast))
    return _TALLY.decode(tally) if tally else None, content


def closing(broadcast: str) -> Put:
    """No copy is begun after this."""
    return Put(SCOPE, message_key(broadcast), None)


def _tally_key(broadcast: str) -> str:
    return f"tally/{broadcast.rpartition('-')[2]}"


def packed(buttons: Sequence[Any]) -> list[Any]:
    """As JSON that tells a `Button` from a dict with the same fields."""
    if isinstance(buttons, str | bytes) or not isinstance(buttons, Sequence):
        raise TypeError(f"buttons= takes a list of Button, and not {type(buttons).__name__}.")
    return [_packed_item(item) for item in buttons]


def _packed_item(item: Any) -> Any:
    if isinstance(item, Button):
        return {"button": asdict(item)}
    return {"dict": item} if isinstance(item, dict) else packed(item)


def _unpacked(item: Any) -> Any:
    if isinstance(item, list):
        return [_unpacked(one) for one in item]
    return Button(**item["button"]) if "button" in item else item["dict"]
