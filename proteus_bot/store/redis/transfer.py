"""Reads a bot's keys out as saved entries, and fills an empty namespace from them."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from proteus_bot.store.base import (
    Item,
    Saved,
    SavedCounter,
    SavedDedupe,
    SavedRecord,
    SavedSequence,
    SavedSession,
    StoreError,
    StoreUnavailable,
)
from proteus_bot.store.common import NOBODY, not_empty, take
from proteus_bot.store.redis import scripts
from proteus_bot.store.redis.arguments import Argument, number
from proteus_bot.store.redis.link import Link

_PAGE = 64


async def export_all(link: Link) -> AsyncIterator[Saved]:
    async for names in _pages(link, "sessions"):
        for session in await asyncio.gather(*(_export_session(link, name) for name in names)):
            if session is not None:
                yield session
    async for scopes in _pages(link, "scopes"):
        for scope in scopes:
            tables = (f"keys:{scope}", f"expiry:{scope}", f"values:{scope}")
            async for key, value, lifetime in _live(link, *tables):
                yield SavedRecord(scope, key.decode(), value, lifetime and float(lifetime))
    async for key, value, lifetime in _live(link, "counter-expiry", "counter-expiry", "counters"):
        yield SavedCounter(key.decode(), int(value), float(lifetime))
    async for key, _, lifetime in _live(link, "dedupe", "dedupe", ""):
        yield SavedDedupe(key.decode(), float(lifetime))
    if last := await link.command("HGET", f"{link.prefix}meta", "last-item"):
        yield SavedSequence(int(last))


async def _pages(link: Link, index: str) -> AsyncIterator[list[str]]:
    """The members of an index whose scores are all 0."""
    start = "-"
    while page := await link.command(
        "ZRANGEBYLEX", link.prefix + index, start, "+", "LIMIT", 0, _PAGE
    ):
        names = [name.decode() for name in page]
        yield names
        if len(names) < _PAGE:
            return
        start = f"({names[-1]}"


async def _live(link: Link, index: str, expiries: str, values: str) -> AsyncIterator[Any]:
    """The key, value and remaining lifetime of each live member. ZSCAN may repeat one."""
    cursor = None
    while cursor != b"0":
        cursor, page = await link.command("ZSCAN", link.prefix + index, cursor or 0, "COUNT", _PAGE)
        for row in await link.run(scripts.EXPORT, "live", expiries, values, *page[::2]):
            yield row


async def _export_session(link: Link, name: str) -> SavedSession | None:
    now, due, pairs, history, labels = await link.run(scripts.EXPORT, "session", name)
    if not (due or pairs or history):
        return None  # deleted since it was listed
    fields = dict(zip(pairs[::2], pairs[1::2], strict=True))
    items = [
        Item(int(item), float(at), fields[item], sender.decode())
        for item, at, sender in (label.split(b" ", 2) for label in labels)
    ]
    held = b"token" in fields
    due = now if held else due
    strikes, state = int(fields.get(b"strikes", 0)), fields.get(b"state", b"")
    return SavedSession(name, due and float(due), held, strikes, state, history, items)


async def import_all(link: Link, entries: Iterable[Saved]) -> None:
    indexes = [link.prefix + name for name in ("sessions", "scopes", "counters", "dedupe")]
    if await link.command("EXISTS", *indexes):
        raise not_empty(link.place)
    if not await link.run(scripts.UPGRADE):  # first, so that no older replica meets the entries
        raise StoreError(
            f"An older proteus-bot is connected to {link.place}. Stop it, and import again."
        )
    source = iter(entries)
    try:
        while batch := await asyncio.to_thread(take, source):
            await asyncio.gather(*(link.run(scripts.IMPORT, e.kind, *_fields(e)) for e in batch))
    except StoreUnavailable as error:
        raise StoreUnavailable(
            f"{error} The import is incomplete: delete the keys that start with {link.prefix} "
            "and run it again."
        ) from None


def _fields(entry: Saved) -> list[Argument]:
    match entry:
        case SavedRecord():
            return [entry.scope, entry.key, entry.value, number(entry.lifetime)]
        case SavedCounter():
            return [entry.key, entry.value, entry.lifetime]
        case SavedDedupe():
            return [entry.key, entry.lifetime]
        case SavedSequence():
            return [entry.last_item_id]
        case SavedSession():
            fields: list[Argument] = [entry.id, number(entry.due), NOBODY if entry.held else ""]
            fields += (entry.strikes, entry.state, len(entry.history), *entry.history)
            for item in entry.items:
                fields += (item.id, f"{item.id} {item.at} {item.sender}", item.body)
            return fields
