"""How the stand-in works on a goal: it calls the tools that the objective names, in that order.

Nobody is there to check the arguments, so it invents none. They come from the event's data.
"""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from proteus_bot.agent.arguments import Arguments
from proteus_bot.features.goals.planner import MAX_TASKS, Plan, Task
from proteus_bot.llm import Request, ToolCall
from proteus_bot.testing.model import calls

_OBJECTIVE = "Objective: "
_NEEDS = re.compile(r"^It needs the tools ([\w-]+)\.$", re.MULTILINE)
_EVENT = re.compile(r"^Event: (.*)$", re.MULTILINE)
_NO_TOOL = "The scripted stand-in calls only tools that the objective names, and it names none."


def is_a_task(text: str) -> bool:
    """A person's message begins with its time."""
    return text.startswith(_OBJECTIVE)


def plan(situation: str, tools: Collection[str]) -> Plan:
    objective = situation.removeprefix(_OBJECTIVE).partition("\n\n[")[0]
    named = dict.fromkeys(word for word in re.findall(r"[\w-]+", objective) if word in tools)
    tasks = [Task(instruction=f"Call {name}.", tools=[name]) for name in named][:MAX_TASKS]
    return Plan(title=objective[:200], tasks=tasks or [Task(instruction="Report.")])


def work(task: str, request: Request) -> str | ToolCall:
    needed = _NEEDS.findall(task)
    if not (tool := next((tool for tool in request.tools if tool.name in needed), None)):
        return _NO_TOOL
    data = _event_data(task)
    if missing := [name for name in tool.parameters.get("required", ()) if name not in data]:
        return f"The scripted stand-in left out `{tool.name}`: the event has no `{missing[0]}`."
    known = tool.parameters.get("properties", {})
    return calls(tool.name, **{name: value for name, value in data.items() if name in known})


def _event_data(task: str) -> Arguments:
    with suppress(ValueError):  # a long one is cut
        if event := _EVENT.search(task):
            return dict(json.loads(event[1])["data"])
    return {}
