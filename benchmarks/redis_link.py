"""`python -m benchmarks.redis_link`: the store's own Redis client beside redis-py's.

Each caller posts a message, claims its session and commits a reply, with the store's real scripts.
redis-py gets its cheapest settings: hiredis, RESP2 and no socket timeout.
"""

import asyncio
import gc
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple

from redis.asyncio import BlockingConnectionPool, Redis

from benchmarks import report
from proteus_bot.bot.process import run_loop
from proteus_bot.store import Charge, Clock, Commit, Lease, Post, Release, Writes
from proteus_bot.store.base import FORMAT_VERSION
from proteus_bot.store.redis import arguments, scripts
from proteus_bot.store.redis.address import Address
from proteus_bot.store.redis.arguments import Argument
from proteus_bot.store.redis.link import Link
from tests.redis_server import RedisServer

CALLERS = (1, 20, 1000)
RUNS = 7
CYCLES = 3000
"""In one run, among all the callers. A cycle is three operations."""
PREFIX = "{proteus:bench}:"
CHANNEL = f"{PREFIX}v{FORMAT_VERSION}:0"
"""The writer's own, so that nothing is published."""
TEXT = b"x" * 300

Run = Callable[..., Awaitable[Any]]
"""Runs a script with its arguments, as `Link.run` does."""
Client = Callable[[str], AbstractAsyncContextManager[Run]]


class Figures(NamedTuple):
    bot: float
    """Microseconds of CPU for one operation, as is `redis`."""
    redis: float
    connections: int


@asynccontextmanager
async def link(url: str) -> AsyncIterator[Run]:
    client = Link(Address(url), "bench", Clock(), lambda _: None, lambda: None)
    client.channel = CHANNEL
    await client.open()
    try:
        yield client.run
    finally:
        await client.close()


@asynccontextmanager
async def pool(url: str) -> AsyncIterator[Run]:
    # The default pool raises when its connections run out, where this one waits.
    connections = BlockingConnectionPool.from_url(
        url, protocol=2, socket_timeout=None, timeout=None
    )
    async with Redis.from_pool(connections) as client:
        yield lambda script, *parts: client.evalsha(script.sha, 1, PREFIX, 0.0, *parts)


@asynccontextmanager
async def pipelines(url: str) -> AsyncIterator[Run]:
    """The calls made while one pipeline is under way become the next."""
    calls: list[tuple[tuple[Argument, ...], asyncio.Future[Any]]] = []
    has_calls, loop = asyncio.Event(), asyncio.get_running_loop()

    def run(script: scripts.Script, *parts: Argument) -> asyncio.Future[Any]:
        future = loop.create_future()
        calls.append((("EVALSHA", script.sha, 1, PREFIX, 0.0, *parts), future))
        has_calls.set()
        return future

    async def send(client: Redis) -> None:
        while await has_calls.wait():
            has_calls.clear()
            batch, calls[:] = calls[:], []
            if len(batch) == 1:  # cheaper on the client's own connection, without the pool
                replies = [await client.execute_command(*batch[0][0])]  # type: ignore[no-untyped-call]
            else:
                pipeline = client.pipeline(transaction=False)
                for command, _ in batch:
                    pipeline.execute_command(*command)
                replies = await pipeline.execute()
            for (_, future), reply in zip(batch, replies, strict=True):
                future.set_result(reply)

    client = Redis.from_url(url, protocol=2, socket_timeout=None, single_connection_client=True)
    async with client, asyncio.TaskGroup() as group:
        sender = group.create_task(send(client))
        yield run
        sender.cancel()


CLIENTS: dict[str, Client] = {"Link": link, "redis-py pool": pool, "redis-py pipelines": pipelines}


async def converse(run: Run, caller: int, cycles: range) -> None:
    lane = f"lane{caller}"  # its own, so that every claim finds exactly one session
    session = f"{lane}:1"
    for cycle in cycles:
        post = Post(session, TEXT, dedupe=f"{caller}.{cycle}", sender="user", cap=50)
        await run(scripts.WRITE, CHANNEL, *arguments.of_writes(Writes(posts=[post])))
        _, _, [row] = await run(scripts.CLAIM, f"{caller}.{cycle}", 15, lane, 1)
        _, token, *_, [label], _ = row
        commit = Commit(
            charges=[Charge(f"spend:{caller}", 1, 3600)],
            consume=[int(label.split()[0])],
            state=TEXT,
            replace_history=[TEXT] * 4,
            release=Release(),
        )
        lease = Lease(session, token.decode(), b"", [], [], 0, False)
        reply = await run(scripts.WRITE, CHANNEL, *arguments.of_commit(lease, 1, commit))
        assert reply[0] == b"ok"


async def measure(client: Client, callers: int, url: str, admin: Redis) -> Figures:
    async def redis_cpu() -> float:
        used = await admin.info("cpu")
        return float(used["used_cpu_user"] + used["used_cpu_sys"])

    async def work(cycles: range) -> None:
        await asyncio.gather(*(converse(run, caller, cycles) for caller in range(callers)))

    each = CYCLES // callers
    async with client(url) as run:
        await admin.flushall()
        await run(scripts.JOIN, CHANNEL)
        await work(range(1))  # makes the connections
        gc.collect()
        redis, bot = await redis_cpu(), time.process_time()
        await work(range(1, each + 1))
        bot, redis = time.process_time() - bot, await redis_cpu() - redis
        connections = len(await admin.client_list("normal")) - 1
    scale = 1e6 / (3 * each * callers)
    return Figures(bot * scale, redis * scale, connections)


async def compare(url: str) -> None:
    print("| Callers | Client | Bot µs | Its range | Redis µs | Connections |")
    print("|--:|---|--:|--:|--:|--:|")
    async with Redis.from_url(url) as admin:
        for script in scripts.ALL:
            await admin.script_load(script.source)
        for callers in CALLERS:
            runs: dict[str, list[Figures]] = defaultdict(list)
            for _ in range(RUNS):  # interleaved, so that noise falls on all alike
                for name, client in CLIENTS.items():
                    runs[name].append(await measure(client, callers, url, admin))
            for name, figures in runs.items():
                bot, redis, connections = zip(*figures, strict=True)
                print(
                    f"| {callers:,} | {name} | {statistics.median(bot):.0f} "
                    f"| {min(bot):.0f}-{max(bot):.0f} | {statistics.median(redis):.0f} "
                    f"| {max(connections)} |",
                    flush=True,
                )


def main() -> None:
    gc.set_threshold(20_000)  # as in a running bot
    print(report.heading().splitlines()[0])  # the hardware
    print(f"\nCPU for one operation, as the median of {RUNS} runs.")
    print("Every client needs one more connection to hear other replicas.\n")
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder, "auto-aof-rewrite-percentage 0") as server,  # type: ignore[no-untyped-call]
    ):
        run_loop(compare(server.url))


if __name__ == "__main__":
    main()
