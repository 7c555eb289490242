"""Runs a flow's function from the top, until it ends or is halted."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from proteus_bot.agent import Flow
from proteus_bot.agent.annotations import layers_of
from proteus_bot.agent.calling import TIME_LIMIT, Failed, attempt
from proteus_bot.features.flows.held import HeldFlow
from proteus_bot.features.flows.journal import Unfit
from proteus_bot.sent import FILE_NAME, knowing

_UNWINDING_SECONDS = 5.0


async def function_of(flow: HeldFlow) -> Callable[[Flow], Awaitable[Any]]:
    """As today's code has it. Raises `Unfit`."""
    parts, start = flow.parts, flow.state.start
    if not start.parent:
        handler = parts.handlers.get(start.name)
        if not (handler and handler.is_flow):
            raise Unfit("Its handler is no flow any more.")
        flow.values.namespace = _namespace_of(handler.function)
        return lambda own: handler.function(own, start.argument)
    tool = next((tool for tool in parts.executor.agent.tools if tool.name == start.name), None)
    if not (tool and tool.is_flow):
        raise Unfit("Its tool is no flow any more.")
    flow.values.namespace = _namespace_of(tool.function)
    names = FILE_NAME.findall(json.dumps(start.argument)) if tool.takes_files else []
    with knowing(await parts.contexts.originals.named(flow.chat, names)):
        try:
            arguments = tool.validate(json.loads(json.dumps(start.argument)))
        except Exception as error:
            raise Unfit("Its arguments no longer fit its tool.") from error
    return lambda own: tool.invoke(own, arguments)


async def replay(flow: HeldFlow, function: Callable[[], Awaitable[Any]]) -> Any | Failed:
    """Its result. Raises whatever has halted it."""

    async def body() -> Any:
        return await function()

    task = asyncio.create_task(attempt(body, timeout=None))
    ends: list[asyncio.Future[Any]] = [task, flow.halted]
    try:
        while not (task.done() or flow.halted.done()):
            await asyncio.wait(ends, timeout=TIME_LIMIT / 4, return_when=asyncio.FIRST_COMPLETED)
            if (
                not (task.done() or flow.turn.locked())
                and time.monotonic() > flow.busy_at + TIME_LIMIT
            ):
                return Failed(TimeoutError(f"A flow has {TIME_LIMIT:.0f} s between its steps."))
        if flow.halted.done():
            raise flow.halted.result()
        return task.result()
    finally:
        flow.halt(asyncio.CancelledError())  # for any task of the function's that outlives it
        if not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=_UNWINDING_SECONDS)


def _namespace_of(function: Any) -> dict[str, Any]:
    *_, source = layers_of(function)
    return getattr(source, "__globals__", {})
