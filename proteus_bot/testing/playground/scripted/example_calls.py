"""Writes out a call that its tool accepts.

A schema does not tell all that a validator asks. So each example is put to the tool's own
validator, and only the choices at the places that it objects to are changed.
"""

import copy
import heapq
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from proteus_bot.agent import Tool
from proteus_bot.agent.arguments import Arguments
from proteus_bot.errors import problems_of
from proteus_bot.redaction import redact
from proteus_bot.sent import Attachment, knowing
from proteus_bot.testing.playground.scripted.scalars import SOME_FILE, moments_near
from proteus_bot.testing.playground.scripted.values import Choice, Example, Picks, Place

_MOST_TRIES = 500
_JSON_PATH = re.compile(r"\$(\S*): ")  # how the check of an MCP tool begins its complaint


class Objection(NamedTuple):
    words: str
    places: list[Place]
    bounds: tuple[object, ...] = ()
    """Those that the first place has broken."""


def example_call(tool: Tool) -> str:
    """A message that makes the stand-in call this tool. If it is not valid, it says why."""
    arguments, objection = _search(tool)
    call = f"{tool.name} {json.dumps(arguments, ensure_ascii=False)}"
    if objection:
        return f"{call}\n(No valid example could be made, so edit this one. {objection.words})"
    return call


def objection_to(tool: Tool, arguments: Arguments) -> Objection | None:
    try:
        with knowing({SOME_FILE: Attachment("example.txt", "text/plain", 0, "", _no_bytes)}):
            tool.validate(copy.deepcopy(tool.convert(arguments)))
    except ValidationError as error:
        places = [_within(arguments, problem["loc"]) for problem in error.errors()]
        bounds = tuple(error.errors()[0].get("ctx", {}).values())
        return Objection(problems_of(error, "The arguments", 3), [*dict.fromkeys(places)], bounds)
    except Exception as error:  # a validator of the author's may raise anything
        path = _JSON_PATH.match(str(error))
        steps = re.findall(r"[^.\[\]']+", path[1] if path else "")
        place = _within(arguments, tuple(int(s) if s.isdecimal() else s for s in steps))
        return Objection(redact(str(error)), [place])
    return None


def _search(tool: Tool) -> tuple[Arguments, Objection | None]:
    """Best first: it goes on from the example with the fewest places at fault."""
    tried: set[frozenset[tuple[Choice, int | str]]] = set()
    failed: list[tuple[int, int, Picks, Example, Objection]] = []
    fresh: Iterator[Picks] = iter([{}])
    nearest = None
    while True:
        for picks in fresh:
            if (key := frozenset(picks.items())) in tried or len(tried) >= _MOST_TRIES:
                continue
            tried.add(key)
            try:
                example = Example(tool.spec.parameters | {"type": "object"}, picks)
            except (TypeError, ValueError):  # a server's schema may hold anything
                return {}, Objection("Its schema cannot be read.", [])
            if not (objection := objection_to(tool, example.value)):
                return example.value, None
            heapq.heappush(failed, (len(objection.places), len(tried), picks, example, objection))
            if nearest is None or len(objection.places) < len(nearest[1].places):
                nearest = example.value, objection
                break
        if not failed:
            assert nearest
            return nearest
        fresh = _changed(*heapq.heappop(failed)[2:])


def _changed(picks: Picks, example: Example, objection: Objection) -> Iterator[Picks]:
    """Each with one other choice: at or in the first place at fault, and then around it."""
    fault = objection.places[0]
    for bound in objection.bounds:
        yield from ({**picks, (fault, "value"): moment} for moment in moments_near(bound))
    inside = [choice for choice in example.choices if choice[0][: len(fault)] == fault]
    around = [c for c in example.choices if c not in inside and c[0] == fault[: len(c[0])]]
    for choice in (*reversed(inside), *reversed(around)):
        for option in range(example.choices[choice]):
            yield {c: n for c, n in {**picks, choice: option}.items() if n}


def _within(value: Any, location: Place) -> Place:
    """Without the steps that are not in the value, such as the names of a union's members."""
    place = []
    for step in location:
        keys = range(len(value)) if isinstance(value, list) else value
        if isinstance(value, list | dict) and step in keys:
            place.append(step)
            value = value[step]  # type: ignore[index]
    return tuple(place)


async def _no_bytes() -> bytes:
    return b""
