"""How the stand-in routes: each call goes to a specialist that has its tool."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from proteus_bot.agent import Tool
from proteus_bot.agent.orchestration import Evaluation, Intent, Routing
from proteus_bot.testing.playground.scripted.example_calls import example_call
from proteus_bot.testing.playground.scripted.reading import TypedCall

Team = Mapping[str, Sequence[Tool]]
"""Each specialist's tools, by its name."""

FAIL = "Fail the evaluator"
_PART = re.compile(r"^\[Your part: (.*)\]$", re.MULTILINE)


def route(wanted: Sequence[TypedCall], team: Team) -> Routing:
    """With no intent, the orchestrator turns to its default."""
    intents = [Intent(specialist=_owner(call.name, team), task=_written(call)) for call in wanted]
    if any(call.is_later for call in wanted):
        return Routing(mode="chain", intents=intents)
    return Routing(mode="parallel" if len(intents) > 1 else "single", intents=intents)


def own_part(text: str) -> str | None:
    """The call that the router gave to this step, if it is one of several."""
    return part[1] if (part := _PART.search(text)) else None


def retold(outputs: Sequence[tuple[str, str]]) -> str:
    """Each once, although in a chain each begins with all before it."""
    told = ""
    for name, output in outputs:
        if own := output.removeprefix(told.rstrip()).strip():
            told += f"**{name}:** {own}\n\n"
    return told


def evaluate(typed: str) -> Evaluation:
    if FAIL.lower() in typed.lower():
        return Evaluation(passed=False, feedback="The user asked for it to fail.")
    return Evaluation(passed=True)


def drafts(team: Team) -> dict[str, str]:
    """Messages that put two specialists to work, if two have tools of their own."""
    holders = Counter(tool.name for tools in team.values() for tool in tools)
    own = ([tool for tool in tools if holders[tool.name] == 1] for tools in team.values())
    firsts = [tools[0] for tools in own if tools]
    if len(firsts) < 2:
        return {}
    first, second = map(example_call, firsts[:2])
    return {"Two at once": f"{first}\n{second}", "One, then another": f"{first}\nthen {second}"}


def _owner(tool: str, team: Team) -> str:
    return next(name for name, tools in team.items() if any(one.name == tool for one in tools))


def _written(call: TypedCall) -> str:
    is_json = call.arguments is not None
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False) if is_json else '{…}'}"
