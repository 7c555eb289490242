"""A real `proteus-bot dev` process, and a client that does what its page does."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import aiohttp

from tests.kit import COMMAND, PATIENCE

ADA, BOB, CLEO = 1001, 1002, 1003


@asynccontextmanager
async def command(folder, *arguments):
    """Gives the process, what it printed up to its address, and the address."""
    process = await asyncio.create_subprocess_exec(
        *COMMAND, *arguments, cwd=folder, stdout=asyncio.subprocess.PIPE
    )
    try:
        printed = await asyncio.wait_for(process.stdout.readuntil(b"stops it)"), PATIENCE)
        yield process, printed.decode(), re.search(r"http://\S+", printed.decode())[0]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()


class Page:
    def __init__(self, url, http, events):
        self.url, self.http, self._events = url, http, events
        self.view = None

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not (self.view and (found := condition(self.view))):
                    frame = await self._events.content.readuntil(b"\n\n")
                    self.view = json.loads(frame.removeprefix(b"data: "))
        except TimeoutError:
            raise AssertionError(f"The page never got there. It shows {self.view}") from None
        return found

    async def phase(self, phase):
        await self.until(lambda view: view["phase"] == phase)

    async def message(self, text, chat=ADA, topic=None):
        def find(view):
            chats = (each for each in view["chats"] if (each["id"], each["topic"]) == (chat, topic))
            messages = (message for each in chats for message in each["messages"])
            return next((m for m in messages if m["is_bot"] and text in m["text"]), None)

        return await self.until(find)

    async def act(self, kind, chat=ADA, user=ADA, **details):
        body = {"kind": kind, "chat": chat, "user": user, **details}
        headers = {"Origin": self.url}
        async with self.http.post(f"{self.url}/actions", json=body, headers=headers) as response:
            assert response.status == 200, await response.text()
            return await response.text()

    async def press(self, label, message, **who):
        [data] = [b["callback_data"] for r in message["keyboard"] for b in r if label in b["text"]]
        return await self.act("press", message=message["id"], data=data, **who)

    async def approve(self, card, **who):
        return await self.press("Approve", card, **who)


@asynccontextmanager
async def page_at(url):
    async with aiohttp.ClientSession() as http, http.get(f"{url}/events") as events:
        yield Page(url, http, events)


@asynccontextmanager
async def playground(folder, *arguments):
    async with command(folder, "dev", "--port=0", *arguments) as (*_, url), page_at(url) as page:
        yield page
