"""A flow's steps. Like a call, one is marked before it runs, and its result is stored after."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from proteus_bot.agent import Context, Denied, OutcomeUnknown, Tool, ToolError
from proteus_bot.agent.annotations import layers_of, signature_of
from proteus_bot.agent.calling import Failed, attempt, name_of, run
from proteus_bot.agent.edits import changes_of
from proteus_bot.agent.signature import context_parameter_of, is_flow
from proteus_bot.agent.state import CallState, RunState
from proteus_bot.agent.tools import is_marked
from proteus_bot.features.flows.held import HeldFlow, Waits, is_in_step
from proteus_bot.features.flows.journal import Ending, Entry, Kind, Unfit, mark_of
from proteus_bot.features.flows.values import Values
from proteus_bot.llm import ToolCall
from proteus_bot.runs.execution import Execution
from proteus_bot.sent import as_name, collecting

_CUT_OFF = "The step {} was cut off, and may or may not have been done."
_SCALARS = (str, int, float, Decimal, date, time, Enum, UUID)


class Steps:
    """`context` is a plain one, whose sends and data go through no journal."""

    def __init__(self, flow: HeldFlow, context: Context) -> None:
        self._flow, self._journal, self._context = flow, flow.journal, context
        self.execution, self.has_new_card = _StepExecution(flow, context), False
        self._retryable: tuple[Exception, int] | None = None

    def abandon(self, *, is_audited: bool) -> None:
        """At the flow's end. An open step that is a tool has its card withdrawn."""
        run, entry = self._flow.state.run, self._journal.open
        call = run.calls[0] if run else None
        self.execution.end(run if is_audited else None, "stopped", "")
        if call and entry and call.outcome != "unknown":
            changes = changes_of(call.edits, call.arguments)
            entry.ending = Ending(0, "value" if call.outcome == "ok" else "error", changes=changes)

    async def take(
        self,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        idempotent: bool,
        timeout: float | None,
        kind: Kind = "step",
    ) -> Any:
        if not callable(function):
            raise TypeError("flow.step takes a function and then its arguments: flow.step(pay, 7).")
        async with self._flow.operation():
            mark = _mark_of(function, args, kwargs, self._flow.values)
            entry, cause = self._journal.replay(kind, mark), None
            if not (ending := entry and entry.ending):
                tool = self._tool_of(function) if kind == "step" else None
                may_go_on = idempotent or self._flow.state.run
                if entry and (self._journal.is_replaying or not may_go_on):
                    ending = self._unknown(entry.name)
                elif entry and bool(tool) != bool(self._flow.state.run):
                    raise Unfit(f"The step {entry.name} has become a tool, or is one no more.")
                elif tool:
                    ending = await self._call(tool, function, entry or mark, args, kwargs)
                else:
                    await self._flow.check_rights()
                    args, kwargs = self._with_context(function, args, kwargs, entry)
                    entry = entry or self._journal.begin(Entry(kind, mark, _name_of(function)))
                    await self._flow.commit(is_guarded=True)
                    ending, cause = await self._run(
                        partial(function, *args, **kwargs), entry, idempotent, timeout
                    )
                await self._flow.commit(is_guarded=False)
            try:
                return self._flow.result_of(ending, cause)
            except Exception as error:
                has_raised = kind == "step" and ending.outcome == "error"
                may_retry = idempotent and has_raised and not self._tool_of(function)
                self._retryable = (error, ending.number) if may_retry else None
                raise

    def may_retry(self, error: Exception) -> bool:
        """Whether it is the failure of an idempotent step, and the flow has done nothing since."""
        is_last = self._retryable == (error, len(self._journal.entries) - 1)
        return is_last and not isinstance(error, ToolError)

    def _with_context(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], entry: Entry | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A function that takes a `Context` gets one with this step's `idempotency_key`."""
        number = self._journal.position - (entry is not None)
        own = replace(self._context, idempotency_key=f"{self._flow.id}-{number}")
        if any(isinstance(one, Context) for one in (*args, *kwargs.values())):

            def swap(one: Any) -> Any:
                return own if isinstance(one, Context) else one

            return tuple(map(swap, args)), {name: swap(one) for name, one in kwargs.items()}
        match _context_place(function):
            case (0, _):
                return (own, *args), kwargs
            case (_, name):
                return args, kwargs | {name: own}
        return args, kwargs

    async def _run(
        self, work: Callable[[], Any], entry: Entry, idempotent: bool, timeout: float | None
    ) -> tuple[Ending, Exception | None]:
        values, tracer = self._flow.values, self.execution.tracer
        with tracer.work(f"step {entry.name}", self._flow.session.id):
            result = await attempt(_in_step, work, timeout=timeout)
            if isinstance(result, Failed):
                tracer.fail(result.error)
        if not isinstance(result, Failed):
            return self._keep(result), None
        if isinstance(result.error, TimeoutError | OutcomeUnknown) and not idempotent:
            return self._unknown(entry.name), result.error
        return self._journal.end("error", values.write_error(result.error)), result.error

    def _keep(self, result: object) -> Ending:
        try:
            return self._journal.end("value", self._flow.values.write(result))
        except TypeError as error:  # it has run, and the account must say so
            return self._journal.end("unknown", self._flow.values.write_error(error))

    def _unknown(self, name: str, changes: str = "") -> Ending:
        error = OutcomeUnknown(_CUT_OFF.format(name))
        return self._journal.end("unknown", self._flow.values.write_error(error), changes=changes)

    def _tool_of(self, function: Any) -> Tool | None:
        layers = list(layers_of(function))
        tools = (tool for tool in self.execution.agent.tools if tool.function in layers)
        tool = next(tools, None) or (_marked(function) if is_marked(function) else None)
        if _is_flow(function):
            raise TypeError(
                f"{name_of(function)} is a flow. Await it with yours, and not as a step."
            )
        return tool

    async def _call(
        self,
        tool: Tool,
        function: Any,
        begun: Entry | str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Ending:
        """Through the policy, a card and the audit, as a model's call goes."""
        flow, state = self._flow, self._flow.state
        if isinstance(begun, str):
            await flow.check_rights()
            with collecting() as files:
                arguments = to_jsonable_python(
                    _named(tool, function, args, kwargs), fallback=as_name, by_alias=True
                )
            if files:
                originals = flow.parts.contexts.originals
                await originals.keep(flow.session.write, flow.chat, files.items())
            key = f"{flow.id}-{self._journal.position}"
            title = flow.parts.languages.pick(tool.title, flow.user.language)
            self._journal.begin(Entry("step", begun, title or tool.name))
            state.run = RunState([], key, [CallState(key, ToolCall(key, tool.name, arguments))])
        assert state.run
        [call], notes = state.run.calls, state.run.notes
        self.execution.context = replace(self._context, idempotency_key=call.id)
        waits = await self.execution.make_call(state.run, _keeping(tool, notes, flow))
        self.execution.park(waits)
        self.has_new_card = bool(waits)
        if call.outcome is None:
            raise Waits
        state.run = None
        flow.stage_state()
        changes = changes_of(call.edits, call.arguments)
        end = partial(self._journal.end, changes=changes)
        if call.outcome == "unknown":
            return self._unknown(tool.name, changes)
        if "value" in notes:
            return end("value", notes["value"])
        if "unkept" in notes:
            return end("unknown", notes["unkept"])
        error = ToolError(call.result)
        if call.outcome in ("denied", "forbidden"):
            error = Denied(call.result)
            error.reason, error.has_expired = call.reason, call.decided_by == "expiry"
        return end("error", notes.get("error") or flow.values.write_error(error))


class _StepExecution(Execution):
    runs_flows, patience = False, math.inf

    def __init__(self, flow: HeldFlow, context: Context) -> None:
        super().__init__(
            flow.parts.executor, flow.session, context, flow.state.waiting, flow.stage_state
        )
        self._flow = flow

    async def save(self) -> None:
        run = self._flow.state.run
        if run and run.calls[0].stage == "started":
            self._flow.stage_guard()
        await super().save()


def _keeping(tool: Tool, notes: dict[str, str], flow: HeldFlow) -> Tool:
    """A twin whose result is saved with its call, as a value and not as a model's text."""

    async def invoke(context: Context, arguments: dict[str, Any]) -> None:
        try:
            result = await _in_step(partial(tool.invoke, context, arguments))
        except Exception as error:
            notes["error"] = flow.values.write_error(error)
            raise
        try:
            notes["value"] = flow.values.write(result)
        except TypeError as error:
            notes["unkept"] = flow.values.write_error(error)

    twin = copy.copy(tool)
    twin.invoke = invoke
    return twin


async def _in_step(work: Callable[[], Any]) -> Any:
    token = is_in_step.set(True)
    try:
        return await run(work)
    finally:
        is_in_step.reset(token)


def _named(
    tool: Tool, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Without any `Context`, which is not the caller's to give."""
    args, kwargs = _with_bound(function, args, kwargs, upto=tool.function)
    given = [one for one in args if not isinstance(one, Context)]
    names = list(tool.spec.parameters.get("properties", ()))
    if len(given) > len(names):
        raise TypeError(f"The tool {tool.name} takes ({', '.join(names)}).")
    return dict(zip(names, given, strict=False)) | {
        k: v for k, v in kwargs.items() if not isinstance(v, Context)
    }


def _with_bound(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], upto: Any = None
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """With what the partials around it have bound."""
    for layer in takewhile(lambda layer: layer != upto, layers_of(function)):
        if isinstance(layer, partial):
            args, kwargs = (*layer.args, *args), layer.keywords | kwargs
    return args, kwargs


def _name_of(function: Any) -> str:
    *_, source = layers_of(function)
    names = source.__code__.co_names if name_of(source) == "<lambda>" else ()
    return names[-1] if names else name_of(source)


def _mark_of(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], kept: Values) -> str:
    """Of its name, and those arguments that are plain or have come from the journal. Others, such
    as a database, may change meanwhile."""
    *_, source = layers_of(function)
    args, kwargs = _with_bound(function, args, kwargs)
    code = source.__code__ if name_of(source) == "<lambda>" else None
    name = (code.co_names, code.co_freevars) if code else name_of(source)
    values = [*enumerate(args), *sorted(kwargs.items(), key=lambda one: one[0])]
    return mark_of(name, [form for _, value in values if (form := _form_of(value, kept))])


def _form_of(value: object, kept: Values) -> object:
    if isinstance(value, _SCALARS):
        return [str(value)]
    if type(value) is tuple:
        return [_form_of(item, kept) for item in value]
    return kept.stored_form(value)


def _cached(work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """By the function's code, since a flow makes its lambdas and bound methods anew each time."""
    known: dict[object, Any] = {}

    def cached(function: Any) -> Any:
        if (code := getattr(function, "__code__", None)) is None or hasattr(
            function, "__wrapped__"
        ):
            return work(function)
        if (key := (code, hasattr(function, "__self__"))) not in known:
            known[key] = work(function)
        return known[key]

    return cached


@_cached
def _context_place(function: Any) -> tuple[int, str] | None:
    name = context_parameter_of(function)
    return (list(signature_of(function).parameters).index(name), name) if name else None


_is_flow = _cached(is_flow)
_marked = lru_cache(maxsize=256)(Tool.of)
