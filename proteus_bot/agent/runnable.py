"""`run`, `stream` and `resume`, written once over whatever can advance a `RunState`."""

import asyncio
import copy
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Self, TypedDict, Unpack

from proteus_bot.agent.calling import call
from proteus_bot.agent.context import Context
from proteus_bot.agent.dispatch import Dispatch
from proteus_bot.agent.events import AgentEvent, Finished, Progress, Result
from proteus_bot.agent.inputs import Confirm, Lend, RunInputs, lend_none
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.signature import check_parameters
from proteus_bot.agent.state import RunState, SavedRun
from proteus_bot.agent.tools import Tool, ToolLike, Toolset
from proteus_bot.llm import Message, Provider, Request, TextDelta
from proteus_bot.tasks import cancel

Instructions = str | Callable[[Context], str | Awaitable[str]]


class RunOptions(TypedDict, total=False):
    context: Context
    confirm: Confirm
    """Decides gated calls on the spot. Without it, a gated call leaves the run pending."""


class Runnable(ABC):
    """Whatever answers messages with a model: an `Agent` or an `Orchestrator`."""

    def __init__(
        self, provider: Provider | None, instructions: Instructions, rules: Iterable[Rule]
    ) -> None:
        self.provider, self.instructions, self._rules = provider, instructions, tuple(rules)
        if not isinstance(instructions, str):
            check_parameters(instructions, "the instructions", "ctx")
        for rule in self._rules:
            check_parameters(rule, "a policy rule", "action")

    @abstractmethod
    async def advance(self, state: RunState, inputs: RunInputs) -> None:
        """Goes on from `state` until it has a stop reason, or only waits for decisions."""

    async def judge_edits(self, state: RunState, inputs: RunInputs) -> None:
        """Answers the edits that approvers have proposed. No model is asked, and no tool runs."""
        inputs = replace(inputs, policy=inputs.policy.with_rules(self._rules))
        for step, run in {"": state, **state.steps}.items():
            tools = {tool.name: tool for tool in self._tools_in(state, step)}
            await Dispatch(run, inputs, tools, None).judge_edits()

    def _tools_in(self, state: RunState, step: str) -> Sequence[Tool]:
        """Those that the run's step of that name may call. With no name, the run itself."""
        return self.tools

    @abstractmethod
    def prefix_for(self, system: str, lend: Lend = lend_none) -> Request:
        """`prefix`, where the instructions have been worked out already."""

    @abstractmethod
    def copy(self) -> Self:
        """One that tools can be added to, with this one left as it is."""

    @abstractmethod
    def add_tool(self, tool: ToolLike) -> None: ...

    @property
    @abstractmethod
    def tools(self) -> Sequence[Tool]: ...

    @property
    def rules(self) -> Sequence[Rule]:
        return self._rules

    @property
    def toolsets(self) -> Sequence[Toolset]:
        return ()

    async def __aenter__(self) -> Self:
        """Connects its MCP servers. An agent that has none need not be entered."""
        async with AsyncExitStack() as stack:
            for toolset in self.toolsets:
                await stack.enter_async_context(toolset)
            _ = self.tools  # finds two of one name now, and not in someone's turn
            stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with AsyncExitStack() as stack:
            for toolset in self.toolsets:
                stack.push_async_exit(toolset)

    async def system(self, context: Context) -> str:
        """The instructions, for this user and chat."""
        if isinstance(self.instructions, str):
            return self.instructions
        system: str = await call(self.instructions, context)
        return system

    async def prefix(self, context: Context) -> Request:
        """What every request of a conversation begins with."""
        return self.prefix_for(await self.system(context))

    async def run(
        self, prompt: str | Message, history: Sequence[Message] = (), **options: Unpack[RunOptions]
    ) -> Result:
        return await self._drive(_begin(prompt), RunInputs(history=history, **options))

    def stream(
        self, prompt: str | Message, history: Sequence[Message] = (), **options: Unpack[RunOptions]
    ) -> AsyncGenerator[AgentEvent, None]:
        """Text and tool events as they happen. The last event is `Finished`."""
        return self._events(_begin(prompt), RunInputs(history=history, **options))

    async def resume(
        self, state: SavedRun, decisions: Mapping[str, bool], **options: Unpack[RunOptions]
    ) -> Result:
        """Goes on with a pending run. `decisions` maps pending calls' ids to approve or deny."""
        return await self._drive(
            _decided(state, decisions), RunInputs(history=state.history, **options)
        )

    def resume_stream(
        self, state: SavedRun, decisions: Mapping[str, bool], **options: Unpack[RunOptions]
    ) -> AsyncGenerator[AgentEvent, None]:
        """`resume`, with the events of `stream`."""
        return self._events(_decided(state, decisions), RunInputs(history=state.history, **options))

    async def _drive(self, run: RunState, inputs: RunInputs) -> Result:
        await self.advance(run, replace(inputs, system=await self.system(inputs.context)))
        if run.stop_reason:
            return Result(run.text, run.stop_reason, run.messages, run.total_usage(), [], None)
        text, run.remarks = "\n\n".join(run.remarks), []
        saved = SavedRun(list(inputs.history), run)
        return Result(text, "pending", [], run.total_usage(), run.pending(), saved)

    async def _events(self, run: RunState, inputs: RunInputs) -> AsyncGenerator[AgentEvent, None]:
        queue: asyncio.Queue[Progress | None] = asyncio.Queue()
        inputs = replace(inputs, emit=queue.put_nowait, streams=True)
        task = asyncio.create_task(self._drive(run, inputs))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        said: list[str] = []
        try:
            while event := await queue.get():
                if isinstance(event, TextDelta):
                    said.append(event.text)
                else:
                    said.clear()
                yield event
            result = task.result()
            # No model wrote why the run ended early, yet one who shows only the text must see it.
            unsaid = result.text.removeprefix("".join(said))
            if unsaid and result.stop_reason not in ("done", "pending"):
                yield TextDelta(unsaid)
            yield Finished(result)
        finally:
            await cancel(task)


def _decided(state: SavedRun, decisions: Mapping[str, bool]) -> RunState:
    run = copy.deepcopy(state.run)
    waiting = {one.id: one for one in run.open_calls() if one.stage == "asking"}
    if unknown := decisions.keys() - waiting:
        raise ValueError(f"No call {min(unknown)!r} is pending. These are: {list(waiting)}.")
    for call_id, approved in decisions.items():
        waiting[call_id].decide(approved is True)
    return run


def _begin(prompt: str | Message) -> RunState:
    return RunState([Message.user(prompt) if isinstance(prompt, str) else prompt])
