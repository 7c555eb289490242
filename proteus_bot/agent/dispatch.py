"""Takes one response's calls through validation, the policy, the gate and execution."""

import asyncio
import contextlib
import copy
import inspect
import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from proteus_bot.agent.concurrency import together
from proteus_bot.agent.events import ToolFinished, ToolStarted
from proteus_bot.agent.policy import Action, Allow, Ask, Deny, decide
from proteus_bot.agent.scope import Scope
from proteus_bot.agent.state import UNKNOWN_OUTCOME, CallState, Outcome, PendingCall, RunState
from proteus_bot.agent.tools import Arguments, OutcomeUnknown, Tool, ToolError
from proteus_bot.errors import problems_of
from proteus_bot.llm import Message, ToolCall
from proteus_bot.redaction import redact

log = logging.getLogger(__name__)


class Dispatch:
    def __init__(
        self, state: RunState, scope: Scope, tools: Mapping[str, Tool], limit: int | None
    ) -> None:
        self._state, self._scope, self._tools = state, scope, tools
        self._slots = asyncio.Semaphore(limit) if limit else contextlib.nullcontext()

    async def run(self) -> None:
        """Afterwards each call is done, or is asking."""
        cleared = []
        for call in self._state.calls:
            arguments = None if call.stage in ("done", "asking") else self._clear(call)
            if call.stage == "asking" and await self._confirmed(call):
                arguments = self._clear(call)
            if arguments is not None:
                cleared.append((call, arguments))
        await together([self._execute(call, arguments) for call, arguments in cleared])

    def _clear(self, call: CallState) -> Arguments | None:
        """The arguments to run with, if it may run now. An approved call is checked again too."""
        tool = self._tools.get(call.call.name)
        if call.stage == "started" and not (tool and tool.idempotent):
            self._end(call, "unknown", UNKNOWN_OUTCOME)
        elif tool is None:
            known = ", ".join(self._tools) or "none"
            self._end(call, "invalid", f"There is no tool {call.call.name!r}. The tools: {known}.")
        elif call.call.malformed is not None:
            self._end(call, "invalid", "The arguments were not a JSON object. Call it again.")
        else:
            try:
                arguments = tool.validate(copy.deepcopy(call.arguments))  # a tool may change them
            except Exception as error:  # a validator of the author's may raise anything
                self._end(call, "invalid", f"Invalid arguments. {_describe(error)}")
            else:
                return arguments if self._permitted(call, tool, arguments) else None
        return None

    def _permitted(self, call: CallState, tool: Tool, arguments: Arguments) -> bool:
        context = self._scope.context
        action = Action(tool.name, arguments, tool.effects, context.user, context.chat)
        match decide(action, (*self._scope.rules, tool.own_rule)):
            case Deny(reason):
                call.policy = f"deny: {reason}"
                self._end(call, "forbidden", f"The policy forbids this call. {reason}")
                return False
            case Ask(approvers) if call.stage == "new":
                call.policy, call.stage = "ask", "asking"
                call.request = PendingCall(
                    call.id,
                    tool.name,
                    tool.with_defaults(call.call.arguments),
                    approvers or tool.approvers,
                    _summary(tool, arguments),
                    self._was_cut_off(tool, arguments),
                )
                self._scope.host.record(call)
                return False
            case Allow() | Ask():
                call.policy = call.policy or "allow"
                return True

    def _was_cut_off(self, tool: Tool, arguments: Arguments) -> bool:
        for earlier in _cut_off_calls([*self._scope.history, *self._state.messages]):
            with contextlib.suppress(Exception):
                if earlier.name == tool.name and tool.validate(earlier.arguments) == arguments:
                    return True
        return False

    async def _confirmed(self, call: CallState) -> bool:
        if self._scope.confirm is None or call.request is None:
            return False
        answer = self._scope.confirm(call.request)
        call.decide((await answer if inspect.isawaitable(answer) else answer) is True)
        if call.stage == "done":
            self._report(call)
        return call.stage == "approved"

    async def _execute(self, call: CallState, arguments: Arguments) -> None:
        scope, tool = self._scope, self._tools[call.call.name]
        async with self._slots:
            # Saved before it runs, so that no crash can make it look as if it had not.
            call.stage = "started"
            await scope.host.save()
            scope.emit(ToolStarted(call.id, tool.name, call.arguments))
            outcome, text = await self._invoke(tool, call.id, arguments)
        self._end(call, outcome, _storable(text, tool.max_result_chars))
        if not tool.idempotent:
            await scope.host.save()

    async def _invoke(self, tool: Tool, key: str, arguments: Arguments) -> tuple[Outcome, str]:
        context = replace(self._scope.context, idempotency_key=key)
        try:
            async with asyncio.timeout(tool.timeout):
                value = await tool.invoke(context, arguments)
        except TimeoutError:
            log.warning("Tool %s timed out", tool.name)
            return ("error", "It timed out.") if tool.idempotent else ("unknown", UNKNOWN_OUTCOME)
        except OutcomeUnknown as error:
            log.warning("Tool %s was cut off. %s", tool.name, error)
            return ("error", "It was cut off.") if tool.idempotent else ("unknown", UNKNOWN_OUTCOME)
        except ToolError as error:
            return "error", str(error)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            log.exception("Tool %s raised", tool.name)
            return "error", f"The tool failed. {_describe(error)}"
        return "ok", _as_text(value)

    def _end(self, call: CallState, outcome: Outcome, result: str) -> None:
        call.end(outcome, result)
        self._report(call)

    def _report(self, call: CallState) -> None:
        assert call.outcome
        self._scope.host.record(call)
        self._scope.emit(ToolFinished(call.id, call.call.name, call.outcome, call.result))


def _cut_off_calls(messages: Sequence[Message]) -> list[ToolCall]:
    return [
        call
        for asked, answered in itertools.pairwise(messages)
        for call, result in zip(asked.tool_calls, answered.results, strict=False)
        if result.text == UNKNOWN_OUTCOME
    ]


def _summary(tool: Tool, arguments: Arguments) -> str:
    try:
        return _storable(tool.summary(arguments), 500) if tool.summary else ""
    except Exception:
        log.exception("The summary of %s raised, so its card has none", tool.name)
        return ""


def _describe(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        return problems_of(error)
    return redact(f"{type(error).__name__}: {error}")


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "Done."
    try:
        return to_json(value, fallback=str).decode()
    except ValueError:  # the tool has run, so whatever it returned must not read as a failure
        return repr(value)


def _storable(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[:limit]}\n[Cut: {len(text) - limit} more characters.]"
    return text.encode(errors="replace").decode()  # JSON cannot hold a lone surrogate
