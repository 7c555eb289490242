"""Small helpers over the store's records and mailboxes."""

import hashlib
import secrets
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass

from proteus_bot.store import Post, Put, SessionStore
from proteus_bot.store.base import Expect

DAY = 86_400.0
_PAGE = 500


def key_by_time(now: float) -> str:
    return f"{round(now * 1e6):014x}{secrets.token_hex(3)}"


def name_for(who: object) -> str:
    """Safe within the name of a scope, a key or a session, as an HTTP caller's own id is not."""
    return hashlib.sha256(str(who).encode(errors="replace")).hexdigest()[:32]


def nudge(session_id: str) -> Post:
    """An empty item. It says nothing, and only makes the session look at its records again."""
    return Post(session_id, b"")


@dataclass(frozen=True)
class Records:
    """The records of one scope. `put` only returns the change, for the caller to stage or write."""

    store: SessionStore
    scope: str

    async def get(self, key: str) -> bytes | None:
        [value] = await self.store.get(self.scope, key)
        return value

    async def get_many(self, keys: Iterable[str]) -> list[bytes | None]:
        return await self.store.get(self.scope, *keys)

    async def each_of(self, keys: Sequence[str]) -> AsyncIterator[tuple[str, bytes]]:
        """Those that exist, read in pages."""
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            for key, value in zip(page, await self.get_many(page), strict=True):
                if value:
                    yield key, value

    def scan(self, prefix: str) -> AsyncIterator[tuple[str, bytes]]:
        return scan_all(self.store, self.scope, prefix)

    async def page(self, prefix: str, after: str, limit: int) -> list[tuple[str, bytes]]:
        """From just past the key `after`."""
        return await self.store.scan(self.scope, prefix=prefix, after=after, limit=limit)

    def put(
        self,
        key: str,
        value: bytes | None,
        lifetime: float | None = None,
        expect: bytes | Expect | None = Expect.ANYTHING,
    ) -> Put:
        return Put(self.scope, key, value, lifetime, expect)


async def scan_all(
    store: SessionStore, scope: str, prefix: str = "", *, reverse: bool = False
) -> AsyncIterator[tuple[str, bytes]]:
    after = None
    while True:
        page = await store.scan(scope, prefix=prefix, after=after, limit=_PAGE, reverse=reverse)
        for record in page:
            yield record
        if len(page) < _PAGE:
            return
        after = page[-1][0]
