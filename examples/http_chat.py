"""A bot over HTTP, and a client that asks it buffered and streamed: python examples/http_chat.py"""

import asyncio
import json
import secrets

import aiohttp

from proteus_bot import Bot, Settings, provider_from_env
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel

# Stands in until .env names a real model.
demo = FakeModel("Paris.", "About two million people live there.", pace=0.03)

bot = Bot("Answer briefly.", provider=provider_from_env(default=demo))


async def ask_buffered(client: aiohttp.ClientSession, message: str) -> None:
    async with client.post("/chat", json={"session_id": "ada", "message": message}) as response:
        print(await response.json())


async def ask_streamed(client: aiohttp.ClientSession, message: str) -> None:
    body = {"session_id": "ada", "message": message, "stream": True}
    async with client.post("/chat", json=body) as response:
        async for line in response.content:
            if line.startswith(b"data:"):
                print(json.loads(line.removeprefix(b"data:")))


async def main() -> None:
    # Any free port and a store in memory. `proteus-bot serve` takes them from .env instead.
    token = secrets.token_urlsafe()
    bot.settings, bot.store = Settings(api_token=token, port=0), SQLiteStore(None)
    async with bot:
        url, headers = f"http://127.0.0.1:{bot.port}", {"Authorization": f"Bearer {token}"}
        async with aiohttp.ClientSession(url, headers=headers) as client:
            await ask_buffered(client, "What is the capital of France?")
            await ask_streamed(client, "How many people live there?")


if __name__ == "__main__":
    asyncio.run(main())
