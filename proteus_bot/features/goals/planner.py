"""The contracts that a model fills in before any work is done, and the calls that ask for them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from proteus_bot.agent import Tool
from proteus_bot.llm import Message, Provider, Request, structured

MAX_TASKS = 8
_PLANNER = """Plan how to reach the objective, in as few tasks as will do. Workers carry them out \
in order, and each sees the results before it. The last one's answer is the report.
The workers' tools:
{tools}"""
_JUDGE = "Say whether this condition holds for the event: {condition}"


class Task(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    instruction: Annotated[str, Field(min_length=1, max_length=2000)]
    tools: list[str] = Field(default_factory=list, description="Those that it will need.")


class Plan(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    title: Annotated[str, Field(min_length=1, max_length=200, description="The goal in a line.")]
    tasks: Annotated[list[Task], Field(min_length=1, max_length=MAX_TASKS)]


class Judgement(BaseModel):
    model_config = ConfigDict(defer_build=True)

    reason: Annotated[str, Field(max_length=1000)] = ""
    holds: bool


async def judge(provider: Provider, condition: str, situation: str) -> Judgement:
    request = Request([Message.user(situation)], role=_JUDGE.format(condition=condition))
    return (await structured(provider, request, Judgement)).value


async def plan(provider: Provider, system: str, tools: Sequence[Tool], situation: str) -> Plan:
    """Raises `StructuredOutputError` if the repairs bring no valid plan."""
    roster = "\n".join(f"- {tool.name}: {tool.spec.description}" for tool in tools) or "none"
    request = Request([Message.user(situation)], system, _PLANNER.format(tools=roster))
    contract = _plan_within(frozenset(tool.name for tool in tools))
    return (await structured(provider, request, contract)).value


@lru_cache(maxsize=16)
def _plan_within(known: frozenset[str]) -> type[Plan]:
    class FeasiblePlan(Plan):
        @model_validator(mode="after")
        def _has_its_tools(self) -> Self:
            if unknown := {name for task in self.tasks for name in task.tools} - known:
                raise ValueError(f"there is no tool {min(unknown)[:64]!r}")
            return self

    FeasiblePlan.__name__ = "plan"  # as errors call it
    return FeasiblePlan
