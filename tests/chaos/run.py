"""One chaos run: a crowd writes while faults strike, and then the chats are checked."""

import asyncio
import time
from dataclasses import dataclass
from random import Random

from tests.chaos.cast import Cast
from tests.chaos.faults import Faults
from tests.chaos.host import OUTAGES, Host
from tests.chaos.remains import remains_in
from tests.chaos.report import Report, figures, violations
from tests.chaos.stage import staged

KINDS = ("kill -9", "freeze", "Redis restart", "clean restart", "deploy")
DAY = 86_400


@dataclass(frozen=True)
class Plan:
    """The seed fixes what people do and the faults' order. Timing is the machine's."""

    redis: bool = True
    webhook: bool = True
    replicas: int = 3
    is_paced: bool = False
    """The bot paces its sends, and Telegram enforces its flood limits."""
    chats: int = 200
    """The customers. There are a tenth as many spenders, and as many claimants."""
    updates: int = 5000
    recipients: int = 2000
    cap: int = 300_000
    seed: int = 1
    kinds: tuple[str, ...] = KINDS
    rounds: int = 15
    outages: tuple[str, ...] = OUTAGES
    """The ways in which the model's host is down, one straight after the other."""
    outage_begins: float = 25
    outage_seconds: float = 75
    pause: float = 4
    """The longest that a person waits between two moves."""
    lease_seconds: float = 2
    patience: float = 120
    """How long the crowd may take to finish, once the faults are over."""


async def run(plan, folder):
    faults = Faults(Random(plan.seed), plan.lease_seconds)
    host = Host(faults.model)
    async with host.serving() as env:
        env |= {
            "PROTEUS_LEASE_SECONDS": str(plan.lease_seconds),
            "PROTEUS_SEND_RATE": "30" if plan.is_paced else "0",
            "PROTEUS_USER_DAILY_TOKENS": str(plan.cap),
            "PROTEUS_DAILY_TOKENS": "none",
            "CHAOS_WORK_SECONDS": "0.2",
        }
        setup = {"replicas": plan.replicas, "redis": plan.redis, "webhook": plan.webhook}
        async with staged(folder, env, flood_limits=plan.is_paced, **setup) as stage:
            cast, began = Cast(plan, stage.telegram), time.time()
            await _play(plan, cast, stage, host, faults)
            ended = time.time()
            _keep_logs(folder, cast, host)
            cap = plan.cap * int(1 + ended // DAY - began // DAY)  # it starts anew at 00:00 UTC
            counts = {"seconds": round(ended - began), **dict(sorted(faults.counts.items()))}
            seen = (cast, stage, host, remains_in(await stage.stored()), cap)
            return Report(violations(*seen), counts | figures(*seen))


async def _play(plan, cast, stage, host, faults):
    crowd = {person: asyncio.create_task(act) for person, act in cast.crowd_acts().items()}
    acts = [*crowd.values(), *map(asyncio.create_task, cast.other_acts(stage))]
    approving = asyncio.create_task(cast.approvals.act(stage, plan.pause / 8))

    def busy_chats():
        return [person.chat for person, act in crowd.items() if not act.done()]

    kinds = [kind for kind in plan.kinds if plan.redis or kind != "Redis restart"]
    await asyncio.gather(
        faults.take_down(host, plan.outages, plan.outage_begins, plan.outage_seconds),
        faults.strike(stage, busy_chats, kinds, plan.rounds, plan.pause / 2),
    )
    stage.is_settled = True
    await asyncio.wait(acts, timeout=plan.patience)
    for act in (*acts, approving):
        act.cancel()
    for outcome in await asyncio.gather(*acts, approving, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
    await asyncio.sleep(2 * plan.lease_seconds)  # for whatever a takeover would still repeat


def _keep_logs(folder, cast, host):
    chats = [*(person.chat for person in cast.people), cast.approvals.manager]
    (folder / "chats.txt").write_text("".join(f"{c.id} {m}\n" for c in chats for m in c.transcript))
    (folder / "host.txt").write_text("".join(f"{call}\n" for call in host.calls))
