"""Takes what is bulky out of a turn, and leaves stubs that point to the shelf. No I/O."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from proteus_bot.agent.history import Turn
from proteus_bot.documents.excerpts import quoted, stub, text_within
from proteus_bot.documents.shelf import Part, id_for
from proteus_bot.llm import Media, Message, ToolResult
from proteus_bot.llm.messages import beginning_of, text_tokens
from proteus_bot.messaging.headers import escape_headers

_SMALL_TOKENS = 100  # less than this saves next to nothing
_GLIMPSE_TOKENS = 12
_POINTER = "[Earlier messages of this conversation are on the shelf.]"
_LOOK_AGAIN = "[No longer shown. Call it again if you need it.]"


def part_for(tool: str, result: str) -> Part:
    return Part(id_for(result), "result", f"a result of {tool}", result)


def result_stub(part_id: str) -> str:
    return "\n" + stub("All of it", part_id)


def with_pointer(turns: list[Turn]) -> list[Turn]:
    """For a history that has lost its beginning. With no summary, it must still say so."""
    if turns and turns[0][0].tag == "summary":
        return turns
    return [[Message("user", _POINTER, tag="summary"), Message.assistant("Noted.")], *turns]


def points_to_shelf(messages: Iterable[Message]) -> bool:
    return any(m.stubs or m.has_stubs or m.tag == "summary" for m in messages)


@dataclass(slots=True)
class Stubs:
    """Gathers the `parts` of the turns that it is given. The results of `lookups` need none."""

    lookups: Collection[str]
    parts: list[Part] = field(default_factory=list)

    def thin(self, turn: Turn) -> Turn:
        return [self._thin(message) for message in turn]

    def gather(self, turns: Sequence[Turn]) -> None:
        """Makes parts of turns that leave the prompt."""
        messages = (m for turn in turns if turn[0].tag != "summary" for m in self.thin(turn))
        if text := "\n\n".join(filter(None, map(_transcribed, messages))):
            self.parts.append(Part(id_for(text), "turns", "earlier messages", text))

    def _thin(self, message: Message) -> Message:
        if message.results:
            return replace(message, results=tuple(map(self._result, message.results)))
        if not (message.bulk or message.media):
            return message
        before = len(self.parts)
        for title, start, end in reversed(message.bulk):
            if not title:
                message = _spliced(message, max(start - 1, 0), end, "")
            elif text_tokens(whole := message.text[start:end]) > _SMALL_TOKENS:
                message = _spliced(message, start, end, self._file(title, whole))
        lines = [message.text, *(self._media(media) for media in message.media if media.ref)]
        stubs = (*message.stubs, *(part.id for part in self.parts[before:]))
        kept = tuple(media for media in message.media if not media.ref)
        return replace(message, text="\n".join(lines), media=kept, bulk=(), stubs=stubs)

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
