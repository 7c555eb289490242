"""The tool loop. Buffered, streamed and resumed runs, specialists and goals all use it."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from proteus_bot.agent.arguments import MAX_NESTING, TOO_DEEP
from proteus_bot.agent.asking import ask
from proteus_bot.agent.dispatch import Dispatch, report
from proteus_bot.agent.inputs import Lend, RunInputs, lend_none
from proteus_bot.agent.picture_refusal import ask_with_pictures
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.runnable import Instructions, Runnable
from proteus_bot.agent.state import CallState, Outcome, RunState
from proteus_bot.agent.tools import Tool, ToolLike, Toolset, as_tool
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Message, Provider, Request, Response
from proteus_bot.nesting import is_nested_deeper

MAX_ITERATIONS = 12
MAX_CALLS = 64
_NUDGE = Message.user("Your reply was empty. Answer now, from what you have.")
_NOT_A_CALL = Message.user(
    "You wrote a tool call as text, so nothing ran and nobody saw it. Make a real call to one of "
    "your tools, or answer in words. To show a call, explain it and put it in a code block."
)
_TOO_MANY = "Only {most} calls are run at once. This one and {more} after it were not. Ask again."
_CUT_SHORT = "The call was cut off at the length limit and was not run. Try a shorter one."


class Agent(Runnable):
    """A model with tools. It works alone, with no store and no Telegram."""

    def __init__(
        self,
        provider: Provider | None = None,
        *,
        instructions: Instructions = "",
        role: str = "",
        tools: Iterable[ToolLike] = (),
        rules: Iterable[Rule] = (),
        max_iterations: int = MAX_ITERATIONS,
        max_parallel_calls: int | None = None,
        temperature: float | None = None,
    ) -> None:
        if max_iterations < 1 or (max_parallel_calls is not None and max_parallel_calls < 1):
            raise ConfigError("max_iterations and max_parallel_calls must be at least 1.")
        super().__init__(provider, instructions, rules)
        self._role = role
        self._max_iterations = max_iterations
        self._max_parallel_calls = max_parallel_calls
        self._temperature = temperature
        self._tools: dict[str, Tool] = {}
        self._toolsets: list[Toolset] = []
        for tool in tools:
            self.add_tool(tool)

    @property
    def tools(self) -> Sequence[Tool]:
        return list(self._offered().values())

    @property
    def toolsets(self) -> Sequence[Toolset]:
        return self._toolsets

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._tools, twin._toolsets = dict(self._tools), list(self._toolsets)
        return twin

    def add_tool(self, tool: ToolLike) -> None:
        added = as_tool(tool)
        if isinstance(added, Toolset):
            self._toolsets.append(added)
        else:
            _add(self._tools, added)

    def _offered(self, lend: Lend = lend_none) -> dict[str, Tool]:
        tools = dict(self._tools)
        for toolset in self._toolsets:
            for tool in toolset.tools or ():
                _add(tools, tool)
        for tool in lend(bool(tools)):
            tools.setdefault(tool.name, tool)
        return tools

    def prefix_for(self, system: str, lend: Lend = lend_none) -> Request:
        if any(toolset.tools is None for toolset in self._toolsets):
            raise ConfigError("The agent's MCP tools are not connected. Use `async with agent:`.")
        specs = tuple(tool.spec for tool in self._offered(lend).values())
        return Request((), system, self._role, specs, temperature=self._temperature)

    async def advance(self, state: RunState, inputs: RunInputs) -> None:
        if self._rules:
            inputs = replace(inputs, policy=inputs.policy.with_rules(self._rules))
        provider = inputs.driver.provider(self.provider)
        prefix = self.prefix_for(inputs.system, inputs.lend)
        if state.steps and state.stop_reason is None:
            _take_over_steps(state, inputs)
        nudge: tuple[Message, ...] = ()
        while state.stop_reason is None:
            if state.calls:
                tools = self._offered(inputs.lend)
                await Dispatch(state, inputs, tools, self._max_parallel_calls).run()
                if state.is_waiting:
                    return
                state.collect_results()
            elif state.slips > 1:
                state.finish("failed", inputs.texts.model_slipped)
            elif state.repeats > 1:
                state.finish("failed", inputs.texts.kept_failing)
            elif state.iterations >= self._max_iterations:
                explanation = inputs.texts.iteration_limit.format(limit=self._max_iterations)
                state.finish("iteration_limit", explanation)
            else:
                messages = [*inputs.history, *state.messages, *nudge]
                request = replace(prefix, messages=messages, text_interval=inputs.text_interval)
                asking = partial(ask, provider, inputs=inputs)
                response, wrote_call = await ask_with_pictures(asking, request, state)
                for name in response.refused_tools:
                    await inputs.driver.report_refused(name)
                reminder = _NOT_A_CALL if wrote_call else _NUDGE
                nudge = () if _accept(response, state, inputs) else (reminder,)
                if state.calls:
                    await inputs.driver.before_calls()


def _add(tools: dict[str, Tool], tool: Tool) -> None:
    if tools.setdefault(tool.name, tool) is not tool:
        raise ConfigError(
            f"Two tools are named {tool.name!r}. Rename one with name=, or a server's with prefix=."
        )


def _take_over_steps(state: RunState, inputs: RunInputs) -> None:
    """Specialists began this run before a deploy. The model must see what they did."""
    for call in list(state.open_calls()):
        call.abandon("its specialist no longer exists. Tell the user")
        report(call, inputs)
    state.gather_exchanges()
    state.steps = {}


def _accept(response: Response, state: RunState, inputs: RunInputs) -> bool:
    """Takes a response into the state. False if it held nothing."""
    state.usage += response.usage
    state.iterations += 1
    text = response.text
    if response.finish == "refused":
        state.finish("refused", text or inputs.texts.refused)
    elif response.tool_calls:
        _accept_calls(response, state)
        for call in state.calls:
            if call.outcome:
                report(call, inputs)
    elif not text.strip():
        state.slips += 1
        return False
    elif response.finish == "truncated":
        state.finish("truncated", f"{text}\n\n{inputs.texts.truncated}", response.message)
    else:
        state.finish("done", text, response.message)
    return True


def _accept_calls(response: Response, state: RunState) -> None:
    refusals: dict[int, tuple[Outcome, str]] = {}
    calls = list(response.tool_calls[: MAX_CALLS + 1])
    for position, one in enumerate(calls):
        if is_nested_deeper(one.arguments, MAX_NESTING):
            calls[position], refusals[position] = replace(one, arguments={}), ("invalid", TOO_DEEP)
    if len(calls) > MAX_CALLS:
        more = len(response.tool_calls) - len(calls)
        refusals[MAX_CALLS] = "not_run", _TOO_MANY.format(most=MAX_CALLS, more=more)
    message = response.message
    if refusals:  # the host's own record of the response no longer matches it
        message = replace(message, tool_calls=tuple(calls), reasoning=None)
    state.messages.append(message)
    if response.text.strip():
        state.remarks.append(response.text)
    state.calls = [
        CallState(f"{state.id}-{state.iterations}-{position}", call)
        for position, call in enumerate(calls)
    ]
    for position, refusal in refusals.items():
        state.calls[position].end(*refusal)
    truncated = response.finish == "truncated"
    if truncated:
        for call in state.calls:
            call.end("not_run", _CUT_SHORT)
    slipped = truncated or any(call.malformed is not None for call in response.tool_calls)
    state.slips = state.slips + 1 if slipped else 0
