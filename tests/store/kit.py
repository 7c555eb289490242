import asyncio

from proteus_bot.store import Commit, Post, Release, StoreUnavailable, Writes

LEASE = 15


async def post(store, session="chat:1", body=b"hi", **options):
    [posted] = await store.write(Writes(posts=[Post(session, body, **options)]))
    return posted


async def claim(store, **room):
    return (await store.claim(room or {"chat": 100}, LEASE)).leases


async def hold(store, session="chat:1"):
    await post(store, session)
    [lease] = await claim(store)
    return lease


def finish(lease, wake_at=None, **changes):
    return Commit(consume=[item.id for item in lease.items], release=Release(wake_at), **changes)


def bodies(lease):
    return [item.body for item in lease.items]


async def contents(store):
    return [entry async for entry in store.export_all() if entry.kind != "sequence"]


async def through_outage(operation):
    async with asyncio.timeout(30):
        while True:
            try:
                return await operation()
            except StoreUnavailable:
                await asyncio.sleep(0.02)


def due_events(store):
    events = asyncio.Queue()
    store.on_due(lambda: events.put_nowait("due"))
    return events


def signal_events(store):
    events = asyncio.Queue()
    store.on_signal(events.put_nowait)
    return events


async def next_event(events):
    return await asyncio.wait_for(events.get(), 20)
