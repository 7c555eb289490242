"""Feeds a turn's progress to its channel's preview."""

import zlib
from functools import partial

from proteus_bot.agent import TextDelta, TextRetracted
from proteus_bot.agent.events import Progress
from proteus_bot.runtime.channel import LiveTurn, Part
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import Origin
from proteus_bot.runtime.outbox import post_of
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Item


def preview_key(item: Item) -> str:
    """From the turn's first item, so that the same turn has the same preview after a crash."""
    return f"{item.id}-{item.at:.3f}"


class Live:
    def __init__(self, runtime: Runtime, hold: Hold, origin: Origin, items: list[Item]) -> None:
        self._observer, self._hold = runtime.observer, hold
        self._waiting_since: float | None = items[-1].at
        key = preview_key(items[0])
        number = zlib.crc32(key.encode()) // 2 or 1
        self.turn = LiveTurn(origin, number, key, partial(_post, hold), lambda: hold.is_surely_held)
        self.preview = runtime.channels[origin.chat.channel].preview(self.turn)

    def emit(self, event: Progress) -> None:
        text = self.turn.text
        if isinstance(event, TextDelta):
            if self._waiting_since is not None:
                self._observer.first_text(self._hold.now() - self._waiting_since)
                self._waiting_since = None
            text.write(event.text)
        elif isinstance(event, TextRetracted):
            text.truncate(text.seek(max(text.tell() - event.length, 0)))
        self.preview.update(event)


async def _post(hold: Hold, part: Part) -> None:
    hold.staged.posts.append(post_of(part))
    await hold.commit()
