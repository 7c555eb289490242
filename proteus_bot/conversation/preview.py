"""Feeds a turn's progress to its channel's preview."""

import zlib

from proteus_bot.agent import TextDelta, TextRetracted
from proteus_bot.agent.events import Progress
from proteus_bot.messaging.channel import Channel, LiveTurn
from proteus_bot.messaging.entries import Origin
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import post_of, sender_in
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import Item


def preview_key(item: Item) -> str:
    """From the turn's first item, so that the same turn has the same preview after a crash."""
    return f"{item.id}-{item.at:.3f}"


class PreviewFeed:
    """A turn's preview, and the text so far that it shows."""

    def __init__(
        self,
        channel: Channel,
        observer: Observer,
        session: HeldSession,
        origin: Origin,
        items: list[Item],
    ) -> None:
        self._observer, self._session = observer, session
        self._waiting_since: float | None = items[-1].at
        key = preview_key(items[0])
        sender = sender_in(origin.chat, origin.user)
        self.turn = LiveTurn(
            origin,
            number=zlib.crc32(key.encode()) // 2 or 1,
            key=key,
            post=lambda part: session.write(post_of(part, sender=sender)),
            is_held=lambda: session.is_surely_held,
        )
        self.text_interval = channel.text_interval
        self.preview = channel.preview(self.turn)

    def emit(self, event: Progress) -> None:
        text = self.turn.text
        if isinstance(event, TextDelta):
            if self._waiting_since is not None:
                self._observer.first_text(self._session.now() - self._waiting_since)
                self._waiting_since = None
            text.write(event.text)
        elif isinstance(event, TextRetracted):
            text.truncate(text.seek(max(text.tell() - event.length, 0)))
        self.preview.update(event)
