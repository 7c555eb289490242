"""Gets a run past a host that refuses a tool's pictures, such as one that reads only text."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from proteus_bot.agent.pictures import NOT_TAKEN, pictures_in, with_newest_pictures
from proteus_bot.agent.state import RunState
from proteus_bot.llm import BadRequestError, ContextOverflowError, Request, ServerError
from proteus_bot.llm.errors import may_be_refusal
from proteus_bot.logs import get_logger

log = get_logger(__name__)

T = TypeVar("T")


async def ask_with_pictures(
    ask: Callable[[Request], Awaitable[T]], request: Request, state: RunState
) -> T:
    """The run loses its pictures only once the host has answered without them."""
    try:
        return await ask(request)
    except (BadRequestError, ServerError) as error:
        has_history = len(request.messages) > len(state.messages)
        can_be_compacted = isinstance(error, ContextOverflowError) and has_history
        is_outage = isinstance(error, ServerError) and not may_be_refusal(error)
        if can_be_compacted or is_outage or not pictures_in(state.messages):
            raise
        log.warning("Asking again without a tool's pictures: %s", error)
    messages = with_newest_pictures(request.messages, 0, NOT_TAKEN)
    response = await ask(replace(request, messages=messages))
    state.messages = with_newest_pictures(state.messages, 0, NOT_TAKEN)
    return response
