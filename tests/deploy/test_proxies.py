"""Each test runs behind nginx and behind Caddy, over TLS, with two replica processes on Redis."""

import asyncio
import json

import pytest
from yarl import URL

from proteus_bot.testing import Hold, calls
from tests.deploy.conftest import TURNS_PER_REPLICA

pytestmark = pytest.mark.e2e

QUESTION = {"session_id": "web", "message": "Hello"}


def echo(request):
    return f"Re: {request.messages[-1].text.split()[-1]}"


async def status_of(site, method, path):
    url = URL(site.url + path, encoded=True)
    async with site.client.request(method, url, json=QUESTION) as response:
        return response.status


async def test_an_approval_outlives_both_replicas(deploy, tmp_path):
    site = await deploy()
    site.model.queue(calls("refund", order_id=7), "Refunded.")
    site.telegram.webhook.duplicates = 1
    chat = site.telegram.private()
    chat.send("Refund order 7")
    await chat.wait_for("Approve refund?")

    for replica in site.replicas:
        await replica.stop()
    chat.press("Approve")
    await site.replicas[1].start()

    await chat.wait_for("Refunded.")
    assert (tmp_path / "refunds.txt").read_text() == "7\n"


async def test_a_rolling_restart_loses_and_repeats_nothing(deploy):
    site = await deploy()
    site.model.default, site.model.pace = echo, 0.2
    is_restarted = False

    async def converse(chat):
        expected, is_last = [], False
        while not is_last:
            is_last = is_restarted
            chat.send(f"n{len(expected)}")
            expected.append(f"Re: n{len(expected)}")
            await chat.reply()
        return expected

    chats = [site.telegram.private(user) for user in range(1, 6)]
    async with asyncio.TaskGroup() as group:
        talks = [group.create_task(converse(chat)) for chat in chats]
        for replica in site.replicas:
            assert await replica.stop() == 0
            await replica.start()
        is_restarted = True

    assert [chat.texts for chat in chats] == [talk.result() for talk in talks]


async def test_the_turns_of_a_killed_replica_are_taken_over(deploy, request):
    site = await deploy()
    # As many turns as both replicas can hold, so that the one that dies has some.
    chats = [site.telegram.private(user + 1) for user in range(2 * TURNS_PER_REPLICA)]
    held = Hold("Re: before")
    site.model.queue(*[held] * len(chats))
    site.model.default = echo
    for chat in chats:
        chat.send("before")
    await site.telegram.until(lambda: len(site.model.requests) == len(chats))

    await site.replicas[0].kill()
    held.release()

    for chat in chats:
        await chat.reply()
        chat.send("after")
        await chat.reply()
        assert chat.texts == ["Re: before", "Re: after"]
    assert len(site.model.requests) >= 2 * len(chats) + TURNS_PER_REPLICA
    # Caddy 2.6 can lose the body of a post that it passes on, and Telegram then posts again.
    if request.node.callspec.params["deploy"].__name__ == "nginx":
        assert "last_error_message" not in site.telegram.webhook.info()


async def test_only_the_webhook_is_served(deploy):
    site = await deploy()
    for path in ("/", "/healthz", "/readyz", "/metrics", "/chat/web/messages"):
        assert await status_of(site, "GET", path) == 404
    for path in ("/chat", "/events", "/approvals/1", "/telegram/../chat"):
        assert await status_of(site, "POST", path) == 404
    for path in ("/telegram", "/approvals/..%2Ftelegram"):
        assert await status_of(site, "POST", path) == 401  # the webhook's secret is missing


async def test_once_opened_the_api_streams(deploy):
    site = await deploy(serves_api=True)
    held = Hold("First words, and the rest.", after=1)
    site.model.queue(held)

    async with site.client.post(f"{site.url}/chat", json=QUESTION | {"stream": True}) as response:
        events = (json.loads(x[5:]) async for x in response.content if x.startswith(b"data:"))
        async with asyncio.timeout(30):
            while "First" not in (await anext(events)).get("text", ""):
                pass
        held.release()
        *_, done = [event async for event in events]

    assert done["text"] == "First words, and the rest."
    assert await status_of(site, "GET", "/chat/web/messages") == 200
    assert await status_of(site, "GET", "/metrics") == 404
