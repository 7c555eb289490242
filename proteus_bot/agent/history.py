"""Keeps a conversation within a token budget, in large and rare steps.

A window that slides by one turn changes the start of every prompt, so the host's prefix cache
never hits. Here the history only grows until it is nearly full, and then all but the newest turns
become one summary. The unit is the whole turn, so a call is never parted from its result.

A bot does that ahead of need, in `conversation/thinning.py`, and calls `shrink` only to get a turn
through.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter

from proteus_bot.agent.pictures import pictures_in, with_newest_pictures
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    LLMError,
    Message,
    Provider,
    Request,
    ToolResult,
)
from proteus_bot.llm.markup import Screen
from proteus_bot.llm.messages import text_tokens
from proteus_bot.logs import get_logger

log = get_logger(__name__)

Turn = list[Message]

_COMPACT_AT = 0.85
_KEEP = 0.25
_SUMMARY_SHARE = 0.1
_TOKENS = attrgetter("tokens")
_TELLING_SAMPLE = 500  # below this many tokens, a host's fixed overhead drowns the ratio
_LEAST_RESULT = 50  # tokens, so that the model still learns how each call ended
_CUT = "\n[Cut here: there is no room for the rest]"
_SUMMARY_HEADING = "[Summary of the earlier conversation]\n"
_SUMMARISE = (
    "[Write a summary of this conversation, in at most {words} words, to stand in for it from now "
    "on. Keep who said what, facts, preferences, decisions, exact ids, open tasks, and any action "
    "whose outcome is unknown. Call no tool, and reply with the summary alone.]"
)


def message_tokens(messages: Iterable[Message]) -> int:
    return sum(map(_TOKENS, messages))


def request_tokens(request: Request) -> int:
    tools: int = sum(map(_TOKENS, request.tools))
    return text_tokens(request.system + request.role) + tools + message_tokens(request.messages)


def flatten(turns: Iterable[Turn]) -> list[Message]:
    return list(chain.from_iterable(turns))


def _level(sizes: Sequence[int], room: float) -> float:
    """The limit on each size that brings their sum down to `room`."""
    for left, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        if size * left > room:
            return room / left
        room -= size
    return room


def _cut(message: Message, tokens: float, note: Callable[[ToolResult], str]) -> Message:
    results = []
    for result in message.results:
        if (size := text_tokens(result.text)) > tokens:
            ending = _CUT + note(result)
            kept = int(len(result.text) * (tokens - text_tokens(ending) - 1) / size)
            result = replace(result, text=result.text[:kept] + ending)
        results.append(result)
    return replace(message, results=tuple(results)) if results else message


@dataclass(slots=True)
class HistoryBudget:
    """The room that a prompt may take, and the compaction that keeps a history within it.

    `prefix` is always the request without its history: the system prompt and the tools.
    """

    tokens: int
    scale: float = 1.0
    """The host's count over our estimate."""

    def observe(self, estimated: int, reported: int) -> None:
        if estimated >= _TELLING_SAMPLE and reported:
            self.scale = min(max(reported / estimated, 0.7), 3.0)

    @property
    def most(self) -> float:
        """The largest estimate that `admit` can take."""
        return self.tokens / min(self.scale, 1)

    def size(self, prefix: Request, messages: Iterable[Message]) -> int:
        return round((request_tokens(prefix) + message_tokens(messages)) * self.scale)

    def fits(self, prefix: Request, messages: Iterable[Message]) -> bool:
        return self.size(prefix, messages) <= self.tokens

    def admit(self, prefix: Request, messages: Sequence[Message]) -> None:
        """Raises `ContextOverflowError` if they cannot fit even with no history."""
        # Never scaled up: a refusal makes no call, so a scale that one PDF had inflated would stay.
        lenient = replace(self, scale=min(self.scale, 1))
        if not lenient.fits(prefix, messages):
            raise ContextOverflowError(
                f"The message (about {message_tokens(messages)} tokens) with the instructions and "
                f"tools ({request_tokens(prefix)}) exceeds PROTEUS_CONTEXT_TOKENS ({self.tokens})."
            )

    def cut_results(
        self, request: Request, note: Callable[[ToolResult], str] = lambda result: ""
    ) -> Request:
        """The request within the budget, by cutting its longest tool results to one length.

        Their pictures give way too, the oldest first, where they take over half of the room.
        `note` gives what to add to a result that is cut.
        """
        if (excess := request_tokens(request) - self.tokens / self.scale) <= 0:
            return request
        sizes = [text_tokens(r.text) for message in request.messages for r in message.results]
        if pictures := pictures_in(request.messages):
            room = sum(sizes) + sum(map(_TOKENS, pictures)) - excess
            most = max(int((room - min(sum(sizes), room / 2)) // pictures[0].tokens), 0)
            request = replace(request, messages=with_newest_pictures(request.messages, most))
            excess = request_tokens(request) - self.tokens / self.scale
        longest = max(_level(sizes, sum(sizes) - excess), _LEAST_RESULT)
        return replace(request, messages=[_cut(m, longest, note) for m in request.messages])

    def is_nearly_full(self, prefix: Request, turns: Sequence[Turn]) -> bool:
        return self._tokens_in(turns) > self._room(prefix, ()) * _COMPACT_AT

    async def compact(
        self,
        provider: Provider,
        prefix: Request,
        turns: Sequence[Turn],
        upcoming: Sequence[Message] = (),
    ) -> list[Turn]:
        """`shrink`, which leaves the turns as they are if the host fails."""
        try:
            return await self.shrink(provider, prefix, turns, upcoming)
        except LLMError as error:
            log.warning("The summary failed, so the history stays as it is for now: %s", error)
            return list(turns)

    async def shrink(
        self,
        provider: Provider,
        prefix: Request,
        turns: Sequence[Turn],
        upcoming: Sequence[Message] = (),
    ) -> list[Turn]:
        """A summary and the newest turns, with room left for `upcoming`.

        It trims if the model will not write a summary. Any other `LLMError` is raised.
        """
        recent = self.recent(prefix, turns, upcoming)
        earlier = turns[: len(turns) - len(recent)]
        if not earlier:
            return recent
        summary = await self.summarise(provider, prefix, earlier)
        if summary is None and earlier[0][0].tag == "summary":
            summary = earlier[0]
        room = self._room(prefix, upcoming)
        if summary is None or self._tokens_in([summary, *recent]) > room * _COMPACT_AT:
            return recent
        return [summary, *recent]

    def recent(
        self, prefix: Request, turns: Sequence[Turn], upcoming: Sequence[Message] = ()
    ) -> list[Turn]:
        """The newest turns, which stay word for word when the others become a summary."""
        room = self._room(prefix, upcoming)
        return self._newest(turns, min(room * _KEEP, self._tokens_in(turns) / 2))

    def trim(
        self, prefix: Request, turns: Sequence[Turn], upcoming: Sequence[Message]
    ) -> list[Turn]:
        """As many of the newest turns as fit."""
        return self._newest(turns, self._room(prefix, upcoming) * _COMPACT_AT)

    async def summarise(
        self, provider: Provider, prefix: Request, turns: Sequence[Turn]
    ) -> Turn | None:
        """None if the model will not write one. Any other `LLMError` is raised."""
        # The conversation's own prefix, tools included, so that a host can read it from its cache.
        words = min(round(self.tokens * _SUMMARY_SHARE / 2), 400)
        messages = [*flatten(turns), Message.user(_SUMMARISE.format(words=words))]
        request = replace(prefix, messages=messages, allow_calls=False)
        try:
            response = await provider.complete(replace(request, spares_cache=True))
            if response.tool_calls:
                response = await provider.complete(request)
        except BadRequestError as error:
            log.warning("The summary was refused: %s", error)
            return None
        screen = Screen(tuple(tool.name for tool in prefix.tools))
        screen.feed(response.text)
        text = screen.finish()
        if response.finish != "done" or screen.wrote_call or not text.strip():
            return None
        summary = Message("user", _SUMMARY_HEADING + text, tag="summary")
        return [summary, Message.assistant("Noted.")]

    def _room(self, prefix: Request, upcoming: Sequence[Message]) -> int:
        return max(self.tokens - self.size(prefix, upcoming), 0)

    def _tokens_in(self, turns: Iterable[Turn]) -> float:
        return message_tokens(chain.from_iterable(turns)) * self.scale

    def _newest(self, turns: Sequence[Turn], tokens: float) -> list[Turn]:
        start = len(turns)
        while start and (tokens := tokens - self._tokens_in([turns[start - 1]])) >= 0:
            start -= 1
        return list(turns[start:])
