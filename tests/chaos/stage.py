"""The processes of a run: replicas of the bot, and their Redis."""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager, suppress

import aiohttp

from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import TelegramSimulator
from tests.kit import COMMAND, ROOT, SETTING_PREFIXES, Server, free_port
from tests.redis_server import RedisServer

LONGEST_WAIT = 900  # longer than a run, which gives up by its own patience


class Replica(Server):
    def __init__(self, folder, env):
        port = free_port()
        command, env = (*COMMAND, "run", "tests.chaos.app:bot"), env | {"PROTEUS_PORT": str(port)}
        super().__init__(command, port, cwd=folder, env=env, stderr=subprocess.STDOUT)
        self.url = f"http://127.0.0.1:{port}"
        self._log = folder / f"replica-{port}.log"

    async def start(self):
        with self._log.open("ab") as log:
            self.options["stdout"] = log
            await super().start()

    def failure(self):
        return f"A replica ended:\n{self._log.read_text()[-2000:]}"

    async def megabytes(self):
        ps = await asyncio.create_subprocess_exec(
            "ps", "-o", "rss=", "-p", str(self.process.pid), stdout=subprocess.PIPE
        )
        return int((await ps.communicate())[0]) / 1024

    async def is_ready(self):
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{self.url}/readyz") as response:
                return response.ok
        return False


class Stage:
    def __init__(self, folder, telegram):
        self.folder, self.telegram = folder, telegram
        self.redis = None
        self.replicas = []
        self.deploys = 0
        self.is_settled = False
        """Whether the faults and the deploys are over."""

    async def deploy(self):
        """Restarts the replicas one by one with the next release, so two run side by side."""
        for replica in self.replicas:
            replica.options["env"]["CHAOS_DEPLOYS"] = str(self.deploys + 1)
            await replica.stop()
            await replica.start()
        self.deploys += 1

    async def stored(self):
        """Stops the replicas, and gives each entry of their store."""
        await asyncio.gather(*(replica.stop() for replica in self.replicas))
        path = self.folder / "data/chaos.db"
        store = RedisStore(self.redis.url, "chaos") if self.redis else SQLiteStore(path)
        await store.open()
        try:
            return [entry async for entry in store.export_all()]
        finally:
            await store.close()

    def ledger(self, name):
        """The lines that a tool or a handler has written, one for each of its runs."""
        path = self.folder / name
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@asynccontextmanager
async def staged(folder, env, *, replicas, redis, webhook=False, flood_limits=False):
    simulator = TelegramSimulator(
        record_calls=False, flood_limits=flood_limits, timeout=LONGEST_WAIT
    )
    async with simulator as telegram:
        stage = Stage(folder, telegram)
        env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(SETTING_PREFIXES)},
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
                await replica.kill()
            if stage.redis:
                stage.redis.kill()
