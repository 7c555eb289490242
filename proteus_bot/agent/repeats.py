"""Notices a model that goes on making the same failing call."""

import itertools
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


def keeps_failing(
    call: ToolCall, turn: Sequence[Message], identity: Callable[[ToolCall], str]
) -> bool:
    """The count begins again when it works, or when a new call does, which may have mended it."""
    past = list(exchanges(turn))
    if sum(result.is_error for _, result in past) < MAX_FAILURES:
        return False
    this, failures, worked = identity(call), 0, set()
    for earlier, result in past:
        that = identity(earlier)
        if result.is_error:
            failures += that == this
        elif that == this or that not in worked:
            failures = 0
            worked.add(that)
    return failures >= MAX_FAILURES
