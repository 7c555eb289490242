"""Where a conversation keeps the run of a parked turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import with_config

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.conversation import format1
from proteus_bot.conversation.state import Conversation, ParkedTurn
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import ENTRY, Incoming
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import SessionStore


@with_config(ser_json_bytes="base64", val_json_bytes="base64")
@dataclass(frozen=True, slots=True)
class ParkedRun:
    """A run with the history that it began on, since later turns may change the conversation's."""

    turns: list[Turn]
    run: RunState
    asked: list[str] = field(default_factory=list)
    """The items that began it, to be set aside if it fails for good."""
    heard: dict[str, str] = field(default_factory=dict)
    """By file, the transcripts that were paid for before the transcriber failed."""


_CODEC: Codec[ParkedRun] = Codec(ParkedRun, upgrade=format1.parked_run)


class Parking:
    """One held conversation's parked runs, which are records among its chat's data."""

    def __init__(self, store: SessionStore, conversation: Conversation) -> None:
        self._conversation, self._data = conversation, ChatData(store, conversation.chat)

    async def load(self, parked: ParkedTurn) -> ParkedRun | None:
        return await load_parked(self._data, parked)

    def save(self, parked: ParkedTurn, run: ParkedRun) -> None:
        if parked not in self._conversation.state.parked:
            self._conversation.state.parked.append(parked)
        self._conversation.session.stage(self._data.put(_key(parked), _CODEC.encode(run)))

    def remove(self, parked: ParkedTurn) -> None:
        if parked in self._conversation.state.parked:
            self._conversation.state.parked.remove(parked)
            parked.waiting.abandon(self._conversation.session)
            self._conversation.session.stage(self._data.put(_key(parked), None))


async def load_parked(data: ChatData, parked: ParkedTurn) -> ParkedRun | None:
    value = await data.get(_key(parked))
    return _CODEC.decode(value) if value else None


def messages_in(asked: Sequence[str]) -> list[Incoming]:
    entries = (ENTRY.decode(body.encode()) for body in asked)
    return [entry for entry in entries if isinstance(entry, Incoming)]


def _key(parked: ParkedTurn) -> str:
    return f"run/{parked.run_id}"
