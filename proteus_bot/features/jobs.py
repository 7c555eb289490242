"""The author's recurring jobs. Each is a standing session whose state is its next time."""

from collections.abc import Mapping
from dataclasses import dataclass

from proteus_bot.agent.calling import Failed, attempt
from proteus_bot.chat import User
from proteus_bot.conversation.announcements import Announcer
from proteus_bot.features.builtin import BuiltIn, Core, Service
from proteus_bot.features.cron import marked_if_late, next_time
from proteus_bot.features.declarations import Job
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Channels, Reply
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.readers import language_in
from proteus_bot.runs.contexts import Contexts
from proteus_bot.runs.hooks import Hooks
from proteus_bot.sessions.held import HeldSession
from proteus_bot.sessions.lanes import Lane, Processor
from proteus_bot.sessions.records import DAY
from proteus_bot.store import Release, SessionStore

log = get_logger(__name__)

LANE = "job"
_OFFER_AGAIN_SECONDS = 20.0


@dataclass(frozen=True)
class Jobs(Service, Processor):
    """Runs each job when it is due. A job's chat is in the code, so there is nothing to erase, and
    what it sends to a chat's old id is passed on by the outbox."""

    by_session: Mapping[str, Job]
    contexts: Contexts
    announcer: Announcer
    channels: Channels
    hooks: Hooks
    store: SessionStore
    languages: Languages
    observer: Observer

    def lanes(self) -> Mapping[str, Lane]:
        return {LANE: Lane(self, standing=list(self.by_session))}

    async def process(self, session: HeldSession) -> Release:
        job, state = self.by_session.get(session.id), session.state
        since = session.items[0].at if session.items else session.now()
        if job is None:
            return _retire(session, float(state or since))
        due = float(state) if state else next_time(job.cron, job.zone, since)
        if due <= session.now():
            if not job.idempotent:  # like a tool, it is not run twice
                _move_on(session, job)
                await session.commit()
            with self.observer.tracer.work(f"job {job.name}", session.id):
                await self._run(session, job, due)
            return Release(_move_on(session, job), waiting=True)
        session.stage_state(repr(due).encode())
        return Release(due, waiting=True)

    async def give_up(self, session: HeldSession, reason: str) -> None:
        """Skips this time, and keeps the job."""
        _move_on(session, self.by_session[session.id])

    async def _run(self, session: HeldSession, job: Job, due: float) -> None:
        user, began = User(f"job:{job.name}", job.name), session.now()
        context = self.contexts.make(session, user, job.chat, f"job:{job.name}:{due:.0f}")
        text = await attempt(job.function, context, timeout=job.timeout)
        if isinstance(text, Failed):
            log.error("The job %s raised", job.name, exc_info=text.error)
            self.observer.tracer.fail(text.error)
            await self.hooks.report_error(context, text.error)
        if not (job.chat and text and isinstance(text, str)):
            return
        if job.chat.channel not in self.channels:
            log.warning("Dropped a message for %s, since its channel is not set up", job.chat.key)
        else:
            texts = self.languages.texts(await language_in(self.store, job.chat))
            reply = Reply(marked_if_late(text, due, job.zone, began, texts), is_markdown=True)
            self.announcer.announce(
                session, job.chat, reply, f"The scheduled job {job.name} ran.", user
            )


def _move_on(session: HeldSession, job: Job) -> float:
    due = next_time(job.cron, job.zone, session.now())
    session.stage_state(repr(due).encode())
    return due


def _retire(session: HeldSession, due: float) -> Release:
    """This code has no such job, but in a rolling deploy another replica may. It gets a day."""
    if session.now() < due + DAY:
        return Release(max(due, session.now() + _OFFER_AGAIN_SECONDS), waiting=True)
    session.consume(session.items)
    session.stage_state(b"")
    return Release()


def _start(core: Core) -> Jobs:
    # With the timetable in the id, a changed one does not wait for the old one's time.
    jobs = {f"{LANE}:{job.name}:{job.cron}:{job.zone}": job for job in core.definition.jobs}
    return Jobs(
        jobs,
        core.contexts,
        core.announcer,
        core.channels,
        core.definition.hooks,
        core.store,
        core.languages,
        core.observer,
    )


feature = BuiltIn("jobs", _start)
