import asyncio
import uuid

import pytest

from proteus_bot.llm import AuthError
from proteus_bot.store.redis import RedisStore
from proteus_bot.testing import Cut, FakeModel, Hold, calls
from proteus_bot.web import chat_routes
from tests.web.kit import HELLO, events_of, post, shown

STREAM = HELLO | {"stream": True}


async def collect(events):
    return [event async for event in events]


@pytest.fixture
def replicas(serve, redis_url):
    name = uuid.uuid4().hex
    return lambda model: serve(model=model, store=RedisStore(redis_url, name), lease_seconds=1)


async def test_text_arrives_before_the_answer_ends_from_the_other_replica(replicas):
    held = Hold("It is refunded now.", after=2)
    await replicas(FakeModel(calls("refund", order=7), held))
    front, client = await replicas(FakeModel())
    await front.running.runner.abandon()  # it still serves HTTP, but runs no turn

    accept = {"Accept": "text/event-stream"}
    [done] = await collect(events_of(await client.post("/chat", json=HELLO, headers=accept)))
    path = f"/approvals/{done['approvals'][0]['id']}"
    events = events_of(await client.post(path, json={"approve": True}, headers=accept))
    early = [await anext(events) for _ in range(4)]
    assert [event["type"] for event in early] == ["tool_started", "tool_finished", "text", "text"]
    assert "Refunded 7." not in str(early)  # a tool's result is for the model

    held.release()
    *rest, done = await collect(events)
    assert shown(early + rest) == done["text"] == "It is refunded now."


async def test_a_turn_taken_over_after_a_crash_takes_back_its_text(replicas):
    held = Hold("Never to be finished", after=2)
    doomed, client = await replicas(FakeModel(held))
    events = events_of(await client.post("/chat", json=STREAM))
    early = [await anext(events) for _ in range(2)]
    await doomed.running.runner.abandon()
    await replicas(FakeModel("From the start."))
    *rest, done = await collect(events)
    assert shown(early + rest) == done["text"] == "From the start."


async def test_a_failure_in_mid_stream_is_the_last_event(serve):
    _, client = await serve(Cut("One two three four"), AuthError())
    *events, last = await collect(events_of(await client.post("/chat", json=STREAM)))
    assert (shown(events), last["type"]) == ("", "error")


async def test_a_dropped_client_loses_no_turn(serve, any_store):
    held = Hold("The whole answer.", after=1)
    bot, client = await serve(held, store=any_store)
    response = await client.post("/chat", json=STREAM | {"request_id": "r1"})
    await anext(events_of(response))
    response.close()
    await client.get("/healthz")
    held.release()

    for _ in range(2):
        _, body = await post(client, "/chat", HELLO | {"request_id": "r1"})
        assert body == {"status": "reply", "text": "The whole answer."}
    assert [message["text"] for message in await bot.chat.messages("s")] == ["The whole answer."]
    assert len(bot.provider.requests) == 1


async def test_stop_ends_the_stream_with_what_was_written(serve):
    _, client = await serve(Hold("One two three", after=1))
    events = events_of(await client.post("/chat", json=STREAM))
    await anext(events)
    _, [done] = await asyncio.gather(post(client, "/chat/s/stop"), collect(events))
    assert (done["text"], done["stop_reason"]) == ("One\n\nStopped.", "stopped")


async def test_a_silent_turn_keeps_its_connection_alive(serve, monkeypatch):
    monkeypatch.setattr(chat_routes, "KEEP_ALIVE_SECONDS", 0.01)
    held = Hold("At last.", after=0)
    _, client = await serve(held)
    response = await client.post("/chat", json=STREAM)
    assert (await response.content.readline()).startswith(b":")
    held.release()
    assert shown(await collect(events_of(response))) == "At last."
