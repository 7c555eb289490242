"""Broadcasts: one message to many chats.

Every bot has this feature, since any replica may have to carry on what another began. The other
modules are imported only when there is work for them, to keep start-up short.
"""

from collections.abc import Mapping

from proteus_bot.chat import Chat
from proteus_bot.features.builtin import BuiltIn, Core, Service
from proteus_bot.messaging.copies import LANE
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.store import Release, Writes


class Broadcasts(Service, Processor):
    """Runs each broadcast's session, and takes an erased chat off the lists."""

    def __init__(self, core: Core) -> None:
        self._store, self._channels, self._outbox = core.store, core.channels, core.outbox

    def lanes(self) -> Mapping[str, Lane]:
        return {LANE: Lane(self)}

    async def process(self, session: HeldSession) -> Release:
        from proteus_bot.features.broadcasts.sending import advance

        return await advance(self._store, self._channels, self._outbox, session)

    async def give_up(self, session: HeldSession, reason: str) -> None:
        from proteus_bot.features.broadcasts.sending import abort

        await abort(self._store, session, reason)

    async def erase(self, chat: Chat, asked_at: float) -> Writes:
        from proteus_bot.features.broadcasts import drafts, lists

        # Drafts first: one that is gone by then has all its pages stored.
        noted = await drafts.note_erasure(self._store, chat, asked_at)
        return Writes.of(noted, await lists.strike_off(self._store, [chat], asked_at))


feature = BuiltIn("broadcasts", Broadcasts)
