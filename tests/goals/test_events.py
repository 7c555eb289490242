import asyncio
import hashlib
import hmac
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import aiohttp
import pytest
from pydantic import BaseModel

from proteus_bot import Bot, ConfigError, Event
from proteus_bot.features.goals.world_changes import puts_for
from proteus_bot.goals import Fact, Ignore, Update, World
from proteus_bot.sessions.set_aside import list_set_aside, replay
from proteus_bot.store import Writes
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import calls
from tests.goals.kit import drained, goals_in
from tests.kit import eventually

TOKEN, SECRET = "token-for-events", "secret-for-events"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
GITHUB = {"X-GitHub-Event": "workflow_run", "X-GitHub-Delivery": "72d3162e"}


def signed(body, secret=SECRET):
    digest = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"X-Hub-Signature-256": f"sha256={digest}"}


@pytest.fixture
async def served(run_bot):
    bot, heard = Bot(), asyncio.Queue()
    bot.subscriber("*")(heard.put)
    await run_bot(bot, api_token=TOKEN, events_secret=SECRET, port=0)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{bot.port}") as client:

        async def post(body, headers):
            async with client.post("/events", data=body, headers=headers) as response:
                return response.status, await response.json()

        yield post, heard


async def test_an_event_is_taken_once_with_the_token_or_a_signature(served):
    post, heard = served
    body = b'{"type": "ci.failed", "id": 41, "data": {"job": "web"}}'
    assert await post(body, BEARER) == (202, {"status": "stored", "id": "41"})
    assert await post(body, signed(body)) == (200, {"status": "duplicate", "id": "41"})
    await post(b'{"type": "last"}', BEARER)
    first, second = await heard.get(), await heard.get()
    assert (first.data, first.source, second.type) == ({"job": "web"}, "http", "last")


@pytest.mark.parametrize("as_form", [False, True])
async def test_a_github_delivery_is_an_event(served, as_form):
    post, heard = served
    payload = {"action": "completed", "workflow_run": {"name": "a + b é"}}
    text = json.dumps(payload)
    body = (urlencode({"payload": text}) if as_form else text).encode()
    assert (await post(body, GITHUB | signed(body)))[0] == 202
    event = await heard.get()
    assert (event.type, event.id, event.data) == (
        "github.workflow_run.completed",
        "72d3162e",
        payload,
    )


@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_a_bad_event_is_refused_with_its_cause_and_is_not_stored(served):
    post, heard = served
    good = b'{"type": "x"}'
    nested = b'{"type": "x", "data": {"a": %s%s}}'
    for body, headers, status, cause in [
        (good, {}, 401, "Bearer"),
        (good, signed(good, "another"), 401, "signature"),
        (good + b" ", signed(good), 401, "signature"),
        (good, {"X-Hub-Signature-256": "é"}, 401, "signature"),
        (b"{", BEARER, 400, "Invalid JSON"),
        (b"\xff", BEARER, 400, "UTF-8"),
        (b"{}", BEARER, 400, "type"),
        (b'{"type": "x", "depth": 0}', BEARER, 400, "depth"),
        (b'{"type": "x", "at": "2026-01-01T00:00:00"}', BEARER, 400, "timezone"),
        (b'{"type": "x", "at": "2999-01-01T00:00:00Z"}', BEARER, 400, "future"),
        (b'{"type": "x", "at": "0001-01-01T00:00:00+05:00"}', BEARER, 400, "1970"),
        (b'{"type": "goal.done"}', BEARER, 400, "bot's own"),
        (nested % (b"[" * 100, b"]" * 100), BEARER, 400, "nested"),
        (nested % (b"[" * 100_000, b"]" * 100_000), BEARER, 400, "recursion"),
        (b" " * 2_000_000, BEARER, 413, "larger"),
        (b"[]", BEARER | GITHUB, 400, "data"),
        (b"{", BEARER | GITHUB, 400, "not valid JSON"),
        (b"{}", BEARER | {"X-GitHub-Event": "ping"}, 400, "X-GitHub-Delivery"),
    ]:
        got, answer = await post(body, headers)
        assert (got, cause in answer["error"]) == (status, True), answer
    await post(b'{"type": "last"}', BEARER)
    assert (await heard.get()).type == "last"


class Job(BaseModel):
    status: str


def tracking(bot, chat=None):
    @bot.reducer("job")
    def note(event):
        yield Update(f"job:{event.data['name']}", Job(status=event.data["status"]), chat)

    return bot


def job(status, name="web", **fields):
    return Event(type="job", data={"name": name, "status": status}, **fields)


async def test_an_older_event_never_wins_and_facts_outlast_a_restart(run_bot, any_store):
    bot, now = tracking(Bot()), datetime.now(UTC)
    tester = await run_bot(bot, store=any_store)
    await bot.publish(job("passed", id="2", source="ci", at=now))
    await bot.publish(job("failed", id="1", at=now - timedelta(minutes=1)))
    await bot.publish(job("failed", name="web/docs"))
    await drained(bot)
    await tester.restart(crash=True)
    web = await bot.world.get("job:web")
    assert web.read(Job) == Job(status="passed")
    assert web.facts == {"status": Fact("job:web", "status", "passed", "ci:2", now.timestamp())}
    assert await bot.world.ids("job:") == ["job:web", "job:web/docs"]
    assert await bot.world.get("job:other") is None
    await tester.advance(3 * 86400)
    assert not await bot.publish(job("passed", id="2"))


async def test_a_chat_reads_its_own_facts_and_only_an_owner_the_shared_ones(run_bot):
    bot = Bot()
    bot.reducer("x")(lambda e: [Update("job:own", {"a": 1}, chat=5), Update("job:all", {"a": 2})])
    tester = await run_bot(bot, owners=[7])
    await bot.publish(Event(type="x"))
    await drained(bot)

    async def asked(user, object_id):
        tester.model.queue(
            calls("world_facts", id=object_id), lambda r: r.messages[-1].results[0].text
        )
        chat = tester.telegram.private(user)
        chat.send("What do you know?")
        return (await chat.reply()).text

    assert await asked(5, "") == '"job:own"'
    assert '"a" = 1' in await asked(5, "job:own")
    assert "Nothing is known" in await asked(6, "job:own")
    assert "Nothing is known" in await asked(6, "job:all")
    assert '"a" = 2' in await asked(7, "job:all")


async def test_a_failing_reducer_or_subscriber_loses_nothing_and_holds_up_nobody(run_bot):
    bot, heard = tracking(Bot()), asyncio.Queue()
    bot.subscriber("job")(heard.put)
    bot.subscriber("job")(lambda event: 1 / 0)
    tester = await run_bot(bot)
    await bot.publish(Event(type="job"))
    await bot.publish(job("passed"))
    assert (await heard.get()).data["status"] == "passed"

    async def both_reasons():
        reasons = [item.reason async for _, item in list_set_aside(tester.store)]
        return reasons if len(reasons) == 2 else None

    assert await eventually(both_reasons) == [
        "note: KeyError: 'name'",
        "ZeroDivisionError: division by zero",
    ]


async def test_subscribers_that_publish_cannot_loop_for_ever(run_bot):
    bot, refused = Bot(), asyncio.Queue()

    @bot.subscriber("ping")
    async def echo(event):
        try:
            await bot.publish(Event(type="ping"))
        except ValueError as error:
            refused.put_nowait(str(error))

    await run_bot(bot)
    await bot.publish(Event(type="ping"))
    assert "Break the loop" in await refused.get()


async def test_ten_thousand_ignored_events_cost_no_model_call(run_bot):
    bot, seen = Bot(), []

    @bot.attention("noise")
    async def noise(event):
        seen.append(event.id)
        return Ignore()

    tester = await run_bot(bot)
    for _ in range(20):
        await asyncio.gather(*(bot.publish(Event(type="noise")) for _ in range(500)))
    await drained(bot)
    assert len(set(seen)) == len(seen) == 10_000
    assert not tester.model.requests
    assert not await goals_in(tester.store)
    assert len(await tester.store.scan("events")) == 1  # the marker of `drained`


async def test_reading_an_object_is_no_more_work_with_100_000_stored():
    """Work is counted in SQLite's own instructions, which no load on the machine changes."""
    store = SQLiteStore(None)
    await store.open()

    async def work_among(numbers):
        facts = [(None, Fact(f"job:{n}", "status", "ok", "ci", 0)) for n in numbers]
        await store.write(Writes(puts=await puts_for(store, facts)))
        instructions = []
        store._memory.set_progress_handler(lambda: instructions.append(1), 1)
        assert (await World(store).get("job:5"))["status"] == "ok"
        store._memory.set_progress_handler(None, 1)
        return len(instructions)

    few, many = await work_among(range(10)), await work_among(range(10, 100_000))
    await store.close()
    assert 0 < many < 2 * few


async def test_mistakes_of_the_author_are_named(run_bot):
    bot = Bot()
    await run_bot(bot)
    with pytest.raises(ValueError, match="takes no events"):
        await bot.publish(Event(type="x"))
    with pytest.raises(ConfigError, match="which events"):
        Bot().attention(lambda event: None)
    with pytest.raises(ValueError, match="type:name"):
        Update("memory", {})


def delete_job_a(event):
    return Update("job:a", None)


@pytest.mark.parametrize(
    ("bound", "third", "whose"),
    [("MAX_OBJECT_BYTES", "job:a", "job:a"), ("MAX_PLACE_BYTES", "job:c", "all objects")],
)
async def test_facts_past_a_bound_are_set_aside_until_an_object_is_deleted(
    run_bot, any_store, monkeypatch, bound, third, whose
):
    monkeypatch.setattr(f"proteus_bot.features.goals.world_changes.{bound}", 1 << 20)
    bot = Bot()
    bot.reducer("set")(lambda event: Update(event.data["id"], {event.data["name"]: "x" * 400_000}))
    bot.reducer("delete")(delete_job_a)
    await run_bot(bot, store=any_store)
    for object_id, name in [("job:a", "one"), ("job:a", "two"), ("job:a", "two"), (third, "new")]:
        await bot.publish(Event(type="set", data={"id": object_id, "name": name}))
    await drained(bot)
    [(key, item)] = [pair async for pair in list_set_aside(any_store)]
    assert item.reason.startswith(f"The facts of {whose} would pass 1 MB.")
    assert list((await bot.world.get("job:a")).facts) == ["one", "two"]

    await bot.publish(Event(type="delete"))
    await drained(bot)
    assert (await bot.world.get("job:a"), await bot.world.ids()) == (None, [])
    await replay(any_store, key)
    await drained(bot)
    assert list((await bot.world.get(third)).facts) == ["new"]


async def test_a_deletion_spares_newer_facts(run_bot):
    bot, past = Bot(), datetime.now(UTC) - timedelta(hours=1)
    bot.reducer("set")(lambda event: Update("job:a", event.data))
    bot.reducer("delete")(delete_job_a)
    await run_bot(bot)
    await bot.publish(Event(type="set", data={"old": 1}, at=past - timedelta(hours=1)))
    await bot.publish(Event(type="set", data={"new": 2}))
    await bot.publish(Event(type="delete", at=past))
    await drained(bot)
    assert list((await bot.world.get("job:a")).facts) == ["new"]
    assert await bot.world.ids() == ["job:a"]
