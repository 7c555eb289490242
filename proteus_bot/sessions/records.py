"""Small helpers over the store's records and mailboxes."""

import secrets
from collections.abc import AsyncIterator

from proteus_bot.store import Post, SessionStore

DAY = 86_400.0
_PAGE = 500


def key_by_time(now: float) -> str:
    return f"{round(now * 1e6):014x}{secrets.token_hex(3)}"


def nudge(session_id: str) -> Post:
    """An empty item. It says nothing, and only makes the session look at its records again."""
    return Post(session_id, b"")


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
