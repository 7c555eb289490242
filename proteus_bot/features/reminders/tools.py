"""The tools with which a model sets, lists and cancels the reminders of whoever is asking."""

from datetime import datetime

from proteus_bot.agent import Context, ToolError
from proteus_bot.features.builtin import BuiltIn, Core
from proteus_bot.features.cron import next_time, times_an_hour, zone_named
from proteus_bot.features.reminders.service import MAX_CHARS, Reminder, Reminders
from proteus_bot.messaging.headers import when
from proteus_bot.sessions.records import DAY

_FURTHEST_YEARS = 50
_MOST_AN_HOUR = 12  # they cost no tokens, so nothing else keeps them from flooding the outbox
_NO_ZONE = "The user's time zone is not known. Ask where they are, then call set_time_zone."


def _start(core: Core) -> Reminders:
    cap = core.settings.user_reminders
    return Reminders(core.store, core.channels, core.access, core.announcer, core.languages, cap)


feature = BuiltIn("reminders", _start)


@feature.tool(idempotent=True, effects=["writes_reminders"])
async def set_time_zone(ctx: Context, zone: str) -> str:
    """Keep the user's time zone, for all later reminders. Never guess it.

    Args:
        zone: An IANA name, such as Europe/Berlin.
    """
    try:
        zone_named(zone)
    except ValueError as error:
        raise ToolError(str(error)) from None
    service = feature.service(ctx)
    await service.keep_zone(ctx.user, ctx.chat, zone)
    return f"Kept. It is now {when(service.now(), zone)}."


@feature.tool(idempotent=True, effects=["writes_reminders"])
async def set_reminder(
    ctx: Context,
    text: str,
    at: str | None = None,
    in_minutes: float | None = None,
    cron: str | None = None,
) -> str:
    """Remind the user in this chat. Give one of at, in_minutes and cron.

    Args:
        text: What the reminder will say, as plain text.
        at: Once, on the user's own clock: YYYY-MM-DD HH:MM.
        in_minutes: Once, this long from now.
        cron: Repeatedly, on the user's own clock. Weekdays at nine is "0 9 * * 1-5".
    """
    service = feature.service(ctx)
    zone, now = await service.zone_of(ctx.user), service.now()
    try:
        due = _first_time(at, in_minutes, cron, zone, now)
    except ValueError as error:
        raise ToolError(str(error)) from None
    reminder = await service.add(ctx.user, ctx.chat, text, due, ctx.idempotency_key, cron or None)
    return f"Set {_described(reminder)}. Tell the user this time. {_clock(now, zone)}"


@feature.tool(idempotent=True, effects=["reads"], max_result_chars=16 * MAX_CHARS)
async def list_reminders(ctx: Context) -> str:
    """Show the user's local time and their reminders in this chat."""
    service = feature.service(ctx)
    here = [one for one in await service.of(ctx.user) if one.chat.key == ctx.chat.key]
    lines = [f"{_described(one)}: {one.text}" for one in here] or ["There are no reminders here."]
    return "\n".join([_clock(service.now(), await service.zone_of(ctx.user)), *lines])


@feature.tool(idempotent=True, effects=["writes_reminders"])
async def cancel_reminder(ctx: Context, id: str) -> str:
    """Cancel one of the user's reminders, by the id that list_reminders shows."""
    is_done = await feature.service(ctx).cancel(ctx.user, id)
    return "Cancelled." if is_done else "The user has no such reminder."


def _first_time(
    at: str | None, in_minutes: float | None, cron: str | None, zone: str | None, now: float
) -> float:
    if sum(map(bool, (at, in_minutes, cron))) != 1:
        raise ValueError("Give exactly one of at, in_minutes and cron.")
    if in_minutes:
        due = now + 60 * in_minutes
    elif zone is None:
        raise ValueError(_NO_ZONE)
    else:
        due = next_time(cron, zone, now) if cron else _moment(at or "", zone)
    if cron and times_an_hour(cron) > _MOST_AN_HOUR:
        raise ValueError(f"A reminder may repeat at most {_MOST_AN_HOUR} times an hour.")
    if not now < due < now + _FURTHEST_YEARS * 365 * DAY:
        raise ValueError(f"Give a time in the next {_FURTHEST_YEARS} years. {_clock(now, zone)}")
    return due


def _moment(at: str, zone: str) -> float:
    try:
        moment = datetime.fromisoformat(at)
    except ValueError:
        raise ValueError(f"{at[:64]!r} is no time. Write it as YYYY-MM-DD HH:MM.") from None
    return moment.replace(tzinfo=moment.tzinfo or zone_named(zone)).timestamp()


def _described(reminder: Reminder) -> str:
    repeats = f", repeating as {reminder.cron}" if reminder.cron else ""
    return f"{reminder.id} for {when(reminder.due, reminder.zone)}{repeats}"


def _clock(now: float, zone: str | None) -> str:
    return f"It is now {when(now, zone or 'UTC')}{'' if zone else ' (their zone is unknown)'}."
