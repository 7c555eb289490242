"""Time zones and cron lines, checked when they are given. Times are seconds since the epoch."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from proteus_bot.texts import Texts

_LATE_SECONDS = 120


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{name[:64]!r} is no time zone. Use an IANA name, such as Europe/Berlin."
        ) from None


def next_time(cron: str, zone: str, after: float) -> float:
    """A time of day that the clocks skip comes when they change, and one they repeat comes once."""
    start = datetime.fromtimestamp(after, zone_named(zone))
    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields")
        # Within a repeated hour, the next time on the wall clock may be one that has passed.
        return next(at for time in CronSim(cron, start) if (at := time.timestamp()) > after)
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"{cron[:64]!r} is no cron line: {str(error).lower() or 'it never comes'}. "
            "Write minute, hour, day, month and weekday, such as '0 9 * * 1-5'."
        ) from None


def times_an_hour(cron: str) -> int:
    """At most, for a line that `next_time` has taken."""
    return len(CronSim(cron, datetime.now(UTC)).minutes)


def marked_if_late(text: str, due: float, zone: str, now: float, texts: Texts) -> str:
    """The time is in figures, which suit any language."""
    if now - due <= _LATE_SECONDS:
        return text
    time = f"{datetime.fromtimestamp(due, zone_named(zone)):%Y-%m-%d %H:%M} {zone}"
    return f"{text}\n\n{texts.late.format(time=time)}"
