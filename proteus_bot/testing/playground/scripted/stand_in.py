"""Answers each kind of request that a bot makes, and suggests what to send it."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from proteus_bot.agent import Tool
from proteus_bot.agent.orchestration import Evaluation, Orchestrator, Routing
from proteus_bot.bot import Bot, factories
from proteus_bot.conversation import sources
from proteus_bot.documents.knowledge.folder import scan
from proteus_bot.errors import ConfigError
from proteus_bot.features.goals.planner import Judgement, Plan
from proteus_bot.llm import Message, Request, ToolCall, ToolResult
from proteus_bot.testing.model import Answer, FakeModel, calls
from proteus_bot.testing.playground.scripted import goals, reading, specialists
from proteus_bot.testing.playground.scripted.example_calls import example_call
from proteus_bot.testing.playground.scripted.phrases import phrases_for
from proteus_bot.testing.playground.scripted.reading import TypedCall
from proteus_bot.testing.playground.scripted.scalars import SOME_FILE
from proteus_bot.testing.playground.scripted.values import Example

_SECONDS_A_WORD = 0.035
_FAILED = "did not succeed"
_INTRODUCTION = (
    "I am a **scripted stand-in**, not a model, so I know only the suggestions below, and a "
    "tool's name followed by its arguments in JSON. The rest is your real bot.\n\n"
    "For real answers, set `LLM_BASE_URL` and `LLM_MODEL` in `.env`."
)


class StandIn:
    def __init__(self, bot: Bot, pace: float = _SECONDS_A_WORD) -> None:
        self._bot, self._agent = bot, bot.definition().agent
        self.model = FakeModel(default=self._answer, pace=pace)

    def phrases(self) -> list[str]:
        """Messages that are safe to send as they are."""
        phrases = [phrase.suggestion for phrase in phrases_for(self._tools)]
        if isinstance(self._agent, Orchestrator) and self._agent.evaluator:
            phrases.append(specialists.FAIL)
        return [*self._knowledge_question(), *phrases]

    def drafts(self) -> dict[str, str]:
        """By their labels, calls to edit and send, for the tools that no phrase reaches."""
        reached = {phrase.call.name for phrase in phrases_for(self._tools) if phrase.call}
        own = {name: example_call(t) for name, t in self._tools.items() if name not in reached}
        return own | specialists.drafts(self._team)

    @property
    def _tools(self) -> dict[str, Tool]:
        """Read each time, since a server's are known only once the bot has started."""
        return {tool.name: tool for tool in self._agent.tools}

    @property
    def _team(self) -> specialists.Team:
        return self._agent.tools_by_specialist if isinstance(self._agent, Orchestrator) else {}

    def _knowledge_question(self) -> list[str]:
        """A file's name counts as part of its passages, so this finds one."""
        if self._bot.knowledge is not None:
            settings = self._bot.settings
            folder = factories.knowledge_from(self._bot.knowledge, settings).folder
            with suppress(ConfigError, ValueError):  # it is missing, or empty
                return [f"Look up {Path(min(scan(folder, settings.data_dir))).stem}"]
        return []

    def _answer(self, request: Request) -> Answer:
        if request.schema:
            return self._fill_in(request.schema, request.messages[0].text)
        asked_at = max(at for at, message in enumerate(request.messages) if message.role == "user")
        text, since = request.messages[asked_at].text, request.messages[asked_at + 1 :]
        results = [message.results for message in since if message.results]
        if goals.is_a_task(text):
            return _retold(results) if results else goals.work(text, request)
        earlier = specialists.retold(reading.outputs_in(text))
        is_halted = f"` {_FAILED}:" in earlier and specialists.own_part(text)
        if not is_halted and (step := self._next_step(text, results, request)):
            return step
        return (earlier + _retold(results)).rstrip() or _in_words(text, request)

    def _fill_in(self, schema: dict[str, Any], text: str) -> BaseModel | str:
        typed, fields = (
            reading.typed_in(reading.latest_message(text)),
            {*schema.get("properties", ())},
        )
        if fields == {*Routing.model_fields}:
            wanted = self._wanted(typed, self._tools)
            return specialists.route([] if isinstance(wanted, str) else wanted, self._team)
        if fields == {*Evaluation.model_fields}:
            return specialists.evaluate(typed)
        if fields == {*Plan.model_fields}:
            return goals.plan(text, self._tools)
        if fields == {*Judgement.model_fields}:
            return Judgement(holds=True, reason="The scripted stand-in lets every condition hold.")
        return json.dumps(Example(schema, {}).value)

    def _wanted(self, typed: str, names: Collection[str]) -> str | list[TypedCall]:
        """The calls that a message asks for, or else a phrase's words."""
        wanted, words = [*reading.calls_in(typed, names)], ""
        phrases = phrases_for(self._tools)
        for line in typed.splitlines():  # messages that queued up arrive as one
            for step in filter(None, (phrase.answer(line) for phrase in phrases)):
                if isinstance(step, str):
                    words = step
                elif step.name in names:
                    wanted.append(TypedCall(step.name, step.arguments))
        return wanted or words

    def _next_step(
        self, text: str, results: Sequence[Sequence[ToolResult]], request: Request
    ) -> str | list[ToolCall]:
        """The calls that come after those of `results`, or words in their place. Or nothing."""
        if "\n[Rewrite the answer" in text:
            return "The evaluator failed my first answer, so this is the **rewrite**."
        if "\n[Merge these" in text:
            return []
        names = [tool.name for tool in request.tools if request.allow_calls]
        wanted = self._wanted(specialists.own_part(text) or reading.typed_in(text), names)
        if isinstance(wanted, str):
            return wanted
        rounds: list[list[ToolCall]] = []
        file = reading.latest_file(request.messages)
        for call in wanted:
            if call.arguments is None:
                tool = self._tools.get(call.name)
                example = f":\n\n{_fenced(example_call(tool))}" if tool else "."
                return f"Write the arguments as a JSON object{example}"
            if SOME_FILE in (written := json.dumps(call.arguments)) and not file:
                return f"`{call.name}` takes a file. Attach one, and then send the call again."
            rounds += [[]] if call.is_later or not rounds else []
            rounds[-1].append(
                calls(call.name, **json.loads(written.replace(SOME_FILE, file or "")))
            )
        has_failed = any(result.is_error for done in results for result in done)
        return [] if has_failed or len(results) >= len(rounds) else rounds[len(results)]


def _in_words(text: str, request: Request) -> str:
    waiting = [f"`{name}` still waits for approval." for name in reading.waiting_tools(text)]
    return "\n\n".join([*waiting, _cited(text, request.messages) or _INTRODUCTION])


def _cited(text: str, history: Sequence[Message] = ()) -> str:
    if not (passage := reading.best_passage(text, history)):
        return ""
    label, words = passage
    quote = "\n".join(f"> {line}" for line in words.splitlines())
    return (
        f"As a scripted stand-in, I can only quote the passage that fits best {label}:\n\n{quote}"
    )


def _retold(rounds: Sequence[Sequence[ToolResult]]) -> str:
    def retell(result: ToolResult) -> str:
        if result.name == sources.TOOL and (cited := _cited(result.text)):
            return cited
        verb = _FAILED if result.is_error else "returned"
        return f"`{result.name}` {verb}:\n\n{_fenced(result.text)}"

    return "\n\n".join(retell(result) for results in rounds for result in results)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
