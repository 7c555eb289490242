"""Turns that nobody asked for: what the bot says unprompted, and the program's notes to it."""

from dataclasses import dataclass
from itertools import takewhile

from proteus_bot.agent.history import Turn
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.state import Conversation
from proteus_bot.llm import Message
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import AddTurns, post_to
from proteus_bot.messaging.headers import escape_headers, when
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.take_overs import TakeOvers, Withheld, divert
from proteus_bot.messaging.topics import Topics
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore

_UNPROMPTED = "[Nobody wrote, and you spoke on your own. {occasion}]"
_NOTE = "[Note from the program that runs you, {when}. The user did not write it or see it.]"
_NOTE_CHARS = 4000
_UNANSWERED_KEPT = {"unprompted": 20, "note": 50}


@dataclass(frozen=True)
class Announcer:
    """Lets another session speak in a conversation."""

    store: SessionStore
    outbox: Outbox
    take_overs: TakeOvers

    async def withholds(self, session: HeldSession, chat: Chat, text: str, occasion: str) -> bool:
        """Before the model's own words: whether they must wait, as the chat is taken over.

        If not, the session's next commit conflicts should a take-over come first.
        """
        if await self.take_overs.of(chat):
            session.stage(divert(chat, Withheld(chat, text, occasion)))
            return True
        if self.take_overs.can_be(chat):
            session.stage(self.take_overs.change(chat, None, None))
        return False

    def announce(
        self, session: HeldSession, chat: Chat, reply: Reply, occasion: str, asker: User
    ) -> None:
        """Stages a message, and its place in the history, for a reply to build on."""
        entry = unprompted(reply.text, occasion)
        session.stage(post_to(chat, entry), Topics(self.store, chat).listing())
        self.outbox.say(session, chat, reply, "notice", asker)


def note_turn(text: str, now: float) -> Turn:
    """The answer ends the note, so what a user writes next cannot pass for more of it."""
    if not isinstance(text, str):
        raise TypeError(f"A note is text, and not a {type(text).__name__}.")
    if not 0 < len(text := text.strip()) <= _NOTE_CHARS:
        raise ValueError(f"A note has 1 to {_NOTE_CHARS:,} characters, not {len(text):,}.")
    words = escape_headers(text.encode(errors="replace").decode())
    note = Message("user", f"{_NOTE.format(when=when(now))}\n{words}", tag="note")
    return [note, Message.assistant("Noted.")]


def unprompted(text: str, occasion: str) -> AddTurns:
    cause = Message("user", _UNPROMPTED.format(occasion=occasion), tag="unprompted")
    return AddTurns([[cause, Message.assistant(text)]])


def add_turns(conversation: Conversation, entry: AddTurns) -> None:
    if entry.come_first:
        conversation.replace([*entry.turns, *conversation.turns])
        return
    turns = [*conversation.turns, *entry.turns]
    if surplus := _surplus(turns):
        conversation.replace([turn for at, turn in enumerate(turns) if at not in surplus])
    else:
        for turn in entry.turns:
            conversation.append(turn)


def _surplus(turns: list[Turn]) -> set[int]:
    """Only an answered message makes room in the history, and a daily reminder may never get one.

    Each kind has its own allowance, so that reminders do not push out a note.
    """
    unanswered = list(takewhile(lambda at: is_unprompted(turns[at]), reversed(range(len(turns)))))
    return {
        position
        for tag, kept in _UNANSWERED_KEPT.items()
        for position in [at for at in unanswered if turns[at][0].tag == tag][kept:]
    }


def is_unprompted(turn: Turn) -> bool:
    return turn[0].tag in _UNANSWERED_KEPT


def is_note(turn: Turn) -> bool:
    return turn[0].tag == "note"
