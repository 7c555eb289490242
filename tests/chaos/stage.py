"""The processes of a run: replicas of the bot, and their Redis."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from proteus_bot.testing import TelegramSimulator
from tests.redis_server import RedisServer, free_port

ROOT = Path(__file__).parents[2]
SETTINGS = ("PROTEUS_", "LLM_", "TELEGRAM_", "WEBHOOK_", "REDIS_")


class Replica:
    def __init__(self, folder, env):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder, self._env = folder, env | {"PROTEUS_PORT": str(self.port)}
        self._log = folder / f"replica-{self.port}.log"
        self.process = None

    async def start(self):
        with self._log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "proteus_bot", "run", "tests.chaos.app:bot"),
                cwd=self._folder,
                env=self._env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        async with asyncio.timeout(60):
            while not await self._is_ready():
                if self.process.returncode is not None:
                    raise RuntimeError(f"A replica ended:\n{self._log.read_text()[-2000:]}")
                await asyncio.sleep(0.05)

    async def end(self, how):
        if self.process:
            with suppress(ProcessLookupError):
                self.process.send_signal(how)
            await self.process.wait()

    async def megabytes(self):
        ps = await asyncio.create_subprocess_exec(
            "ps", "-o", "rss=", "-p", str(self.process.pid), stdout=subprocess.PIPE
        )
        return int((await ps.communicate())[0]) / 1024

    async def _is_ready(self):
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{self.url}/readyz") as response:
                return response.ok
        return False


class Stage:
    def __init__(self, folder, telegram):
        self.folder, self.telegram = folder, telegram
        self.redis = None
        self.replicas = []

    def refunds(self):
        """Each run of the gated tool, as its mark and its time."""
        path = self.folder / "refunds"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(mark, float(at)) for mark, at in map(str.split, lines)]


@asynccontextmanager
async def staged(folder, env, *, replicas, redis, webhook=False):
    async with TelegramSimulator(record_calls=False, timeout=120) as telegram:
        stage = Stage(folder, telegram)
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)},
            **telegram.env,
            "PYTHONPATH": str(ROOT),
            "PROTEUS_NAME": "chaos",
            "PROTEUS_ALLOWED_USERS": "*",
            "PROTEUS_USER_TURNS_PER_MINUTE": "1000",
            **env,
        }
        try:
            if redis:
                stage.redis = RedisServer(folder / "redis").start()
                env["REDIS_URL"] = stage.redis.url
            if webhook:
                env["WEBHOOK_URL"] = "http://127.0.0.1/hook"
            stage.replicas = [Replica(folder, env) for _ in range(replicas)]
            telegram.webhook.replicas = [f"{replica.url}/hook" for replica in stage.replicas]
            async with asyncio.TaskGroup() as starting:
                for replica in stage.replicas:
                    starting.create_task(replica.start())
            yield stage
        finally:
            for replica in stage.replicas:
                await replica.end(signal.SIGKILL)
            if stage.redis:
                stage.redis.kill()
