"""Keeps a handler that is tried again from sending again what an earlier try has sent."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from proteus_bot.chat import Chat
from proteus_bot.messaging.channel import Reply

# Not on the `Context`, since `bot.send` has none.
_try: ContextVar[tuple[str, Counter[str]] | None] = ContextVar("try", default=None)


@contextmanager
def one_try_of(key: str | None) -> Iterator[None]:
    """All tries of one call have the same `key`. None is for a call that is made only once."""
    token = _try.set((key, Counter()) if key else None)
    try:
        yield
    finally:
        _try.reset(token)


def dedupe_key(chat: Chat, reply: Reply) -> str | None:
    """The same in every try, for the nth such message to that chat."""
    if (current := _try.get()) is None:
        return None
    key, times_sent = current
    what = repr(
        (key, chat.key, reply.text, reply.buttons, reply.file and reply.file.name, reply.call)
    )
    digest = hashlib.sha256(what.encode(errors="replace")).hexdigest()[:32]
    times_sent[digest] += 1
    return f"sent:{digest}:{times_sent[digest]}"
