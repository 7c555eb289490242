"""What the person and the model are told of a flow's end. No I/O."""

from dataclasses import dataclass
from typing import Literal

from proteus_bot.agent.state import Outcome
from proteus_bot.documents.excerpts import quoted
from proteus_bot.features.flows.journal import Entry, answers_in
from proteus_bot.llm import Message
from proteus_bot.messaging.entries import AddTurns
from proteus_bot.messaging.flows import Start
from proteus_bot.texts import Texts

How = Literal["done", "refused", "failed", "changed", "expired", "cancelled", "lost_access"]

_MOST_NAMES = _MOST_LINES = 30
_MOST_SENDS = 5
_LONGEST_CHANGE = 1000
_FOR_THE_MODEL: dict[How, str] = {
    "done": "It has finished.",
    "refused": "It has stopped.",
    "failed": "It failed before its end. The user has been told.",
    "changed": "It cannot go on, as the bot was updated meanwhile. The user has been told.",
    "expired": "Its time ran out. The user has been told.",
    "cancelled": "It was cancelled.",
    "lost_access": "It was stopped, as the user may no longer use this bot.",
}


@dataclass(frozen=True, slots=True)
class End:
    """`text` is the function's result, or the words of its `ToolError`."""

    how: How
    text: str = ""
    is_quiet: bool = False


def for_the_person(end: End, title: str, entries: list[Entry], texts: Texts) -> str:
    if end.how == "done":
        return end.text
    how = "failed" if end.how == "refused" else end.how
    return "\n".join([getattr(texts, f"flow_{how}").format(title=title), *_account(entries, texts)])


def as_result(end: End, entries: list[Entry]) -> dict[str, Outcome | str]:
    """Of a flow that is a tool."""
    if end.how == "done":
        return {"outcome": "ok", "text": "\n".join([*_edits(entries), end.text])}
    lines = [*_edits(entries), end.text or _FOR_THE_MODEL[end.how], *_account(entries, Texts())]
    return {
        "outcome": "unknown" if _steps(entries, "unknown") else "error",
        "text": "\n".join(lines),
    }


def as_turn(
    end: End | None, start: Start, entries: list[Entry], told: int | None, said: str
) -> AddTurns | None:
    """For the history: what has happened past the first `told` entries, if anything has.

    A tool's answers and sends are left out, since its result is all that its author gives.
    """
    if not (end or told is None or _has_news(entries[:told], entries[told:], start)):
        return None
    news = [line for entry in entries[told:] if (line := _line_for(entry, start))]
    kind, _, name = start.name.partition(":")
    what = f"/{name}" if kind == "command" else f"the button {name}"
    heading = (
        f"[News of your call of {start.name} for user {start.origin.user.id}.]"
        if start.parent
        else f"[User {start.origin.user.id} used {what} with {quoted(start.argument[:300])}. "
        "It ran without you.]"
    )
    status = _FOR_THE_MODEL[end.how] if end else "It is still under way, and waits."
    ended = entries if end else [entry for entry in entries if entry.ending]
    lines = [heading, *news[-_MOST_LINES:], f"[{' '.join([status, *_account(ended, Texts())])}]"]
    text, answers = "\n".join(lines), [] if start.parent else answers_in(entries[told:])
    found = ((asked, text.find(quoted(answer)), len(quoted(answer))) for asked, answer in answers)
    sources = tuple((asked, at, at + length) for asked, at, length in found if at >= 0)
    cause = Message("user", text, tag="unprompted", sources=sources)
    reply = Message.assistant(said) if said else Message("assistant", "Noted.", tag="note")
    return AddTurns([[cause, reply]], is_next=True)


def _has_news(known: list[Entry], fresh: list[Entry], start: Start) -> bool:
    """A loop that polls or reports must not push the conversation out of the prompt."""
    is_chatty = sum(entry.kind == "send" for entry in known) >= _MOST_SENDS
    said = (e for e in fresh if e.kind != "step" and not (is_chatty and e.kind == "send"))
    return bool(_outcomes(fresh) - _outcomes(known)) or any(_line_for(e, start) for e in said)


def _outcomes(entries: list[Entry]) -> set[tuple[str, str, str]]:
    steps = (entry for entry in entries if entry.kind == "step")
    return {(s.name, s.ending.outcome, s.ending.changes) for s in steps if s.ending}


def _line_for(entry: Entry, start: Start) -> str:
    if entry.kind == "step":
        has_failed = entry.ending and entry.ending.outcome == "error"
        failure = [f"[The step {entry.name} failed or was refused.]"] if has_failed else []
        return "\n".join(_edits([entry]) + failure)
    if start.parent:
        return ""
    if entry.kind == "send" and entry.name:
        return f"[It sent {quoted(entry.name)}]"
    if entry.ending and entry.ending.shown:
        return f"[Asked {quoted(entry.name)}, they answered {quoted(entry.ending.shown)}]"
    return ""


def _edits(entries: list[Entry]) -> list[str]:
    """The function's own words may name the values that it asked for, and not those that ran."""
    return [
        f"[An approver changed {entry.ending.changes[:_LONGEST_CHANGE]} in the step {entry.name}.]"
        for entry in entries
        if entry.ending and entry.ending.changes
    ][-_MOST_NAMES:]


def _account(entries: list[Entry], texts: Texts) -> list[str]:
    done, unknown = _steps(entries, "value"), _steps(entries, "unknown")
    lines = [texts.flow_done_so_far.format(steps=done)] if done else []
    return lines + ([texts.calls_unknown.format(tools=unknown)] if unknown else [])


def _steps(entries: list[Entry], outcome: str) -> str:
    """One that has no ending was cut off."""
    steps = (entry for entry in entries if entry.kind == "step")
    names = [s.name for s in steps if (s.ending.outcome if s.ending else "unknown") == outcome]
    return ", ".join(list(dict.fromkeys(names))[-_MOST_NAMES:])
