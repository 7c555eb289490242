"""One trial: a fresh simulator, model host and database, and the bot in processes of its own."""

import asyncio
import os
import resource
import sys
import tempfile
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from redis.asyncio import Redis

from benchmarks import children, script
from benchmarks.postgres import Postgres, running_postgres
from proteus_bot.llm import Request
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from proteus_bot.testing.model import Answer
from tests.kit import ROOT, free_port
from tests.redis_server import RedisServer

PEER_VENV = ROOT / ".cache" / "benchmark-peer"
PEERS = ("peer", "dbos")
PYTHONS = {"proteus": Path(sys.executable)} | dict.fromkeys(PEERS, PEER_VENV / "bin" / "python")
PATIENCE = 300
_SAMPLE_SECONDS = 0.02
_API_TOKEN = "benchmark-token"
# Out of reach but not off, so that the cost of counting is measured.
_HIGH_CAPS = {"PROTEUS_USER_DAILY_TOKENS": str(10**9), "PROTEUS_USER_TURNS_PER_MINUTE": str(10**6)}


@dataclass(frozen=True)
class Setup:
    wire: str = "compat"
    redis: bool = True
    webhook: bool = False
    http: bool = False
    replicas: int = 1
    flood_limits: bool = False
    default_caps: bool = False
    patience: float = PATIENCE
    """Seconds that an answer may take."""
    window: float = 60
    """Seconds for which a broadcast is watched."""
    pace: float = 0
    """Seconds between the model's words."""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Figures:
    latencies: list[float]
    seconds: float
    cpu: float
    """Seconds for each operation: the bot and its database, but not the simulator or model."""
    store_cpu: float
    megabytes: float
    """The peak of the largest replica, with its converters."""
    refusals: int
    note: str = ""


@dataclass
class Stage:
    bot: str
    setup: Setup
    folder: str
    env: dict[str, str]
    telegram: TelegramSimulator
    http: aiohttp.ClientSession
    redis: Redis | None
    postgres: Postgres | None
    urls: list[str] = field(default_factory=list)
    _replicas: list[Process] = field(default_factory=list)
    _megabytes: float = 0

    async def start(self, **env: str) -> None:
        """Starts the replicas, and waits until they take updates."""
        setup, env = self.setup, self.env | env
        listens = setup.webhook or setup.http or setup.replicas > 1
        ports = [free_port() for _ in range(setup.replicas)]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports if listens]
        if setup.webhook:
            self.telegram.webhook.replicas = [f"{url}/telegram" for url in self.urls]
            env["WEBHOOK_URL"] = self.telegram.webhook.replicas[0]
        for port in ports:
            own = env | {"PROTEUS_PORT": str(port)} if listens else env
            self._replicas.append(await self._spawn(f"benchmarks.bots.{self.bot}", env=own))
        await self.telegram.until(lambda: self.telegram.is_connected or self._has_died())
        for url in self.urls:
            while not (self._has_died() or await self._answers(url)):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        if self._has_died():
            raise RuntimeError("The bot did not start.")

    async def stop(self) -> None:
        await self._cpu()  # notes their memory
        await self.crash()
        if self.redis:
            await self.redis.flushall()  # or the next start would wait for the dead poller's lease

    async def crash(self) -> None:
        """SIGKILL. The database lives on."""
        await self.kill()
        await self.telegram.until(lambda: not self.telegram.is_connected)

    async def kill(self) -> None:
        while self._replicas:
            replica = self._replicas.pop()
            with suppress(ProcessLookupError):
                replica.kill()
            await replica.wait()

    async def command(self, *arguments: str, piped: str = "") -> str:
        """Runs `proteus-bot` to its end, and returns what it printed."""
        process = await self._spawn("proteus_bot", *arguments, env=self.env)
        self._replicas.append(process)
        printed, _ = await process.communicate(piped.encode())
        self._replicas.remove(process)
        return printed.decode()

    async def measure(
        self, operation: Callable[[int], Awaitable[float | None]], count: int, at_once: int = 1
    ) -> Figures:
        """Runs operation 0 to warm up, and then measures 1 to `count`.

        An operation's latency is its whole time, unless it returns another.
        """
        numbers, latencies = iter(range(1, count + 1)), []

        async def work() -> None:
            for number in numbers:
                began = time.perf_counter()
                latencies.append(await operation(number) or time.perf_counter() - began)

        await operation(0)
        cpu, store_cpu, began = await self._cpu(), await self._store_cpu(), time.perf_counter()
        async with asyncio.TaskGroup() as group:
            watch = group.create_task(self._watch_memory())
            await asyncio.wait([group.create_task(work()) for _ in range(at_once)])
            watch.cancel()
        seconds = time.perf_counter() - began
        cpu, store_cpu = await self._cpu() - cpu, await self._store_cpu() - store_cpu
        each, refusals = (cpu + store_cpu) / count, len(self.telegram.refusals)
        return Figures(latencies, seconds, each, store_cpu / count, self._megabytes, refusals)

    async def _watch_memory(self) -> None:
        """The system keeps the peak of each process, but not of their sum."""
        while True:
            for replica in self._replicas:
                self._megabytes = max(self._megabytes, children.megabytes_with(replica.pid))
            await asyncio.sleep(_SAMPLE_SECONDS)

    async def _spawn(self, module: str, *arguments: str, env: dict[str, str]) -> Process:
        return await asyncio.create_subprocess_exec(
            PYTHONS[self.bot],
            "-m",
            module,
            *arguments,
            cwd=self.folder,
            env=env,
            stdin=PIPE,
            stdout=PIPE,
        )

    def _has_died(self) -> bool:
        return any(replica.returncode is not None for replica in self._replicas)

    async def _answers(self, url: str) -> bool:
        with suppress(aiohttp.ClientConnectionError):
            async with self.http.get(f"{url}/readyz") as response:
                return response.status != 503
        return False

    async def _cpu(self) -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        total = ended.ru_utime + ended.ru_stime
        for replica in self._replicas:
            assert replica.stdin
            assert replica.stdout
            replica.stdin.write(b"?")
            seconds, megabytes = map(float, (await replica.stdout.readline()).split())
            total += seconds + children.cpu_seconds(replica.pid)
            self._megabytes = max(self._megabytes, megabytes)
        return total

    async def _store_cpu(self) -> float:
        if self.postgres:
            return self.postgres.cpu_seconds()
        used = await self.redis.info("cpu") if self.redis else {}
        return sum(value for name, value in used.items() if "main_thread" not in name)


@asynccontextmanager
async def staged(bot: str, setup: Setup) -> AsyncIterator[Stage]:
    def answer(request: Request) -> Answer:
        model.requests.clear()  # with large files, these records would come to gigabytes
        host.bodies.clear()
        return script.answer(request)

    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        telegram = await stack.enter_async_context(
            TelegramSimulator(
                flood_limits=setup.flood_limits,
                privacy_mode=False,
                record_calls=False,
                timeout=setup.patience,
            )
        )
        model = FakeModel(default=answer, pace=setup.pace)
        host = await stack.enter_async_context(ModelServer(model))
        env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(ROOT),
            "PROTEUS_ALLOWED_USERS": "*",
            "PROTEUS_LOG_LEVEL": "warning",
            **({} if setup.default_caps else _HIGH_CAPS),
            **({} if setup.flood_limits else {"PROTEUS_SEND_RATE": "0"}),
            **({"PROTEUS_API_TOKEN": _API_TOKEN} if setup.http else {}),
            **telegram.env,
            **host.env(setup.wire),
            **setup.env,
        }
        redis = postgres = None
        if bot == "dbos":
            postgres = stack.enter_context(running_postgres())
            env["DBOS_SYSTEM_DATABASE_URL"] = postgres.url
        elif setup.redis:
            env["REDIS_URL"] = stack.enter_context(RedisServer(folder)).url
            redis = await stack.enter_async_context(Redis.from_url(env["REDIS_URL"]))
        http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Authorization": f"Bearer {_API_TOKEN}"},
        )
        await stack.enter_async_context(http)
        stage = Stage(bot, setup, folder, env, telegram, http, redis, postgres)
        stack.push_async_callback(stage.kill)
        yield stage
