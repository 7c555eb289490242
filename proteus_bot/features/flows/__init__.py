"""Flows: the sessions that run them, and the commands that list and cancel them.

Every bot has the sessions, since a deploy may have removed a flow that someone is in. The other
modules are imported only when there is work for them, to keep start-up short.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from proteus_bot.agent import Context
from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.features.builtin import BuiltIn, Core, Service, own_command
from proteus_bot.features.feature import Feature
from proteus_bot.features.flows.parts import FlowParts
from proteus_bot.messaging import cards, flows
from proteus_bot.messaging.attached import AttachedSessions
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.sessions.records import nudge
from proteus_bot.store import Release, Signal, StoreUnavailable, Writes

if TYPE_CHECKING:
    from proteus_bot.features.flows.progress import FlowInProgress

_MOST_NAPPING = 64  # flows that a process keeps in memory through a short sleep
_CHECKS_AT_ONCE, _CHECK_PAUSE_SECONDS = 100, 1.0  # so that other flows do not wait behind them


class Flows(AttachedSessions, Service, Processor):
    """Carries on each flow. One ends when its chat is erased, and follows that to a new id."""

    def __init__(self, core: Core) -> None:
        super().__init__(core.store, flows.LANE)
        self.parts = FlowParts.of(core)
        self._running: dict[str, Callable[[], None]] = {}
        self._checking: asyncio.Task[None] | None = None
        core.store.on_signal(self._hear)

    def _hear(self, signal: Signal) -> None:
        if hurry := self._running.get(signal.topic):
            hurry()

    def lanes(self) -> Mapping[str, Lane]:
        return {flows.LANE: Lane(self)}

    async def open(self) -> None:
        """A flow that waits for a card is replayed, in case a deploy has made the card useless."""
        if after := await self._check_some(None):
            self._checking = asyncio.create_task(self._check_the_rest(after))

    def close(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _check_the_rest(self, after: str | None) -> None:
        while after:
            await asyncio.sleep(_CHECK_PAUSE_SECONDS)
            with suppress(StoreUnavailable):
                after = await self._check_some(after)

    async def _check_some(self, after: str | None) -> str | None:
        approvals, after = await cards.open_approvals(self.parts.store, after, _CHECKS_AT_ONCE)
        waiting = (one.session for one in approvals if one.session.startswith(f"{flows.LANE}:"))
        if nudges := [*map(nudge, waiting)]:
            await self.parts.store.write(Writes.of(*nudges))
        return after

    async def flows_in(self, chat: Chat) -> list[flows.Outline]:
        if not (sessions := await self.sessions_of(chat)):
            return []
        from proteus_bot.features.flows.held import outline_of

        stored = [await self.parts.store.peek(session) for session in sessions]
        return [outline_of(one.state, one.history) for one in stored if one.state]

    async def wind_down(self, chat: Chat) -> Writes | None:
        ids = [session.partition(":")[2] for session in await self.sessions_of(chat)]
        return Writes.of(*(flows.cancelling(flow, is_quiet=True) for flow in ids)) if ids else None

    async def process(self, session: HeldSession) -> Release:
        flow = self._open(session)
        self._running[session.id] = flow.hurry
        try:
            return await flow.go_on()
        finally:
            if self._running.get(session.id) == flow.hurry:
                del self._running[session.id]

    async def give_up(self, session: HeldSession, reason: str) -> None:
        await self._open(session).give_up()

    def _open(self, session: HeldSession) -> "FlowInProgress":
        from proteus_bot.features.flows.progress import FlowInProgress

        return FlowInProgress(self.parts, session, may_nap=len(self._running) < _MOST_NAPPING)


feature = BuiltIn("flows", Flows)
commands = Feature("flow commands")


@own_command(commands, "flows", lambda texts: texts.about_flows)
async def list_flows(ctx: Context, argument: str) -> str:
    parts = feature.service(ctx).parts
    listed = await flows.listed_for(parts.store, ctx.user, ctx.chat)
    words = flows.list_in_words(listed, parts.languages, ctx.user)
    return words or parts.languages.of(ctx.user).nothing_to_stop


@own_command(commands, "cancel", lambda texts: texts.about_cancel)
async def cancel_flow(ctx: Context, argument: str) -> str:
    """The one that is named, or the only one. It then says itself that it has ended."""
    parts = feature.service(ctx).parts
    listed = await flows.listed_for(parts.store, ctx.user, ctx.chat)
    match [flow for flow in listed if argument in ("", flow[-flows.SHOWN_ID :])]:
        case [flow]:
            await parts.store.write(flows.cancelling(flow))
            title = parts.languages.pick(listed[flow].title, ctx.user.language)
            is_caller = ctx.chat.channel != TELEGRAM  # who is owed an outcome now
            return (
                parts.languages.of(ctx.user).flow_cancelled.format(title=title) if is_caller else ""
            )
    return await list_flows(ctx, "")
