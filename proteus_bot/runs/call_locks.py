"""Keeps two of one user's calls from being judged and run at once, in any chat or replica."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from proteus_bot.backoff import backoff
from proteus_bot.chat import User
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import Records, name_for
from proteus_bot.store import Conflict, SessionStore

_MARGIN_SECONDS = 120.0  # for the policy, and for a takeover
_UNLIMITED_SECONDS = 3600.0


@asynccontextmanager
async def locked(
    store: SessionStore,
    session: HeldSession,
    user: User,
    queue: str,
    timeout: float | None,
    patience: float,
) -> AsyncIterator[bool]:
    """False if another has held it for all of `patience`.

    The record names its holder's session, so that after a crash that can take it again.
    """
    records, key = Records(store, "call-locks"), f"{name_for(user.id)}/{queue}"
    own, holder = name_for(session.id).encode(), None
    lifetime, deadline = (timeout or _UNLIMITED_SECONDS) + _MARGIN_SECONDS, session.now() + patience
    freeing = records.put(key, None, expect=own)
    try:
        for failures in itertools.count(1):
            if holder in (None, own):
                with suppress(Conflict):
                    await session.write(records.put(key, own, lifetime, expect=holder))
                    break
            elif session.now() > deadline:
                yield False
                return
            else:
                await asyncio.sleep(backoff(failures, first=0.01, longest=0.5))
            holder = await records.get(key)
        yield True
        with suppress(Conflict):
            await session.write(freeing)
    except BaseException:  # it may be a shutdown, which must not wait for the store
        session.clear_up_later(freeing)  # also if cut off while taking it, which may have landed
        raise
