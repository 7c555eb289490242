"""Reads what format version 1 stored of a conversation."""

from typing import Any

from proteus_bot.agent.format1 import with_tags


def state(old: dict[str, Any]) -> dict[str, Any]:
    parked = [
        {
            "run_id": one["run_id"],
            "origin": one["origin"],
            "waiting": {
                "waits": [{"kind": "verdict", "approval": a} for a in one["approvals"]],
                "closing": one["withdrawn"],
            },
            "since": one["since"],
            "was_answered": one["was_decided"],
        }
        for one in old.pop("suspended")
    ]
    return old | {"active": with_tags(old["active"]), "parked": parked}


def turn(old: list[Any]) -> dict[str, Any]:
    return {"messages": with_tags(old)}


def parked_run(old: dict[str, Any]) -> dict[str, Any]:
    """Its history was one flat list, in which each user's message begins a turn."""
    turns: list[list[Any]] = []
    for message in with_tags(old["history"]):
        if message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return {"turns": turns, "run": with_tags(old["run"])}
