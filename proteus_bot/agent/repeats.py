"""Notices a model that goes on making the same failing call."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from proteus_bot.llm import Message, ToolCall, ToolResult

MAX_FAILURES = 3
REFUSAL = (
    f"The call was not run, because it has failed {MAX_FAILURES} times with these arguments. "
    "Try something else, or tell the user what went wrong."
)


def exchanges(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, ToolResult]]:
    """Each call that has a result, in order."""
    for asked, answered in itertools.pairwise(messages):
        yield from zip(asked.tool_calls, answered.results, strict=False)


def failing(turn: Sequence[Message], identity: Callable[[ToolCall], str]) -> set[str]:
    """The identities of the calls that are not to be run again.

    A call's count begins again when it works. Every count does when a call works that is new or
    has a new result, since the cause may be gone.
    """
    past = list(exchanges(turn))
    if sum(result.is_error for _, result in past) < MAX_FAILURES:
        return set()
    failures, worked = Counter[str](), set()
    for call, result in past:
        this = identity(call)
        if result.is_error:
            failures[this] += 1
        elif (this, result.text) in worked:
            del failures[this]
        else:
            worked.add((this, result.text))
            failures.clear()
    return {one for one, count in failures.items() if count >= MAX_FAILURES}
