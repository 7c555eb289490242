"""A broadcast's session: hands copies to the chats' outboxes, and counts what they report.

Only a window of copies is out at a time, and it is filled again when half have been reported. If
none is reported for a while, those chats are slow, and a new window is opened without them.
One commit holds the copies, the shorter list and the counts, so a crash repeats and loses nothing.
"""

import asyncio
from dataclasses import dataclass

from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.conversation.announcements import unprompted
from proteus_bot.features.broadcasts import lists, records
from proteus_bot.features.broadcasts.drafts import Draft
from proteus_bot.features.broadcasts.records import CONTENT, STORING_SECONDS, Content, Tally
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.copies import REPORT, Copy
from proteus_bot.messaging.entries import ENTRY
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.pacing import longest_wait
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Conflict, Release, SessionStore

MAX_OUT = 1000
"""Copies in outboxes, those of slow chats included."""
_WINDOW_SECONDS = 2.0  # of sending at the full rate
_LEAST_WINDOW, _LARGEST_WINDOW, _UNPACED_WINDOW = 10, 500, 60
_QUIET_SECONDS = 2.0
_GATHER_SECONDS = 0.2
_LONGEST_SILENCE = 30 * DAY
_OCCASION = "You sent this to many chats at once."


@dataclass(slots=True)
class _Window:
    """The session's state."""

    number: int = 0
    size: int = 0
    """Its copies that have not been reported."""
    slow: int = 0
    """Those of earlier windows."""
    changed_at: float = 0.0

    @property
    def out(self) -> int:
        return self.size + self.slow


_WINDOW: Codec[_Window] = Codec(_Window)


async def advance(
    store: SessionStore, channels: Channels, outbox: Outbox, session: HeldSession
) -> Release:
    broadcast = _broadcast_of(session)
    tally, content = await records.read(store, broadcast)
    session.consume(session.items)
    if tally is None and not records.is_older(broadcast, session.now() - STORING_SECONDS):
        return Release(session.now() + STORING_SECONDS)
    if tally is None or tally.id != broadcast:  # its call was cut off, or another won the key
        return await _clear_up(store, session)
    window = _WINDOW.decode(session.state) if session.state else _Window()
    try:
        return await _Step(store, channels, outbox, session, tally, window).take(content)
    except Conflict:  # a chat on the page was erased just now
        return Release(session.now())


async def abort(store: SessionStore, session: HeldSession, reason: str) -> None:
    """Ends a broadcast whose session keeps failing."""
    tally, _ = await records.read(store, broadcast := _broadcast_of(session))
    session.consume(session.items)
    if tally and tally.id == broadcast:
        tally.is_done, tally.error = True, reason
        session.stage(tally.put())
    while (await _clear_up(store, session)).wake_at:
        await session.commit()


def _broadcast_of(session: HeldSession) -> str:
    return session.id.partition(":")[2]


async def _clear_up(store: SessionStore, session: HeldSession) -> Release:
    """Deletes all but the tally. A long list takes several calls."""
    deletions = await lists.deletions(store, broadcast := _broadcast_of(session))
    session.stage(records.closing(broadcast), Draft(store, broadcast).dropping(), *deletions)
    session.stage_state(b"")
    return Release(session.now() if deletions else None)


@dataclass(slots=True)
class _Step:
    """One claim of a broadcast that has been stored whole."""

    store: SessionStore
    channels: Channels
    outbox: Outbox
    session: HeldSession
    tally: Tally
    window: _Window

    async def take(self, stored: bytes | None) -> Release:
        session, tally, window = self.session, self.tally, self.window
        moved = self._count_reports()
        if not tally.is_done:
            if stored:
                tally.is_done = await self._go_on(CONTENT.decode(stored), moved)
            else:
                tally.is_done = self._wind_down()
        session.stage(tally.put())  # also after the end, for a send that was under way at a cancel
        if tally.is_done:
            release = await _clear_up(self.store, session)
            await session.commit()
            return release
        session.stage_state(_WINDOW.encode(window))
        await session.commit()
        if stored and self._gap() and not self._room():
            await asyncio.sleep(_GATHER_SECONDS)  # or each report would cost a claim of its own
        return Release(session.now() + self._pause())

    def _count_reports(self) -> list[Chat]:
        """Gives the new ids of the chats that have moved."""
        tally, window, moved = self.tally, self.window, []
        for report in (REPORT.decode(item.body) for item in self.session.items if item.body):
            if report.window == window.number:
                window.size -= 1
            else:
                window.slow -= 1
            window.changed_at = self.session.now()
            tally.error = report.error or tally.error
            if report.moved_to:
                moved.append(report.moved_to)
            else:
                setattr(tally, report.outcome, getattr(tally, report.outcome) + 1)
        return moved

    def _wind_down(self) -> bool:
        """After a cancel: whether the sends that were under way have had their time."""
        if not self.tally.is_cancelled:
            self.tally.is_cancelled, self.window.changed_at = True, self.session.now()
        return not self.window.out or self._silence() >= _QUIET_SECONDS

    async def _go_on(self, content: Content, moved: list[Chat]) -> bool:
        """Hands out what there is room for, and says whether the broadcast is over."""
        window = self.window
        if window.out and self._silence() >= _LONGEST_SILENCE:
            self.tally.error = "No chat could be reached for 30 days."
            return True
        if window.size and await self._has_stalled():
            window.number, window.size, window.slow = window.number + 1, 0, window.out
        chats: list[Chat | None] = [*moved]
        if self._on_list() > len(moved) and (room := self._room()):
            taken, shorter = await lists.take(self.store, self.tally.id, room)
            if not taken:
                raise LookupError("The rest of the broadcast's list is not in the store.")
            chats += taken
            self.session.stage(shorter)
        await self._hand_out(content, chats)
        return not (window.out or self._on_list())

    async def _hand_out(self, content: Content, chats: list[Chat | None]) -> None:
        if not chats:
            return
        session, window, reply = self.session, self.window, content.reply()
        entry = ENTRY.encode(unprompted(content.text, _OCCASION)) if content.in_history else b""
        copy, groups = Copy(self.tally.id, window.number, entry.decode()), set()
        for chat in chats:
            # A list may have a group under its old id and its new one.
            dedupe = self._dedupe(chat) if chat and chat.is_group else None
            if not chat or (
                dedupe and (chat in groups or await self.store.is_spent(f"{dedupe}:0"))
            ):
                self.tally.skipped += 1
                continue
            groups.add(chat)
            session.stage(*self.outbox.posts(chat, reply, dedupe, "bulk", copy=copy))
            window.size += 1
            await asyncio.sleep(0)  # rendering them all at once would hold up answers
        window.changed_at = session.now()

    def _dedupe(self, group: Chat) -> str:
        return "copy:" + records.checksum(f"{self.tally.id}/{group.key}/{group.topic}")

    def _on_list(self) -> int:
        tally = self.tally
        counted = tally.sent + tally.blocked + tally.failed + tally.skipped
        return tally.total - counted - self.window.out

    def _gap(self) -> float:
        """Seconds between two sends, or 0 if they are not paced."""
        pace = self.channels[TELEGRAM].pace(Chat(1)) if TELEGRAM in self.channels else None
        return pace.overall if pace else 0

    def _room(self) -> int:
        gap, window = self._gap(), self.window
        full = round(_WINDOW_SECONDS / gap) if gap else _UNPACED_WINDOW
        full = min(max(full, _LEAST_WINDOW), _LARGEST_WINDOW)
        room = min(full - window.size, MAX_OUT - window.out, self._on_list())
        return max(room, 0) if window.size <= full // 2 else 0

    def _silence(self) -> float:
        return self.session.now() - self.window.changed_at

    async def _has_stalled(self) -> bool:
        """Waiting behind other broadcasts, or behind higher ranks, is not being slow."""
        if (overdue := self._silence() - _QUIET_SECONDS) < 0:
            return False
        return overdue >= await longest_wait(self.store, TELEGRAM, "bulk")

    def _pause(self) -> float:
        """Until the next look, unless a report comes first."""
        if self.tally.is_cancelled:
            return _QUIET_SECONDS - self._silence()
        if self._room():
            return 0
        return _QUIET_SECONDS if self.window.size else _LONGEST_SILENCE
