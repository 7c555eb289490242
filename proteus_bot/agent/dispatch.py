"""Takes one response's calls through validation, the policy, approval and execution."""

import asyncio
import contextlib
import copy
import inspect
import json
from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from proteus_bot.agent import repeats
from proteus_bot.agent.arguments import Arguments
from proteus_bot.agent.calling import Failed, attempt
from proteus_bot.agent.edits import MAX_EDITS, Edit, Objection
from proteus_bot.agent.events import ToolFinished, ToolStarted
from proteus_bot.agent.inputs import RunInputs
from proteus_bot.agent.labels import labels_and_values
from proteus_bot.agent.pictures import Album
from proteus_bot.agent.policy import Action, Approvers, Ask, Decision, Deny
from proteus_bot.agent.results import storable, text_of
from proteus_bot.agent.state import (
    UNKNOWN_OUTCOME,
    WAITING,
    CallState,
    Outcome,
    PendingCall,
    RunState,
)
from proteus_bot.agent.tools import OutcomeUnknown, Tool, ToolError, defaults_of
from proteus_bot.errors import problems_of
from proteus_bot.llm import ToolCall
from proteus_bot.logs import get_logger
from proteus_bot.redaction import redact
from proteus_bot.sent import FILE_NAME, Attachment, knowing
from proteus_bot.tasks import together

log = get_logger(__name__)

_BUSY = (
    "The call was not run, as another of this user's is still under way. Tell them to try later."
)


class Dispatch:
    """One pass over a run's open calls, which takes each as far as it can go."""

    def __init__(
        self, state: RunState, inputs: RunInputs, tools: Mapping[str, Tool], limit: int | None
    ) -> None:
        self._state, self._inputs, self._tools = state, inputs, tools
        self._slots = asyncio.Semaphore(limit) if limit else contextlib.nullcontext()
        self._judging = asyncio.Lock()

    async def run(self) -> None:
        """Afterwards each call is done, or is asking."""
        await self.judge_edits()
        self._refuse_repeats()
        queues: dict[str, list[CallState]] = {}
        cleared = []
        for call in self._state.calls:
            if call.stage not in ("done", *WAITING) and (queue := self._queue_of(call)):
                queues.setdefault(queue, []).append(call)
            elif (arguments := await self._ready(call)) is not None:
                cleared.append((call, arguments))
        at_once = [self._execute(call, arguments) for call, arguments in cleared]
        await together([*at_once, *(self._one_by_one(*queue) for queue in queues.items())])

    async def judge_edits(self) -> None:
        """Answers each proposed edit, and takes no call any further."""
        for call in self._state.calls:
            if call.proposed:
                with knowing(await self._files_named(call)):
                    objection = await self._edit(call, call.proposed)
                call.proposed = None
                self._inputs.driver.report_edit(call, objection)

    def _queue_of(self, call: CallState) -> str | None:
        """The calls of one queue are judged and run one by one.

        A rule such as "ask above 50 in all" reads what earlier calls have done. Judged together,
        two calls would each pass it.
        """
        tool = self._tools.get(call.call.name)
        if not (tool and (callable(tool.confirm) or self._inputs.policy.rules)):
            return None
        return None if tool.effects == {"reads"} else "*" if tool.effects else tool.name

    async def _one_by_one(self, queue: str, calls: list[CallState]) -> None:
        for call in calls:
            timeout = self._tools[call.call.name].timeout
            must = call.stage != "new"  # an approval is not thrown away
            async with self._inputs.driver.alone(queue, timeout, must=must) as is_alone:
                if not is_alone:
                    self._end(call, "not_run", _BUSY)
                    continue
                async with self._judging:  # a `confirm` that prompts does so for one call at a time
                    arguments = await self._ready(call)
                if arguments is not None:
                    await self._execute(call, arguments)

    async def _ready(self, call: CallState) -> Arguments | None:
        if call.stage in ("done", "due", "flowing"):
            return None
        with knowing(await self._files_named(call)):
            arguments = None if call.stage == "asking" else await self._clear(call)
            while call.stage == "asking" and await self._confirmed(call):
                arguments = await self._clear(call)
        return arguments

    async def _files_named(self, call: CallState) -> Mapping[str, Attachment]:
        tool, context = self._tools.get(call.call.name), self._inputs.context
        if not (tool and tool.takes_files and context.link):
            return {}
        names = FILE_NAME.findall(json.dumps([call.call.arguments, call.proposed], default=repr))
        return await context.link.files_named(context.chat, names)

    def _refuse_repeats(self) -> None:
        state = self._state
        failing = repeats.failing(state.messages, self._identity)
        refused = [
            call
            for call in state.calls
            if failing and call.stage == "new" and self._identity(call.call) in failing
        ]
        for call in refused:
            self._end(call, "not_run", repeats.REFUSAL)
        state.repeats = state.repeats + 1 if len(refused) == len(state.calls) else 0

    def _identity(self, call: ToolCall) -> str:
        """The same for two calls that differ only in how they are written."""
        arguments = call.arguments
        if tool := self._tools.get(call.name):
            with contextlib.suppress(ValueError):
                arguments = defaults_of(tool.spec) | tool.convert(arguments)
        return json.dumps([call.name, arguments], sort_keys=True)

    async def _clear(self, call: CallState) -> Arguments | None:
        """The arguments to run with, if it may run now. An approved call is checked again too."""
        tool = self._tools.get(call.call.name)
        if call.stage == "started" and not (tool and tool.idempotent):
            self._end(call, "unknown", UNKNOWN_OUTCOME)
        elif tool is None and call.stage != "new":  # a deploy has taken it away
            call.abandon("its tool no longer exists. Tell the user")
            report(call, self._inputs)
        elif tool is None:
            known = ", ".join(self._tools) or "none"
            self._end(call, "invalid", f"There is no tool {call.call.name!r}. The tools: {known}.")
        elif call.call.malformed is not None:
            self._end(call, "invalid", "The arguments were not a JSON object. Call it again.")
        else:
            try:
                # For the card and the audit. The history keeps what the model wrote.
                call.call = replace(call.call, arguments=tool.convert(call.arguments))
                arguments = tool.validate(copy.deepcopy(call.call.arguments))  # it may change them
            except Exception as error:  # a validator of the author's may raise anything
                self._end(call, "invalid", f"Invalid arguments. {_describe(error)}")
            else:
                return arguments if await self._permitted(call, tool, arguments) else None
        return None

    async def _permitted(self, call: CallState, tool: Tool, arguments: Arguments) -> bool:
        call.effects = sorted(tool.effects)
        match await self._decision(tool, arguments):
            case Deny(reason):
                call.policy = f"deny: {reason}"
                self._end(call, "forbidden", f"The policy forbids this call. {reason}")
                return False
            case Ask(Approvers() as approvers) if not _is_approved(call, tool, approvers):
                call.request = await self._request(call, tool, arguments, approvers)
                call.policy, call.stage, call.decided_by = "ask", "asking", None
                return False
            case _:
                call.policy = call.policy or "allow"
                return True

    async def _decision(self, tool: Tool, arguments: Arguments) -> Decision:
        context = self._inputs.context
        action = Action(
            tool.name, arguments, tool.effects, context.user, context.chat, context.deps
        )
        return await self._inputs.policy.decide(action, tool.confirm, tool.approvers)

    async def _request(
        self, call: CallState, tool: Tool, arguments: Arguments, approvers: Approvers
    ) -> PendingCall:
        shown = tool.with_defaults(call.call.arguments)
        may_edit = not approvers.asker_alone and len(call.edits) < MAX_EDITS
        return PendingCall(
            call.id,
            tool.name,
            shown,
            approvers,
            await _summary(tool, arguments),
            self._was_cut_off(tool, arguments) or bool(call.request and call.request.is_repeat),
            tool.title,
            *labels_and_values(tool.spec, shown, arguments),
            tool.editable if may_edit else [],
            call.request.editor if call.request else "",
        )

    async def _edit(self, call: CallState, edit: Edit) -> Objection | None:
        """Makes it, if the tool and the policy take the new value. The call goes on asking."""
        tool, asked = self._tools.get(call.call.name), call.request
        if not (asked and tool and any(one.name == edit.argument for one in tool.editable)):
            return Objection("fixed")
        try:
            written = tool.convert(call.arguments | {edit.argument: edit.after})
            arguments = tool.validate(copy.deepcopy(written))
        except ValidationError as error:
            return Objection("invalid", _describe(error), json.loads(error.json()))
        except Exception as error:
            return Objection("invalid", _describe(error))
        if isinstance(decision := await self._decision(tool, arguments), Deny):
            return Objection("forbidden", decision.reason)
        approvers = (decision.approvers if isinstance(decision, Ask) else None) or asked.approvers
        edits = [*call.edits, replace(edit, after=written.get(edit.argument))]
        edited = replace(call, call=replace(call.call, arguments=written), edits=edits)
        request = await self._request(edited, tool, arguments, approvers)
        request = replace(request, editor=call.proposer)
        if not await self._inputs.driver.prepare_edit(request):
            return Objection("unreachable")
        # After the last wait, since a save may come in any.
        call.call, call.edits, call.request = edited.call, edits, request
        return None

    def _was_cut_off(self, tool: Tool, arguments: Arguments) -> bool:
        for earlier, result in repeats.exchanges([*self._inputs.history, *self._state.messages]):
            if result.is_unknown and earlier.name == tool.name:
                edited = [json.loads(result.ran_with)] if result.ran_with else []
                for written in (earlier.arguments, *edited):
                    with contextlib.suppress(Exception):
                        if tool.validate(tool.convert(written)) == arguments:
                            return True
        return False

    async def _confirmed(self, call: CallState) -> bool:
        if self._inputs.confirm is None or call.request is None:
            return False
        answer = self._inputs.confirm(call.request)
        call.decide((await answer if inspect.isawaitable(answer) else answer) is True)
        if call.stage == "done":
            report(call, self._inputs)
        return call.stage == "approved"

    async def _execute(self, call: CallState, arguments: Arguments) -> None:
        inputs, tool = self._inputs, self._tools[call.call.name]
        if tool.is_flow:  # the driver begins it, in the commit that parks this run
            call.stage = "due"
            if not inputs.driver.runs_flows:
                self._end(call, "not_run", "This tool is a flow, and works only inside a Bot.")
            return
        async with self._slots:
            # Saved before it runs, so that no crash can make it look as if it had not.
            call.stage = "started"
            await inputs.driver.save()
            inputs.emit(ToolStarted(call.id, tool.name, call.arguments))
            with inputs.driver.running(call):
                outcome, text = await self._invoke(tool, call, arguments)
                call.end(outcome, storable(text, tool.max_result_chars))  # first, for a `/stop`
        try:
            if len(text) > tool.max_result_chars:
                await inputs.driver.keep_whole(call, text)
        finally:
            report(call, inputs)
        if not tool.idempotent:
            await inputs.driver.save()

    async def _invoke(
        self, tool: Tool, call: CallState, arguments: Arguments
    ) -> tuple[Outcome, str]:
        context = replace(self._inputs.context, idempotency_key=call.id)
        result = await attempt(tool.invoke, context, arguments, timeout=tool.timeout)
        if isinstance(result, Failed):
            self._inputs.driver.tracer.fail(result.error)
        match result:
            case Failed(TimeoutError()):
                log.warning("Tool %s timed out", tool.name)
                cause = "It timed out."
            case Failed(OutcomeUnknown() as error):
                log.warning("Tool %s was cut off. %s", tool.name, error)
                cause = "It was cut off."
            case Failed(ToolError() as error):
                return "error", str(error)
            case Failed(failure):
                log.error("Tool %s raised", tool.name, exc_info=failure)
                return "error", f"The tool failed with {type(failure).__name__}."
            case value:
                beside = [picture for other in self._state.calls for picture in other.pictures]
                return "ok", text_of(value, Album(call.call, beside, call.pictures))
        return ("error", cause) if tool.idempotent else ("unknown", UNKNOWN_OUTCOME)

    def _end(self, call: CallState, outcome: Outcome, result: str) -> None:
        call.end(outcome, result)
        report(call, self._inputs)


def report(call: CallState, inputs: RunInputs) -> None:
    """Tells the audit and whoever watches the run that a call has ended."""
    assert call.outcome
    inputs.driver.record(call)
    inputs.emit(ToolFinished(call.id, call.call.name, call.outcome, call.result))


def _is_approved(call: CallState, tool: Tool, approvers: Approvers) -> bool:
    """A deploy may have changed who must be asked, or a type or a default that the card showed."""
    if call.stage != "approved" or call.request is None:
        return call.stage == "started"
    is_same = call.request.approvers.are_same_as(approvers)
    return is_same and tool.with_defaults(call.call.arguments) == call.arguments


async def _summary(tool: Tool, arguments: Arguments) -> str:
    summary = await attempt(tool.summary, arguments) if tool.summary else ""
    if isinstance(summary, Failed):
        log.error(
            "The summary of %s raised, so its card has none", tool.name, exc_info=summary.error
        )
    return storable(summary, 500) if isinstance(summary, str) else ""


def _describe(error: Exception) -> str:
    """A validator words a `ValueError` for the model. Any other's message may hold a secret."""
    if isinstance(error, ValidationError):
        return problems_of(error)
    return redact(str(error)) if isinstance(error, ValueError) else type(error).__name__
