"""Notices a store that has lost its data under a running bot, as a Redis does at FLUSHALL."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable

from proteus_bot.logs import get_logger
from proteus_bot.store import Conflict, Put, SessionStore, StoreUnavailable, Writes

log = get_logger(__name__)

LOOK_SECONDS = 15.0
_SCOPE, _KEY = "health", "identity"


async def watch_store(store: SessionStore, on_emptied: Callable[[], Awaitable[None]]) -> None:
    known = None
    while True:
        with contextlib.suppress(StoreUnavailable, Conflict):
            identity = await _identity_of(store)
            if known not in (None, identity):
                await on_emptied()
                log.error(
                    "The store has been emptied: histories, open cards and access granted from "
                    "the chat are gone. Before you restore a backup, stop the bot and empty it."
                )
            known = identity
        await asyncio.sleep(LOOK_SECONDS)


async def _identity_of(store: SessionStore) -> bytes:
    """A random value, and not a mere mark, so that every replica notices."""
    [identity] = await store.get(_SCOPE, _KEY)
    if identity is None:
        identity = secrets.token_hex(8).encode()
        await store.write(Writes.of(Put(_SCOPE, _KEY, identity, expect=None)))
    return identity
