"""What a conversation keeps between claims."""

from dataclasses import dataclass, field
from functools import cached_property

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.runtime.channel import Approval
from proteus_bot.runtime.codec import Codec
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import Origin

_TURN: Codec[Turn] = Codec(Turn, sparse=True)


@dataclass(slots=True)
class Suspended:
    """A run at the gate. The run and its history are a record, to keep this state small."""

    run_id: str
    origin: Origin
    approvals: list[Approval]
    since: float
    withdrawn: list[str] = field(default_factory=list)
    was_decided: bool = False
    """One of its latest cards has had a decision, so the user is owed an answer."""


@dataclass(slots=True)
class Active:
    """The turn under way. Its items stay in the mailbox until it ends or is suspended."""

    run: RunState
    origin: Origin
    items: list[int]
    notices: list[str] = field(default_factory=list)


@dataclass(slots=True)
class State:
    active: Active | None = None
    suspended: list[Suspended] = field(default_factory=list)
    invoking: int | None = None
    """The item whose handler has been started."""
    deferred: dict[str, float] = field(default_factory=dict)
    """Users over their rate, and when to try them again."""
    was_stopped: bool = False
    scale: float = 1.0
    idle_until: float | None = None


_STATE: Codec[State] = Codec(State)
_BLANK = State()


class Conversation:
    """A held conversation, decoded."""

    def __init__(self, hold: Hold) -> None:
        self.hold = hold
        self.state = _STATE.decode(hold.lease.state) if hold.lease.state else State()

    @cached_property
    def turns(self) -> list[Turn]:
        return [_TURN.decode(turn) for turn in self.hold.lease.history]

    @property
    def has_history(self) -> bool:
        return bool(self.turns if "turns" in self.__dict__ else self.hold.lease.history)

    def stage(self) -> None:
        self.hold.staged.state = b"" if self.state == _BLANK else _STATE.encode(self.state)

    def append(self, turn: Turn) -> None:
        staged = self.hold.staged
        target = staged.append_history if staged.replace_history is None else staged.replace_history
        target.append(_TURN.encode(turn))
        if "turns" in self.__dict__:
            self.turns = [*self.turns, turn]
        else:
            self.hold.lease.history.append(target[-1])

    def replace(self, turns: list[Turn]) -> None:
        self.turns = turns
        self.hold.staged.replace_history = [_TURN.encode(turn) for turn in turns]
        self.hold.staged.append_history = []
