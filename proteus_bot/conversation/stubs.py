"""Takes what is bulky out of a turn, and leaves stubs that point to the shelf. No I/O."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from proteus_bot.agent.history import Turn
from proteus_bot.documents.excerpts import EXCERPTS, SHELVED, WHOLE_FILE, quoted, stub
from proteus_bot.documents.shelf import Part, id_for
from proteus_bot.llm import Media, Message, ToolResult
from proteus_bot.llm.messages import beginning_of, text_tokens
from proteus_bot.messaging.headers import escape_headers, unescape_headers

_SMALL_TOKENS = 100  # less than this saves next to nothing
_GLIMPSE_TOKENS = 12
_LOOK_AGAIN = "[No longer shown. Call it again if you need it.]"
_BLOCKS = re.compile(f"{WHOLE_FILE.pattern}|{EXCERPTS.pattern}", re.MULTILINE)


def part_for(tool: str, result: str) -> Part:
    return Part(id_for(result), "result", f"a result of {tool}", result)


def result_stub(part_id: str) -> str:
    return "\n" + stub("All of it", part_id)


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
        if message.role != "user":
            return message
        text, sources = message.text, message.sources
        for block in reversed(list(_BLOCKS.finditer(text))):
            new = self._file(block) if block[1] else ""
            text, shift = (
                text[: block.start()] + new + text[block.end() :],
                len(new) - len(block[0]),
            )
            sources = tuple(
                (name, start + shift, end + shift) if start >= block.end() else (name, start, end)
                for name, start, end in sources
            )
        stubs = [self._media(media) for media in message.media if media.ref]
        kept = tuple(media for media in message.media if not media.ref)
        return replace(message, text="\n".join([text, *stubs]), media=kept, sources=sources)

    def _result(self, result: ToolResult) -> ToolResult:
        if text_tokens(result.text) <= _SMALL_TOKENS:
            return result
        if result.name in self.lookups:
            return replace(result, text=_LOOK_AGAIN)
        if shelved := SHELVED.search(result.text[-60:]):
            part_id = shelved[1]
        else:
            self.parts.append(part := part_for(result.name, result.text))
            part_id = part.id
        glimpse = beginning_of(result.text, _GLIMPSE_TOKENS)
        return replace(result, text=f"{glimpse}…{result_stub(part_id)}")

    def _file(self, block: re.Match[str]) -> str:
        if text_tokens(text := block[2]) <= _SMALL_TOKENS:
            return block[0]
        self.parts.append(part := Part(id_for(text), "file", block[1], unescape_headers(text)))
        return stub(f"File {part.title}", part.id)

    def _media(self, media: Media) -> str:
        is_picture = media.mime_type.startswith("image/")
        file = media if is_picture else replace(media, pages=media.pages or 1)
        self.parts.append(
            part := Part(id_for(media.ref or ""), "file", quoted(media.name), "", file)
        )
        return stub(f"{'Picture' if is_picture else 'File'} {part.title}", part.id)


def _transcribed(message: Message) -> str:
    if message.role == "user":
        return message.text
    lines = [f"[You wrote]\n{escape_headers(message.text)}"] if message.text else []
    lines += [f"[You called {call.name} {quoted(call.arguments)}]" for call in message.tool_calls]
    lines += [f"[Result of {one.name}]\n{escape_headers(one.text)}" for one in message.results]
    return "\n".join(lines)
