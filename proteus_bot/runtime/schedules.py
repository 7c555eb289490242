"""The author's recurring jobs. Each is a standing session whose state is its next time."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from proteus_bot.agent import Chat, User
from proteus_bot.agent.concurrency import call
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation.upkeep import announce
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.hooks import notify
from proteus_bot.runtime.records import DAY
from proteus_bot.runtime.runner import Handler
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.timetable import marked_if_late, next_time
from proteus_bot.store import LeaseLost, Release, StoreUnavailable

log = logging.getLogger(__name__)

LANE = "job"
_OFFER_AGAIN_SECONDS = 20.0


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    function: Callable[..., Any]
    cron: str
    zone: str
    chat: Chat | None
    idempotent: bool
    timeout: float | None

    @property
    def session(self) -> str:
        """With the timetable in it, so that a changed one does not wait for the old one's time."""
        return f"{LANE}:{self.name}:{self.cron}:{self.zone}"


class Schedules(Handler):
    def __init__(self, runtime: Runtime, jobs: Iterable[Job]) -> None:
        self._runtime = runtime
        self.jobs = {job.session: job for job in jobs}

    async def handle(self, hold: Hold) -> Release:
        job, state = self.jobs.get(hold.session), hold.lease.state
        since = hold.items[0].at if hold.items else hold.now()
        if job is None:
            return _retire(hold, float(state or since))
        due = float(state) if state else next_time(job.cron, job.zone, since)
        if due <= hold.now():
            if not job.idempotent:  # like a tool, it is not run twice
                _move_on(hold, job)
                await hold.commit()
            await self._run(hold, job, due)
            return Release(_move_on(hold, job), waiting=True)
        hold.staged.state = repr(due).encode()
        return Release(due, waiting=True)

    def give_up(self, hold: Hold, reason: str) -> None:
        """Skips this time, and keeps the job."""
        _move_on(hold, self.jobs[hold.session])

    async def _run(self, hold: Hold, job: Job, due: float) -> None:
        runtime, began = self._runtime, hold.now()
        user = User(f"job:{job.name}", job.name)
        context = runtime.context(hold, user, job.chat, f"job:{job.name}:{due:.0f}")
        try:
            async with asyncio.timeout(job.timeout):
                text = await call(job.function, context)
        except (LeaseLost, StoreUnavailable):
            raise
        except Exception as error:
            log.exception("The job %s raised", job.name)
            await notify(runtime.hooks.on_error, context, error)
            return
        if not (job.chat and text and isinstance(text, str)):
            return
        if job.chat.channel not in runtime.channels:
            log.warning("Dropped a message for %s, since its channel is not set up", job.chat.key)
        else:
            reply = Reply(marked_if_late(text, due, job.zone, began, runtime.texts), True)
            announce(runtime, hold, job.chat, reply, f"The scheduled job {job.name} ran.")


def _move_on(hold: Hold, job: Job) -> float:
    due = next_time(job.cron, job.zone, hold.now())
    hold.staged.state = repr(due).encode()
    return due


def _retire(hold: Hold, due: float) -> Release:
    """This code has no such job, but in a rolling deploy another replica may. It gets a day."""
    if hold.now() < due + DAY:
        return Release(max(due, hold.now() + _OFFER_AGAIN_SECONDS), waiting=True)
    hold.consume(hold.items)
    hold.staged.state = b""
    return Release()
