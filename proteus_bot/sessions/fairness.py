"""Lets the askers in one mailbox take turns: whoever is served goes to the back of the line."""

from collections.abc import Iterable, Sequence

from proteus_bot.store import Item

Served = dict[str, float]
"""When each asker who still has items was last served."""


def next_in_turn(waiting: Sequence[tuple[Item, str | None]], served: Served) -> int:
    """Its position among items and their askers. An item that has no asker overtakes nothing."""
    if not (served and waiting[0][1]):
        return 0
    firsts: dict[str, tuple[float, int]] = {}
    for position, (item, asker) in enumerate(waiting):
        if asker and asker not in firsts:
            firsts[asker] = max(item.at, served.get(asker, 0)), position
    return min(firsts.values())[1]


def after_serving(served: Served, asker: str, now: float, waiting: Iterable[str | None]) -> Served:
    left = set(waiting)
    return {one: at for one, at in (served | {asker: now}).items() if one in left}
