"""One chaos run: a crowd writes while faults strike, and then the chats are checked."""

import asyncio
import math
import time
from collections import Counter
from dataclasses import dataclass
from random import Random

from proteus_bot.testing import FakeModel, ModelServer
from tests.chaos.crowd import Person
from tests.chaos.faults import Faults
from tests.chaos.stage import staged

KINDS = ("kill -9", "freeze", "Redis restart", "clean restart")


@dataclass(frozen=True)
class Plan:
    """The seed fixes what people do and the faults' order. Timing is the machine's."""

    redis: bool = True
    webhook: bool = True
    replicas: int = 3
    chats: int = 200
    updates: int = 5000
    seed: int = 1
    kinds: tuple[str, ...] = KINDS
    rounds: int = 10
    pause: float = 4
    """The longest that a person waits between two moves."""
    lease_seconds: float = 2
    patience: float = 120
    """How long the crowd may take to finish, once the faults are over."""


@dataclass(frozen=True)
class Report:
    violations: dict[str, int]
    figures: dict[str, int]


async def run(plan, folder):
    faults = Faults(Random(plan.seed), plan.lease_seconds)
    async with ModelServer(FakeModel(default=faults.model, pace=0.03)) as model:
        env = model.env() | {
            "PROTEUS_LEASE_SECONDS": str(plan.lease_seconds),
            "PROTEUS_SEND_RATE": "0",
            "CHAOS_WORK_SECONDS": "0.2",
        }
        setup = {"replicas": plan.replicas, "redis": plan.redis, "webhook": plan.webhook}
        async with staged(folder, env, **setup) as stage:
            began = time.monotonic()
            people = await _play(plan, stage, faults)
            transcripts = (f"{p.chat.id} {m}\n" for p in people for m in p.chat.transcript)
            (folder / "chats.txt").write_text("".join(transcripts))
            return _report(stage, people, faults, time.monotonic() - began)


async def _play(plan, stage, faults):
    people = [
        Person(stage.telegram, user, Random(f"{plan.seed}/{user}"))
        for user in range(1, plan.chats + 1)
    ]
    acts = [asyncio.create_task(p.act(plan.updates // plan.chats, plan.pause)) for p in people]

    def busy_chats():
        return [person.chat for person, act in zip(people, acts, strict=True) if not act.done()]

    kinds = [kind for kind in plan.kinds if plan.redis or kind != "Redis restart"]
    await faults.strike(stage, busy_chats, kinds, plan.rounds, plan.pause / 2)
    await asyncio.wait(acts, timeout=plan.patience)
    for act in acts:
        act.cancel()
    for outcome in await asyncio.gather(*acts, return_exceptions=True):
        if isinstance(outcome, Exception) and not isinstance(outcome, TimeoutError):
            raise outcome  # a timeout shows as a message that is unanswered
    await asyncio.sleep(2 * plan.lease_seconds)  # for whatever a takeover would still repeat
    return people


def _report(stage, people, faults, seconds):
    refunds = stage.refunds()
    runs = Counter(mark for mark, _ in refunds)
    approved_at = {mark: at for person in people for mark, at in person.approved_at.items()}

    def marks_of(words):
        return set().union(*(person.marks_of(words) for person in people))

    approved, unknown = marks_of("Approved by"), marks_of("The outcome is unknown")
    refused = marks_of("Withdrawn") | marks_of("Denied by")
    violations = {
        "unanswered": sum(person.unanswered() for person in people),
        "out of order": sum(person.out_of_order() for person in people),
        "gated calls run twice": sum(count > 1 for count in runs.values()),
        "gated calls run unapproved": sum(
            mark in refused or at < approved_at.get(mark, math.inf) for mark, at in refunds
        ),
        "approved calls dropped in silence": len(approved - runs.keys() - unknown),
    }
    figures = {
        "seconds": round(seconds),
        "updates": sum(person.updates for person in people),
        "delivered twice": sum(person.duplicates for person in people),
        **dict(sorted(faults.counts.items())),
        "429": sum(call.status == 429 for call in stage.telegram.refusals),
        "messages from the bot": sum(len(person.chat.messages) for person in people),
        "repeated messages": sum(person.repeated_messages() for person in people),
        "gated calls run": len(runs),
        "outcomes reported as unknown": len(unknown),
    }
    return Report(violations, figures)
