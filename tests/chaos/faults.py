"""What goes wrong during a run."""

import asyncio
import signal
from collections import Counter

from proteus_bot.llm import RateLimitError, ServerError
from proteus_bot.testing import Cut
from tests.chaos.script import answer

MODEL_FAULT_SHARE = 0.03


class Faults:
    def __init__(self, random, lease_seconds):
        self.counts = Counter()
        self._random, self._lease_seconds = random, lease_seconds

    def model(self, request):
        """A `FakeModel` step."""
        if self._random.random() >= MODEL_FAULT_SHARE:
            return answer(request)
        self.counts["model fault"] += 1
        faults = [ServerError("Overloaded"), RateLimitError("Slow down"), Cut(answer(request))]
        return self._random.choice(faults)

    async def take_down(self, host, ways, begins, seconds):
        await asyncio.sleep(begins)
        for how in ways:
            await host.be_down(how, seconds / len(ways))
        self.counts["seconds of outage"] = seconds

    async def strike(self, stage, busy_chats, kinds, rounds, pause):
        """Each round has every kind once. Telegram refuses some chats' next sends each time."""
        for kind in (k for _ in range(rounds) for k in self._random.sample(kinds, len(kinds))):
            await asyncio.sleep(self._random.uniform(0, pause))
            if not (busy := busy_chats()):
                return
            for chat in self._random.sample(busy, 1 + len(busy) // 20):
                stage.telegram.fail("sendMessage", self._random.choice([429, 429, 502]), chat=chat)
            self.counts[kind] += 1
            await self._cause(kind, stage, self._random.choice(stage.replicas))

    async def _cause(self, kind, stage, replica):
        match kind:
            case "kill -9" | "clean restart":
                await replica.stop(signal.SIGKILL if kind == "kill -9" else signal.SIGTERM)
                await replica.start()
            case "deploy":
                await stage.deploy()
            case "freeze":
                replica.process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(1.5 * self._lease_seconds)
                replica.process.send_signal(signal.SIGCONT)
            case "Redis restart":
                stage.redis.kill()
                await asyncio.sleep(self._random.uniform(0, 1.5 * self._lease_seconds))
                await asyncio.to_thread(stage.redis.start)
