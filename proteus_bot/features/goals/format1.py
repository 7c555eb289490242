"""Reads what format version 1 stored of a goal."""

from typing import Any

from proteus_bot.agent.format1 import with_tags


def goal(old: dict[str, Any]) -> dict[str, Any]:
    """What it waited for, and its caller, were in its session's state too."""
    del old["waiting"], old["caller"], old["outages"]
    return old | {"run": with_tags(old["run"])}


def state(old: dict[str, Any]) -> dict[str, Any]:
    waits = [{"kind": "verdict", "approval": approval} for approval in old["cards"]]
    return {"waiting": {"waits": waits}, "caller": old["caller"]}
