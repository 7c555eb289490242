"""A conversation's runs that wait at the gate. They are data: no lease, no coroutine."""

from proteus_bot.agent import SavedRun, User
from proteus_bot.agent.history import Turn, flatten
from proteus_bot.agent.state import RunState
from proteus_bot.runtime.approvals import withdrawal_post
from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.conversation.state import Conversation, Suspended
from proteus_bot.runtime.inbox import Origin
from proteus_bot.runtime.records import chat_scope
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Put


class Suspensions:
    def __init__(self, runtime: Runtime, conversation: Conversation) -> None:
        self._store, self._hold = runtime.store, conversation.hold
        self._all = conversation.state.suspended

    def of_run(self, run_id: str) -> Suspended | None:
        return next((one for one in self._all if one.run_id == run_id), None)

    def of_approval(self, approval_id: str) -> tuple[Suspended, Approval] | None:
        found = ((one, a) for one in self._all for a in one.approvals if a.id == approval_id)
        return next(found, None)

    def open_for(self, user: User | None) -> list[Approval]:
        """One asker's open approvals, or everyone's."""
        runs = (one for one in self._all if user is None or one.origin.user.id == user.id)
        return [approval for one in runs for approval in one.approvals]

    async def load(self, suspended: Suspended) -> SavedRun | None:
        """None once `/forget` in another topic has erased it."""
        [value] = await self._store.get(chat_scope(suspended.origin.chat), _key(suspended))
        return SavedRun.from_json(value) if value else None

    def suspend(
        self, origin: Origin, run: RunState, history: list[Turn], needed: list[Approval]
    ) -> list[Approval]:
        """Returns all that the run now waits for."""
        suspended = self.of_run(run.id)
        if suspended is None:
            self._all.append(suspended := Suspended(run.id, origin, [], 0.0))
        if needed:
            suspended.approvals += needed
            suspended.since, suspended.was_decided = self._hold.now(), False
        self.save(suspended, SavedRun(flatten(history), run))
        return suspended.approvals

    def save(self, suspended: Suspended, saved: SavedRun | None) -> None:
        value = saved.to_json().encode() if saved else None
        self._hold.staged.puts.append(
            Put(chat_scope(suspended.origin.chat), _key(suspended), value)
        )

    def withdraw(self, approvals: list[Approval]) -> None:
        for suspended in self._all:
            for approval in suspended.approvals:
                if approval in approvals and approval.id not in suspended.withdrawn:
                    suspended.withdrawn.append(approval.id)
                    self._hold.staged.posts.append(withdrawal_post(approval))

    def end(self, run_id: str) -> None:
        if suspended := self.of_run(run_id):
            self.withdraw(suspended.approvals)
            self.save(suspended, None)
            self._all.remove(suspended)


def _key(suspended: Suspended) -> str:
    return f"run/{suspended.run_id}"
