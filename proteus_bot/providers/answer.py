"""An answer as it is put together from a host's events. Each wire says what its events mean."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from proteus_bot.llm import Finish, Message, Response, ToolCall, Usage
from proteus_bot.llm.markup import Screen
from proteus_bot.providers.codec import Json, dumps, loads, mend, storable
from proteus_bot.providers.failures import Failure

RawCall = tuple[str | None, str | None, Any]
"""Id, name and arguments, as the host gave them."""


class Answer(ABC):
    def __init__(self) -> None:
        self.finish: Finish | None = None
        """Set once the host has said why it stopped. Without it the answer was cut off."""
        self.ended = False
        """Whether the last event has come."""
        self.usage = Usage()
        self.screen = Screen()
        self._fresh: list[str] = []  # text that has come since `take_text`
        self._taken: list[str] = []

    @abstractmethod
    def _read(self, event: Json) -> None:
        """Takes in one event of a stream, or a whole buffered body."""

    @abstractmethod
    def _calls(self) -> Iterable[RawCall]: ...

    @abstractmethod
    def reasoning(self) -> Any:
        """What the host needs back with this message, if anything."""

    def resume(self) -> bool:
        """Whether the host only paused. If so, gets ready for the rest."""
        return False

    def feed(self, events: list[Any]) -> None:
        for event in events:
            if isinstance(event, list) or event.get("error"):
                raise Failure(event)
            self._read(event)

    def take_text(self) -> str:
        """The text for the user that has come since the last call."""
        if not (self._fresh or self.ended):
            return ""
        text = "".join(self._fresh)
        self._fresh.clear()
        if "\ud800" <= text[-1:] <= "\udbff":  # the other half of the pair is still to come
            self._fresh.append(text[-1])
            text = text[:-1]
        self._taken.append(text := mend(text))
        return self.screen.feed(text, is_last=self.ended)

    @property
    def _has_text(self) -> bool:
        return any(self._taken) or any(self._fresh)

    def _settle_text(self, whole: str) -> None:
        """Takes the host's last word on the text, of which any part may have been streamed."""
        streamed = "".join([*self._taken, *self._fresh])
        if whole.startswith(streamed):
            self._fresh.append(whole[len(streamed) :])
        else:
            self._taken, self._fresh, self.screen = [mend(whole)], [], Screen()
            self.screen.feed(self._taken[0])

    def _text_with_thoughts(self) -> str | None:
        return "".join(self._taken) if self.screen.had_thought else None

    def response(self, issuer: str = "") -> Response:
        text = self.screen.finish()
        calls = tuple(_tool_calls(self._calls(), issuer))
        finish = self.finish
        if finish not in ("truncated", "refused"):  # hosts say "stop" after calls, or nothing
            finish = "tools" if calls else "done"
        return Response(Message("assistant", text, tool_calls=calls), finish, self.usage)


def _tool_calls(raw: Iterable[RawCall], issuer: str) -> Iterable[ToolCall]:
    seen = set()
    for given, name, arguments in raw:
        call_id = (
            mend(str(given)) if given and given not in seen else f"call_{secrets.token_hex(8)}"
        )
        seen.add(call_id)
        written = mend(arguments) if isinstance(arguments, str) else dumps(arguments).decode()
        parsed = parse_arguments(written)
        malformed = written if parsed is None else None
        yield ToolCall(call_id, mend(name or ""), parsed or {}, malformed, issuer)


def parse_arguments(written: str) -> Json | None:
    """None when `written` is no JSON object. Nothing at all means no arguments."""
    if written.strip() in ("", "null"):
        return {}
    try:
        arguments = storable(loads(written))
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
