"""Routes a message to specialists: one, a chain, or several at once with a merge.

Every step is a `RunState` inside the turn's own, or a note in it. So advancing is always done from
the top: finished steps fall through at no cost, and the first open one goes on.
"""

import asyncio
import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeVar

from pydantic import BaseModel

from proteus_bot.agent.events import Progress, TextRetracted
from proteus_bot.agent.inputs import Lend, RunInputs, lend_none
from proteus_bot.agent.loop import MAX_ITERATIONS, Agent
from proteus_bot.agent.policy import Rule
from proteus_bot.agent.runnable import Instructions, Runnable
from proteus_bot.agent.state import RunState
from proteus_bot.agent.tools import Tool, ToolLike, Toolset, as_tool
from proteus_bot.errors import ConfigError
from proteus_bot.llm import (
    BadRequestError,
    LLMError,
    Message,
    Provider,
    Request,
    StructuredOutputError,
    TextDelta,
    structured,
)
from proteus_bot.logs import get_logger

log = get_logger(__name__)

Model = TypeVar("Model", bound=BaseModel)

MAX_INTENTS = 8
_RECENT_MESSAGES = 6
_RECENT_CHARS = 600
_ROUTER = """Route the user's latest message to these specialists:
{roster}
Give one intent for each thing that it asks, with the specialist and its part of the task.
The mode is "single" for one specialist, "chain" when each needs the output of the one before, \
and "parallel" when they are independent."""
_EVALUATOR = "Judge the answer by these criteria. If it fails, say what to change.\n{criteria}"
_REWRITE = "[Rewrite the answer. Reply with it alone. Feedback: {feedback}]"
_NO_FEEDBACK = "It must meet these criteria. {criteria}"
_STAND_IN = "The specialist for this task is gone, with its tools. Say plainly what was not done."
_PART_FAILED = "[This specialist failed. Tell the user that its part was not answered.]"


@dataclass(frozen=True)
class Specialist:
    name: str
    description: str
    """For the router: which messages are this specialist's."""
    role: str = ""
    """For the specialist: added to the shared instructions."""
    tools: Sequence[ToolLike] = ()
    provider: Provider | None = None


@dataclass(frozen=True)
class Evaluator:
    """Holds an answer back until it meets `criteria`, or has been rewritten `retries` times."""

    criteria: str
    retries: int = 1
    provider: Provider | None = None
    otherwise: str | None = None
    """Said in place of an answer that never passes. Without it, the last rewrite is sent."""


class Intent(BaseModel):
    specialist: str
    task: str = ""


class Routing(BaseModel):
    mode: Literal["single", "chain", "parallel"]
    intents: list[Intent]


class Evaluation(BaseModel):
    passed: bool
    feedback: str = ""


class Orchestrator(Runnable):
    """An agent made of specialists, with a model call that routes each message among them."""

    def __init__(
        self,
        specialists: Sequence[Specialist],
        provider: Provider | None = None,
        *,
        instructions: Instructions = "",
        default: str | None = None,
        evaluator: Evaluator | None = None,
        rules: Iterable[Rule] = (),
        max_iterations: int = MAX_ITERATIONS,
    ) -> None:
        """`default` takes what cannot be routed. It is the first specialist unless named."""
        super().__init__(provider, instructions, rules)
        self.evaluator = evaluator
        self._agents = {
            one.name: Agent(
                one.provider or provider,
                role=one.role,
                tools=one.tools,
                max_iterations=max_iterations,
            )
            for one in specialists
        }
        if not specialists or len(self._agents) < len(specialists):
            raise ConfigError("An Orchestrator needs specialists, each with a name of its own.")
        self._default = default or specialists[0].name
        if self._default not in self._agents:
            raise ConfigError(f"The default {default!r} is not one of {list(self._agents)}.")
        known = {tool.name: tool for tool in self.tools}  # a stored flow finds its own by name
        for tool in (tool for agent in self._agents.values() for tool in agent.tools):
            twin = known[tool.name]
            if (tool.is_flow or twin.is_flow) and tool.function != twin.function:
                raise ConfigError(
                    f"Two tools are named {tool.name!r}, and one is a flow. Rename one."
                )
        self._roster = "\n".join(f"- {one.name}: {one.description}" for one in specialists)
        # Merges and rewrites have no tools, so they cannot repeat a side effect.
        self._writer = Agent(provider)
        self._stand_in = Agent(provider, role=_STAND_IN)

    @property
    def tools(self) -> Sequence[Tool]:
        return list({t.name: t for agent in self._agents.values() for t in agent.tools}.values())

    @property
    def tools_by_specialist(self) -> dict[str, Sequence[Tool]]:
        return {name: agent.tools for name, agent in self._agents.items()}

    @property
    def toolsets(self) -> Sequence[Toolset]:
        return [toolset for agent in self._agents.values() for toolset in agent.toolsets]

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._agents = {name: agent.copy() for name, agent in self._agents.items()}
        return twin

    def add_tool(self, tool: ToolLike) -> None:
        """Gives it to every specialist."""
        shared = as_tool(tool)
        for agent in self._agents.values():
            agent.add_tool(shared)

    def prefix_for(self, system: str, lend: Lend = lend_none) -> Request:
        """That of the specialist with the most tools, since the history must fit beside any."""
        largest = max(self._agents.values(), key=lambda a: sum(t.spec.tokens for t in a.tools))
        return largest.prefix_for(system, lend)

    async def advance(self, state: RunState, inputs: RunInputs) -> None:
        inputs = replace(inputs, policy=inputs.policy.with_rules(self._rules))
        if state.iterations:  # a plain agent began this run before a deploy
            await self._best_for(state).advance(state, inputs)
            return
        routing = await self._route(state, inputs)
        last_inputs = _unheard(inputs) if self.evaluator else inputs
        follow = self._fan_out if routing.mode == "parallel" else self._chain
        answer = await follow(routing.intents, state, last_inputs)
        if answer and self.evaluator:
            answer = await self._evaluate(self.evaluator, answer, state, last_inputs)
            inputs.emit(TextDelta(answer.text))
        if answer and answer.stop_reason:
            state.finish(answer.stop_reason, answer.text)

    async def _consult(self, intent: Intent, step: RunState, inputs: RunInputs) -> None:
        if step.stop_reason is None:
            with inputs.driver.tracer.agent(intent.specialist):
                await self._agents.get(intent.specialist, self._stand_in).advance(step, inputs)

    def _tools_in(self, state: RunState, step: str) -> Sequence[Tool]:
        if not step:
            return self._best_for(state).tools
        return self._agents.get(step.partition(":")[2], self._stand_in).tools

    def _best_for(self, state: RunState) -> Agent:
        """The specialist that has most of the tools of the run's open calls."""
        called = {call.call.name for call in state.open_calls()}
        agents = [self._agents[self._default], *self._agents.values()]
        return max(agents, key=lambda agent: len(called & {tool.name for tool in agent.tools}))

    async def _route(self, state: RunState, inputs: RunInputs) -> Routing:
        """Settled once, so that a deploy which changes the specialists moves no step."""
        if "route" not in state.notes:
            state.notes["route"] = (await self._choose(state, inputs)).model_dump_json()
        return Routing.model_validate_json(state.notes["route"])

    async def _choose(self, state: RunState, inputs: RunInputs) -> Routing:
        # Only a run of format version 1 has steps by now. Their names say who was chosen.
        begun = [name.partition(":")[2] for name in state.steps if name[0].isdigit()]
        fallback = Routing(mode="single", intents=[Intent(specialist=[*begun, self._default][0])])
        if "routing" not in state.notes and (begun or len(self._agents) == 1):
            return fallback
        question = Message.user(_in_conversation(state, inputs))
        request = Request([question], _ROUTER.format(roster=self._roster))
        routing = await _noted("routing", request, fallback, self.provider, state, inputs)
        names = {name.casefold(): name for name in (*self._agents, *begun)}
        intents = [
            Intent(specialist=names[intent.specialist.casefold()], task=intent.task)
            for intent in routing.intents[:MAX_INTENTS]
            if intent.specialist.casefold() in names
        ]
        if not intents:
            return fallback
        if len({intent.specialist for intent in intents}) == 1 and routing.mode != "chain":
            return Routing(mode="single", intents=intents[:1])
        return Routing(mode="chain" if routing.mode == "chain" else "parallel", intents=intents)

    async def _chain(
        self, intents: list[Intent], state: RunState, inputs: RunInputs
    ) -> RunState | None:
        """The last step, or the first that failed. None while one is pending."""
        brief = ""
        for position, intent in enumerate(intents):
            task = f"[Your part: {intent.task}]{brief}" if len(intents) > 1 else ""
            step = _step(state, f"{position}:{intent.specialist}", task)
            is_last = position == len(intents) - 1
            await self._consult(intent, step, inputs if is_last else _unheard(inputs))
            if is_last and not self.evaluator:
                state.remarks += step.remarks
                step.remarks = []
            if step.stop_reason != "done":
                break
            brief += f"\n\n[From {intent.specialist}:]\n{step.text}"
            await inputs.driver.save()
        return step if step.stop_reason else None

    async def _fan_out(
        self, intents: list[Intent], state: RunState, inputs: RunInputs
    ) -> RunState | None:
        async def advance(intent: Intent, step: RunState) -> None:
            await self._consult(intent, step, _unheard(inputs))
            await inputs.driver.save()

        steps = [
            (intent, _step(state, f"{position}:{intent.specialist}", f"[Your part: {intent.task}]"))
            for position, intent in enumerate(intents)
        ]
        # A failure cancels no sibling, whose tool would be cut off with its outcome unknown.
        ends = await asyncio.gather(*(advance(*each) for each in steps), return_exceptions=True)
        _bear_failures([step for _, step in steps], ends)
        if state.is_waiting:
            return None
        parts = "".join(f"\n\n[From {intent.specialist}:]\n{step.text}" for intent, step in steps)
        merge = _step(state, "merge", f"[Merge these into one answer for the user.]{parts}")
        await self._writer.advance(merge, replace(inputs, lend=lend_none))
        return merge

    async def _evaluate(
        self, evaluator: Evaluator, answer: RunState, state: RunState, inputs: RunInputs
    ) -> RunState:
        system = _EVALUATOR.format(criteria=evaluator.criteria)
        provider = evaluator.provider or self.provider
        findings = "".join(
            f"\n\n[Result of {result.name}:]\n{result.text}"
            for step in state.steps.values()
            for message in step.messages
            for result in message.results
        )
        is_strict = evaluator.otherwise is not None
        unread = Evaluation(passed=False)
        for attempt in range(evaluator.retries + is_strict):
            if answer.stop_reason not in ("done", "truncated"):
                return answer  # the bot's own words on why there is no answer
            draft = f"{findings}\n\n[Answer:]\n{answer.text}"
            request = Request([Message.user(_in_conversation(state, inputs) + draft)], system)
            verdict = await _noted(
                f"evaluation:{attempt}", request, unread, provider, state, inputs
            )
            if verdict.passed:
                return answer
            if attempt < evaluator.retries:
                feedback = verdict.feedback or _NO_FEEDBACK.format(criteria=evaluator.criteria)
                brief = _REWRITE.format(feedback=feedback) + draft
                rewrite = _step(state, f"rewrite:{attempt}", brief)
                await self._writer.advance(rewrite, replace(inputs, lend=lend_none))
                await inputs.driver.save()
                answer = rewrite if rewrite.stop_reason == "done" else answer
        if evaluator.otherwise is None:
            return answer
        return RunState([], stop_reason="refused", text=evaluator.otherwise)


def _bear_failures(steps: list[RunState], ends: Sequence[BaseException | None]) -> None:
    """Ends each step whose model failed, so that the others' work still reaches the user."""
    for error in filter(None, ends):
        # Whoever drives the run may mend a refused request, as by compacting, and advance again.
        if all(ends) or isinstance(error, BadRequestError) or not isinstance(error, LLMError):
            raise error
    for step, end in zip(steps, ends, strict=True):
        if end:
            log.error("A specialist's model failed: %s: %s", type(end).__name__, end)
            step.finish("failed", _PART_FAILED)


async def _noted(
    name: str,
    request: Request,
    fallback: Model,
    provider: Provider | None,
    state: RunState,
    inputs: RunInputs,
) -> Model:
    """Asks for a structured answer once in the life of a run."""
    if name not in state.notes:
        try:
            answer = await structured(inputs.driver.provider(provider), request, type(fallback))
            value, usage = answer.value, answer.usage
        except StructuredOutputError as error:
            log.warning("The model's %s was unreadable, so the default is used", name)
            value, usage = fallback, error.usage
        state.usage += usage
        state.notes[name] = value.model_dump_json()
        await inputs.driver.save()
    return fallback.model_validate_json(state.notes[name])


def _step(state: RunState, name: str, brief: str) -> RunState:
    question = state.messages[0]
    return state.step(name, [replace(question, text=f"{question.text}\n\n{brief}".rstrip())])


def _unheard(inputs: RunInputs) -> RunInputs:
    """For a step whose text is not the answer. Its tools are still reported."""

    def emit(event: Progress) -> None:
        if not isinstance(event, TextDelta | TextRetracted):
            inputs.emit(event)

    return replace(inputs, emit=emit, streams=False)


def _in_conversation(state: RunState, inputs: RunInputs) -> str:
    """The user's message, after enough of what came before to make sense of it."""
    spoken = [message for message in inputs.history if message.text][-_RECENT_MESSAGES:]
    recent = "\n".join(f"{message.role}: {message.text[:_RECENT_CHARS]}" for message in spoken)
    return f"{recent}\n\nLatest message:\n{state.messages[0].text}".strip()
