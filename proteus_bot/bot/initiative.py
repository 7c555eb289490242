"""What makes a bot act unprompted: events, goals, jobs and reminders.

Each part is imported, and gets its lane, only in a bot that uses it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from proteus_bot.agent import Chat, Context
from proteus_bot.bot.assembly import Assembly
from proteus_bot.bot.definition import Definition
from proteus_bot.errors import ConfigError
from proteus_bot.runtime.chats import NOWHERE, as_chat, is_authors_code
from proteus_bot.runtime.inbox import Origin
from proteus_bot.runtime.records import DAY
from proteus_bot.runtime.runner import Lane
from proteus_bot.settings import Settings

if TYPE_CHECKING:
    from aiohttp import web

    from proteus_bot.goals import Event, World
    from proteus_bot.goals.events import Reaction, Reactions
    from proteus_bot.runtime.schedules import Job

F = TypeVar("F", bound=Callable[..., Any])

_GOALS_AT_ONCE = 16  # so that a storm of events leaves the model's host to the chats


class Initiative(Definition, ABC):
    _reactions: "Reactions | None" = None
    _jobs: "tuple[Job, ...]" = ()

    @property
    @abstractmethod
    def running(self) -> Assembly: ...

    @property
    def world(self) -> "World":
        """Reads the facts that reducers and goals have stored."""
        from proteus_bot.goals import World

        return World(self.running.runtime.store)

    async def publish(self, event: "Event", *, by: Context | None = None) -> bool:
        """Returns once the event is stored, or False if one with its id came before.

        With `by`, a goal that it raises acts with that user's rights, and reports to that chat.
        """
        from proteus_bot.goals import events

        if self._reactions is None:
            raise events.EventRefused(
                "This bot takes no events. Give it a subscriber, a reducer or an attention rule."
            )
        cause = events.current_cause.get()
        if by and not cause.depth:  # within a goal, the goal's own cause stands
            creator = None if is_authors_code(by.user) else Origin(by.user, by.chat)
            cause = events.Cause(0, creator, None if by.chat == NOWHERE else by.chat)
        return await events.publish(self.running.runtime.store, event, cause)

    def subscriber(self, pattern: str) -> Callable[[F], F]:
        """Calls `(event)` for each event whose type fits, as `ci.*`: in order, at least once."""
        return _adding_to(self._reacting().subscribers, pattern)

    def reducer(self, pattern: str) -> Callable[[F], F]:
        """Turns `(event)` into an `Update` of the world model, several, or None."""
        from proteus_bot.goals.world import world_tool

        if all(tool.name != "world_facts" for tool in self.agent.tools):
            self.agent.add_tool(world_tool(lambda: self.world))
        return _adding_to(self._reacting().reducers, pattern)

    def attention(self, pattern: str) -> Callable[[F], F]:
        """Answers `(event)` with `Ignore()`, `Record()`, `Raise(...)`, or None to pass."""
        return _adding_to(self._reacting().rules, pattern)

    def every(
        self,
        cron: str,
        *,
        zone: str = "UTC",
        chat: Chat | int | None = None,
        idempotent: bool = False,
        timeout: float | None = 600,
    ) -> Callable[[F], F]:
        """Calls `(ctx)` at those times, on one replica. Text that it returns goes to `chat`."""
        from proteus_bot.runtime.schedules import Job
        from proteus_bot.runtime.timetable import next_time

        try:
            next_time(cron, zone, time.time())
        except ValueError as error:
            raise ConfigError(str(error)) from None
        place = as_chat(chat) if chat else None

        def register(function: F) -> F:
            job = Job(_name_of(function), function, cron, zone, place, idempotent, timeout)
            if any(other.session == job.session for other in self._jobs):
                raise ConfigError(f"Two jobs are named {job.name!r}. Rename one.")
            self._jobs += (job,)
            return function

        return register

    def _reacting(self) -> "Reactions":
        from proteus_bot.goals.events import Reactions

        self._reactions = self._reactions or Reactions()
        return self._reactions

    def _offer_reminders(self) -> None:
        from proteus_bot.runtime.reminders import Reminders
        from proteus_bot.runtime.reminders_tools import reminder_tools

        self.has_reminders = True
        for tool in reminder_tools(lambda: Reminders(self.running.runtime)):
            self.agent.add_tool(tool)

    def _add_lanes(self, assembly: Assembly) -> None:
        runtime, lanes = assembly.runtime, assembly.lanes
        if self.has_reminders:
            from proteus_bot.runtime import reminders

            lanes[reminders.LANE] = Lane(reminders.Reminders(runtime))
        if self._jobs:
            from proteus_bot.runtime import schedules

            handler = schedules.Schedules(runtime, self._jobs)
            lanes[schedules.LANE] = Lane(handler, standing=list(handler.jobs))
        if self._reactions:
            self._add_event_lanes(assembly, self._reactions)

    def _add_event_lanes(self, assembly: Assembly, reactions: "Reactions") -> None:
        from proteus_bot.goals import command, events, executive, goal, intake

        runtime, lanes = assembly.runtime, assembly.lanes
        retention = assembly.settings.goal_days * DAY
        lanes[events.LANE] = Lane(intake.Intake(runtime, reactions, retention))
        if reactions.subscribers:
            lanes[intake.SUBSCRIBER_LANE] = Lane(intake.Subscribers(reactions.subscribers))
        if reactions.rules:
            handler = executive.Executive(runtime, self.agent, retention)
            lanes[goal.LANE] = Lane(handler, _GOALS_AT_ONCE)
            runtime.hooks.callbacks.setdefault("command:goals", command.goals_command(runtime))

    def _event_routes(self, settings: Settings) -> "list[web.RouteDef]":
        from aiohttp import web

        from proteus_bot.web.requests import json_errors

        token, secret = settings.api_token, settings.events_secret

        async def events(request: web.Request) -> web.Response:
            from proteus_bot.web.events import receive

            return await receive(request, self.publish, token, secret)

        return [web.post("/events", json_errors(events))] if token or secret else []


def _adding_to(reactions: "list[Reaction]", pattern: str) -> Callable[[F], F]:
    from proteus_bot.goals.events import Reaction

    if not isinstance(pattern, str):
        raise ConfigError('Say which events it is for, as in @bot.attention("ci.*").')

    def register(function: F) -> F:
        name = _name_of(function)  # it names a mailbox and a budget, so it must outlast a restart
        if any(other.name == name and other.function != function for other in reactions):
            raise ConfigError(f"Two functions for events are named {name!r}. Rename one.")
        reactions.append(Reaction(name, pattern, function))
        return function

    return register


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
