"""What the rest of the bot sends to a flow's session, and the record that says that it is on."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from proteus_bot.chat import NOWHERE, Chat, User
from proteus_bot.languages import Languages, Localized
from proteus_bot.messaging.attached import AttachedSessions, SessionRecord
from proteus_bot.messaging.entries import Incoming, Invocation, Moved, Origin, Wake, post_to
from proteus_bot.sessions.codec import Codec
from proteus_bot.sessions.records import DAY, Records, name_for
from proteus_bot.store import Post, Put, SessionStore, Signal, Writes
from proteus_bot.tracing.tracer import Traceparent

LANE = "flow"
BUTTON = "?"
"""The name of a flow's buttons. No author's can have it."""
CANCEL, DONE = -1, -2
"""In place of a choice's number."""
MAX_FLOWS = 20
SHOWN_ID = 6
ENDED = b"-"
"""A flow's record for a day after its end. With no record at all, its chat was erased."""
_SCOPE = "flows"


@dataclass(frozen=True, slots=True)
class Start:
    """All that a flow begins with. `name` is a handler's, or else a tool's."""

    name: str
    title: Localized
    origin: Origin
    argument: Any
    causes: list[Annotated[Incoming | Invocation, Field(discriminator="kind")]] = field(
        default_factory=list
    )
    parent: str = ""
    """For a tool: the session of the run that waits for it."""
    traceparent: Traceparent = ""
    kind: Literal["start"] = "start"


@dataclass(frozen=True, slots=True)
class Typed:
    """An answer to the question of that number: a message, or the parts of an album or a paste."""

    question: int
    messages: list[Incoming]
    is_with_staff: bool = False
    """Staff have the chat, so it may be meant for them. Its question stays open behind it."""
    kind: Literal["typed"] = "typed"

    def sent_back(self) -> list[Post]:
        """To their conversation, which then offers them to no question."""
        return [post_to(one.origin.chat, replace(one, answers="")) for one in self.messages]


@dataclass(frozen=True, slots=True)
class Chosen:
    """A press by anyone, not yet checked."""

    question: int
    choice: int
    origin: Origin
    press: str
    kind: Literal["chosen"] = "chosen"


@dataclass(frozen=True, slots=True)
class AskAgain:
    """Another flow's question has stood in front of this one, and is over. Or a hand-off has."""

    question: int
    was_paused: bool = False
    """By a hand-off, so its time begins anew."""
    kind: Literal["again"] = "again"


@dataclass(frozen=True, slots=True)
class Closed:
    """All the answers that were sent before a press of Done have been passed on."""

    question: int
    kind: Literal["closed"] = "closed"


@dataclass(frozen=True, slots=True)
class Cancel:
    is_quiet: bool = False
    kind: Literal["cancel"] = "cancel"


Mail = Start | Typed | Chosen | AskAgain | Closed | Cancel | Wake | Moved
MAIL: Codec[Mail] = Codec(Annotated[Mail, Field(discriminator="kind")])


@dataclass(frozen=True, slots=True)
class Listed:
    """A flow's record. It does not change, so any commit can make sure that it is still there."""

    title: Localized
    since: float


LISTED: Codec[Listed] = Codec(Listed)


@dataclass(frozen=True, slots=True)
class Outline:
    """Of a flow that is under way, for staff who take its chat over."""

    title: Localized
    answers: list[tuple[str, str]]
    """Those that its conversation's history lacks, each behind its question."""
    gated: list[str]
    """The tools whose cards it waits for."""


def new_id(user: User) -> str:
    """It begins with its starter's mark, so that theirs lie together in a chat's list."""
    return _mark_of(user) + secrets.token_hex(6)


def session_for(flow: str) -> str:
    return f"{LANE}:{flow}"


def record_of(store: SessionStore, flow: str) -> SessionRecord:
    return SessionRecord(store, session_for(flow), _SCOPE, flow)


def post(flow: str, mail: Mail) -> Post:
    return Post(session_for(flow), MAIL.encode(mail), is_urgent=True)


def starting(store: SessionStore, flow: str, start: Start, now: float) -> Writes:
    chat = None if start.origin.chat == NOWHERE else start.origin.chat
    listed = record_of(store, flow).keep(chat, LISTED.encode(Listed(start.title, now)))
    return Writes.of(listed, post(flow, start))


def cancelling(flow: str, *, is_quiet: bool = False) -> Writes:
    """A running flow reads no mail. The mark stops its next step, and the signal this one."""
    mark = Put(_SCOPE, f"{flow}/cancelled", b"1", DAY)
    return Writes.of(mark, post(flow, Cancel(is_quiet)), Signal(session_for(flow), b""))


def unless_over(flow: str, record: bytes | None) -> Writes:
    """Makes a commit conflict if the flow has been cancelled or erased."""
    return Writes.of(
        Put(_SCOPE, flow, record, expect=record),
        Put(_SCOPE, f"{flow}/cancelled", None, expect=None),
    )


def uncancelled(flow: str) -> Put:
    return Put(_SCOPE, f"{flow}/cancelled", None)


async def ids_of(store: SessionStore, user: User, chat: Chat) -> list[str]:
    sessions = await AttachedSessions(store, LANE).sessions_of(chat, _mark_of(user))
    return [session.partition(":")[2] for session in sessions]


async def listed_for(store: SessionStore, user: User, chat: Chat) -> dict[str, Listed]:
    """The oldest first."""
    records = Records(store, _SCOPE).each_of(await ids_of(store, user, chat))
    found = [(flow, LISTED.decode(value)) async for flow, value in records if value != ENDED]
    return dict(sorted(found, key=lambda one: one[1].since))


def list_in_words(listed: dict[str, Listed], languages: Languages, reader: User) -> str:
    """With how to cancel one. Empty if there is none."""
    lines = [
        f"{flow[-SHOWN_ID:]}: {languages.pick(one.title, reader.language)}"
        for flow, one in listed.items()
    ]
    return "\n".join([languages.of(reader).flows, *lines]) if lines else ""


def button_data(flow: str, question: int, choice: int) -> str:
    return f"{flow}:{question}:{choice}"


def press_post(data: str, origin: Origin, press: str, dedupe: str) -> Post:
    """`data` is signed, so it is ours."""
    flow, question, choice = data.split(":")
    chosen = MAIL.encode(Chosen(int(question), int(choice), origin, press))
    return Post(session_for(flow), chosen, dedupe, str(origin.user.id), cap=5, is_urgent=True)


def question_key(flow: str, question: int, showing: int = 0) -> str:
    """Of its message, in the outbox."""
    return f"{flow}-{question}-{showing}"


def _mark_of(user: User) -> str:
    return name_for(user.id)[:16]
