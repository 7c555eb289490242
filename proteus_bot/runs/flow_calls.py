"""A run's calls of tools that are flows. Each begins in the commit that parks the run."""

from proteus_bot.agent import Context
from proteus_bot.agent.runnable import Runnable
from proteus_bot.agent.state import CallState
from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.messaging import flows
from proteus_bot.messaging.entries import Origin
from proteus_bot.runs.contexts import Link
from proteus_bot.runs.waiting import ForFlow, Waiting
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore

_TOO_MANY = "too much is under way for this user. They can see and cancel it with /flows"


class FlowCalls:
    """One execution's."""

    def __init__(self, store: SessionStore, session: HeldSession, agent: Runnable) -> None:
        self._store, self._session, self._agent = store, session, agent
        self.caller: Origin | None = None
        """One who waits for an answer, and is handed to the first flow that begins."""
        self._due: dict[str, CallState] = {}

    def must_queue(self, call: CallState, chat: Chat, waiting: Waiting) -> bool:
        """A caller sees one outcome, so their flows run one after another."""
        return call.stage == "due" and chat.channel != TELEGRAM and bool(self._due or waiting.flows)

    async def wait_for(self, call: CallState, context: Context) -> ForFlow | None:
        """None if it has had to end the call instead."""
        if call.stage == "flowing":  # its wait was abandoned, as at a move to a new id
            call.abandon("")
            return None
        under_way = await flows.ids_of(self._store, context.user, context.chat)
        if len(under_way) + len(self._due) >= flows.MAX_FLOWS:
            call.abandon(_TOO_MANY)
            return None
        self._due[flow := flows.new_id(context.user)] = call
        return ForFlow(flow, call.id, call.call.name)

    def begin(self, wait: ForFlow, context: Context, traceparent: str) -> None:
        call, session = self._due.pop(wait.id), self._session
        call.stage = "flowing"
        title = next((tool.title for tool in self._agent.tools if tool.name == wait.tool), "")
        origin, self.caller = self.caller or Origin(context.user, context.chat), None
        causes = list(context.link.causes()) if isinstance(context.link, Link) else []
        start = flows.Start(
            wait.tool, title or wait.tool, origin, call.arguments, causes, session.id, traceparent
        )
        session.stage(flows.starting(self._store, wait.id, start, session.now()))
