"""The bot under test. Each refund leaves a line in a file, which no crash takes back."""

import asyncio
import os
import time
from collections import deque
from pathlib import Path

from proteus_bot import Bot
from proteus_bot.testing import FakeModel
from tests.chaos.script import answer

bot = Bot("You are a shop's support agent.")
WORK_SECONDS = float(os.environ.get("CHAOS_WORK_SECONDS", 0))

if "LLM_BASE_URL" not in os.environ:
    bot.provider = FakeModel(default=answer)
    bot.provider.requests = deque(maxlen=0)  # its own record would look like a leak


@bot.tool(confirm=True)
def refund(mark: str) -> str:
    """Refund an order."""
    with Path("refunds").open("a") as file:
        file.write(f"{mark} {time.time()}\n")
    time.sleep(WORK_SECONDS)
    return "Refunded."


@bot.tool(idempotent=True)
async def find(mark: str) -> str:
    """Look up an order."""
    await asyncio.sleep(WORK_SECONDS)
    return "Found."
