"""Reads a conversation as it is stored. It takes no lease, so it can be read in mid-turn."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.chat import Chat
from proteus_bot.conversation.announcements import is_note
from proteus_bot.conversation.parking import load_parked
from proteus_bot.conversation.state import ConversationState, state_from, turn_from
from proteus_bot.llm import Message
from proteus_bot.messaging.chat_data import ChatData
from proteus_bot.messaging.entries import ENTRY, AddTurns, Entry, Incoming, session_of
from proteus_bot.runs.waiting import Waiting
from proteus_bot.store import SessionStore

Status = Literal["done", "running", "awaits_approval", "awaits_flow", "awaits_retry", "unread"]

_READS = 3


@dataclass(frozen=True, slots=True)
class SeenTurn:
    """A turn as far as it has come. An `unread` one is a message that no turn has stored yet."""

    messages: list[Message]
    status: Status


async def read_turns(store: SessionStore, chat: Chat) -> list[SeenTurn]:
    """The history, then what waits, runs or is in the mailbox. Raises `ValueError` if damaged."""
    for _ in range(_READS):  # a parked run is a record, and may end between the two reads
        contents = await store.peek(session_of(chat))
        state = state_from(contents.state)
        parked = await _parked_turns(ChatData(store, chat), state)
        if None not in parked:
            break
    turns = [SeenTurn(_spoken(turn_from(turn)), "done") for turn in contents.history]
    turns += [turn for some in parked for turn in some or ()]
    read: list[int] = []
    if state.active and state.active.run.messages:
        turns.append(SeenTurn(_so_far(state.active.run), "running"))
        read = state.active.items
    for entry in entries_in(item.body for item in contents.items if item.id not in read):
        if isinstance(entry, AddTurns):
            turns += [SeenTurn(_spoken(turn), "done") for turn in entry.turns]
        elif isinstance(entry, Incoming) and entry.is_addressed:
            turns.append(_unread(entry))
    return turns


def entries_in(bodies: Iterable[bytes]) -> Iterator[Entry]:
    """Without nudges, and without what its conversation will set aside as unreadable."""
    for body in bodies:
        with suppress(ValueError):
            yield ENTRY.decode(body)


async def _parked_turns(data: ChatData, state: ConversationState) -> list[list[SeenTurn] | None]:
    """For each parked turn what there is to see, or None if its run is gone."""
    found: list[list[SeenTurn] | None] = []
    for parked in state.parked:
        if state.active and state.active.run.id == parked.run_id:
            continue
        if (saved := await load_parked(data, parked)) is None:
            found.append(None)
        elif saved.run.messages:
            found.append([SeenTurn(_so_far(saved.run), _status_of(parked.waiting))])
        else:
            asked = entries_in(map(str.encode, saved.asked))
            found.append([_unread(entry) for entry in asked if isinstance(entry, Incoming)])
    return found


def _status_of(waiting: Waiting) -> Status:
    if waiting.approvals:
        return "awaits_approval"
    return "awaits_flow" if waiting.flows and not waiting.recoveries else "awaits_retry"


def _so_far(run: RunState) -> list[Message]:
    """With the results that are in already, and with its specialists' calls."""
    messages = list(run.messages)
    if results := [call.as_result() for call in run.calls if call.stage == "done"]:
        messages.append(Message.tool(*results))
    for step in run.steps.values():
        messages += [m for m in _so_far(step) if m.tool_calls or m.results]
    return messages


def _spoken(turn: Turn) -> list[Message]:
    """Without an answer that only keeps the roles alternating, as to a note. Nobody said it."""
    return turn[:1] if is_note(turn) or turn[0].tag == "summary" or turn[-1].tag else turn


def _unread(message: Incoming) -> SeenTurn:
    lines = [*(f"[File {file.name}]" for file in message.attachments), message.text]
    return SeenTurn([Message.user("\n".join(filter(None, lines)))], "unread")
