"""Takes what is bulky out of a turn, and leaves stubs that point to the shelf. No I/O."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from proteus_bot.agent.history import Turn
from proteus_bot.documents.excerpts import quoted, stub, text_within
from proteus_bot.documents.loading import Shown
from proteus_bot.documents.shelf import Part, id_for
from proteus_bot.llm import Media, Message, ToolResult
from proteus_bot.llm.messages import beginning_of, text_tokens
from proteus_bot.messaging.headers import escape_headers

_SMALL_TOKENS = 100  # less than this saves next to nothing
_GLIMPSE_TOKENS = 12
_LOOK_AGAIN = "[No longer shown. Call it again if you need it.]"


def part_for(tool: str, result: str) -> Part:
    return Part(id_for(result), "result", f"a result of {tool}", result)


def result_stub(part_id: str) -> str:
    return "\n" + stub("All of it", part_id)


def points_to_shelf(messages: Iterable[Message]) -> bool:
    return any(message.has_stubs or message.tag == "summary" for message in messages)


@dataclass(slots=True)
class Stubs:
    """Gathers the `parts` of the turns that it is given. The results of `lookups` need none."""

    lookups: Collection[str]
    parts: list[Part] = field(default_factory=list)

    def thin(self, turn: Turn) -> Turn:
        return [self._thin(message) for message in turn]

    def remove(self, turns: Sequence[Turn]) -> None:
        """For turns that leave the prompt."""
        messages = (m for turn in turns if turn[0].tag != "summary" for m in self.thin(turn))
        if text := "\n\n".join(filter(None, map(_transcribed, messages))):
            self.parts.append(Part(id_for(text), "turns", "earlier messages", text))

    def _thin(self, message: Message) -> Message:
        if message.results:
            return replace(message, results=tuple(map(self._result, message.results)))
        for title, start, end in reversed(message.bulk):
            if not title:
                message = _spliced(message, max(start - 1, 0), end, "")
            elif text_tokens(whole := message.text[start:end]) > _SMALL_TOKENS:
                message = replace(
                    _spliced(message, start, end, self._file(title, whole)), has_stubs=True
                )
        files = [media for media in message.media if media.ref]
        if files or message.bulk:
            message = replace(message, bulk=(), media=tuple(m for m in message.media if not m.ref))
        for media in files:
            message = Shown(self._media(media), is_stub=True).added_to(message)
        return message

    def _result(self, result: ToolResult) -> ToolResult:
        if text_tokens(result.text) <= _SMALL_TOKENS:
            return result
        if result.name in self.lookups:
            return replace(result, text=_LOOK_AGAIN)
        if not result.part:
            self.parts.append(part := part_for(result.name, result.text))
            result = replace(result, part=part.id)
        glimpse = beginning_of(result.text, _GLIMPSE_TOKENS)
        return replace(result, text=f"{glimpse}…{result_stub(result.part)}")

    def _file(self, title: str, whole: str) -> str:
        self.parts.append(part := Part(id_for(whole), "file", title, text_within(whole)))
        return stub(f"File {title}", part.id)

    def _media(self, media: Media) -> str:
        is_picture = media.mime_type.startswith("image/")
        file = media if is_picture else replace(media, pages=media.pages or 1)
        self.parts.append(
            part := Part(id_for(media.ref or ""), "file", quoted(media.name), "", file)
        )
        return stub(f"{'Picture' if is_picture else 'File'} {part.title}", part.id)


def _spliced(message: Message, start: int, end: int, new: str) -> Message:
    shift = len(new) - (end - start)
    sources = tuple(
        (name, first + shift, last + shift) if first >= end else (name, first, last)
        for name, first, last in message.sources
    )
    return replace(message, text=message.text[:start] + new + message.text[end:], sources=sources)


def _transcribed(message: Message) -> str:
    if message.role == "user":
        return message.text
    lines = [f"[You wrote]\n{escape_headers(message.text)}"] if message.text else []
    lines += [f"[You called {call.name} {quoted(call.arguments)}]" for call in message.tool_calls]
    lines += [f"[Result of {one.name}]\n{escape_headers(one.text)}" for one in message.results]
    return "\n".join(lines)
