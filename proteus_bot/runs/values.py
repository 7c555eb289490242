"""`ctx.data`: the author's values, among a chat's data."""

import contextlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from proteus_bot.chat import Chat
from proteus_bot.errors import problems_of
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Conflict, SessionStore, Writes

MAX_KEYS, MAX_KEY_CHARS, MAX_VALUE_BYTES = 10_000, 200, 64 << 10
MAX_BYTES = 16 << 20
_PREFIX = "data"
_VALUES, _COUNT = f"{_PREFIX}/", f"{_PREFIX}-count"


@dataclass(frozen=True, slots=True)
class Values:
    """One chat's. A change is stored before it returns."""

    records: ChatData
    session: HeldSession

    async def get(self, key: str, kind: Any = Any, /) -> Any:
        if (value := await self.records.get(_record_of(key))) is None:
            return None
        try:
            return _adapter(kind).validate_json(value)
        except ValidationError as error:
            problems = problems_of(error, "the value")
            raise ValueError(f"ctx.data has another type under {key!r}: {problems}.") from None

    async def set(self, key: str, value: object) -> None:
        if value is None:
            return await self.delete(key)
        try:
            stored = to_json(value)
        except PydanticSerializationError as error:
            raise TypeError(f"ctx.data cannot keep {key!r} as JSON. {error}") from None
        if len(stored) > MAX_VALUE_BYTES:
            raise ValueError(
                f"A value in ctx.data has up to {MAX_VALUE_BYTES >> 10} KB, unlike {key!r}."
            )
        _adapter(Any).validate_json(stored)  # one that is nested too deep could not be read back
        return await self._change(_record_of(key), stored)

    async def delete(self, key: str) -> None:
        await self._change(_record_of(key), None)

    async def _change(self, key: str, value: bytes | None) -> None:
        """The count changes by compare-and-set, so that parallel calls cannot pass the bound."""
        records = self.records
        while True:
            before, count = await records.get_many([key, _COUNT])
            changes = [records.put(key, value, expect=before)]
            keys, size = map(int, (count or b"0 0").split())
            keys += (value is not None) - (before is not None)
            size += len(value or b"") - len(before or b"")
            if keys > MAX_KEYS or size > MAX_BYTES:
                most = f"{MAX_KEYS:,} keys and {MAX_BYTES >> 20} MB"
                raise ValueError(f"ctx.data has up to {most} in a chat. Delete some.")
            changes.append(
                records.put(_COUNT, b"%d %d" % (keys, size) if keys else None, expect=count)
            )
            with contextlib.suppress(Conflict):
                return await self.session.write(*changes)


@dataclass(frozen=True)
class ValuesKeeper(ChatKeeper):
    store: SessionStore

    async def move(self, old: Chat, new: Chat) -> Writes:
        return await ChatData(self.store, old).move(_PREFIX, new)


def _record_of(key: str) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_CHARS):
        raise ValueError(f"A key of ctx.data is a text of 1 to {MAX_KEY_CHARS} characters.")
    return _VALUES + key


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
