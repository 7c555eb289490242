import asyncio

import pytest

from proteus_bot import Agent, Bot, File, Orchestrator, Specialist, Tool, tool
from proteus_bot.agent import SavedRun
from proteus_bot.agent.history import request_tokens
from proteus_bot.llm import BadRequestError, ServerError
from proteus_bot.testing import FakeModel, ModelServer, calls
from tests.agent.kit import echo
from tests.goals.kit import ADMIN, PLAN, ended, failed, team_topic, watch
from tests.providers.kit import ADAPTERS

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
JPEG = b"\xff\xd8\xff\xe0"


def camera(number: int = 0, size: int = 0) -> File:
    return File("door.png", PNG + bytes([number]) + bytes(size))


@tool(confirm=True)
def unlock() -> None: ...


def pictures(request):
    return [media for message in request.messages for media in message.media]


def told(request):
    return "\n".join(result.text for message in request.messages for result in message.results)


@pytest.mark.parametrize(
    ("value", "text", "kinds"),
    [
        (File("a.png", JPEG), "[Picture 1: a.png]", ["image/jpeg"]),
        (PNG, "[Picture 1]", ["image/png"]),
        (("Today:", File("a", PNG)), "Today:\n[Picture 1: a]", ["image/png"]),
        (
            {"n": 2, "shots": [File("a", PNG), JPEG]},
            '{"n":2,"shots":["[Picture 1: a]","[Picture 2]"]}',
            ["image/png", "image/jpeg"],
        ),
        (File("a.csv", b"x,y"), "[File a.csv]\nx,y", []),
        (File("a.zip", b"PK\xff"), "[Left out: a.zip is neither", []),
        (File("a", PNG + bytes(4_000_000)), "[Left out: a picture of 4,000,264 bytes", []),
    ],
    ids=range(7),
)
async def test_a_tool_returns_pictures_among_its_data(value, text, kinds):
    model = FakeModel(calls("look"), echo)
    result = await Agent(model, tools=[Tool.of(lambda: value, name="look")]).run("Go")
    sent = model.requests[-1].messages[-1]
    assert result.text.startswith(text)
    assert [media.mime_type for media in sent.media] == kinds
    assert all(media.data and sent.results[0].call_id in media.name for media in sent.media)


@pytest.mark.parametrize(("size", "kept"), [(0, 8), (3_000_000, 2)])
async def test_the_oldest_pictures_give_way(size, kept):
    model = FakeModel(*(calls("camera", number=n, size=size) for n in range(10)), "Over.")
    await Agent(model, tools=[camera]).run("Go")
    assert [one.data[len(PNG)] for one in pictures(model.requests[-1])] == [*range(10)][-kept:]
    assert told(model.requests[-1]).count("no longer shown") == 10 - kept


async def test_the_calls_of_one_response_share_the_bound():
    model = FakeModel([calls("camera", number=n) for n in range(10)], echo)
    result = await Agent(model, tools=[camera]).run("Go")
    assert (len(pictures(model.requests[-1])), result.text.count("no room")) == (8, 2)


async def test_a_saved_run_keeps_its_pictures():
    model = FakeModel(calls("camera"), [calls("camera", number=1), calls("unlock")], "Open.")
    agent = Agent(model, tools=[camera, unlock])
    waiting = await agent.run("Go")
    saved = SavedRun.from_json(waiting.state.to_json())
    await agent.resume(saved, {waiting.pending[0].id: True})
    assert [one.data for one in pictures(model.requests[-1])] == [PNG + b"\0", PNG + b"\1"]


async def stored(tester):
    return "".join([repr(saved) async for saved in tester.store.export_all()])


async def test_a_picture_outlives_a_crash_and_a_card_but_not_its_turn(run_bot):
    began = asyncio.Event()

    async def hang(request):
        began.set()
        await asyncio.Event().wait()

    script = [calls("camera"), hang, calls("unlock"), "Open.", "Hello."]
    tester = await run_bot(Bot(tools=[camera, unlock]), *script)
    tester.chat.send("Who is there?")
    await began.wait()
    await tester.restart(crash=True)
    await tester.chat.wait_for("Approve unlock?")
    await tester.restart(crash=True)
    assert "iVBORw0KGg" in await stored(tester)
    tester.chat.press("Approve")
    await tester.chat.wait_for("Open.")
    assert [one.data for one in pictures(tester.model.requests[-1])] == [PNG + b"\0"]

    await tester.say("Thanks")
    assert not pictures(tester.model.requests[-1])
    assert "[Picture 1 is no longer shown.]" in told(tester.model.requests[-1])
    assert "iVBORw0KGg" not in await stored(tester)


@pytest.mark.parametrize(
    "command",
    ["/new", "/forget", "/stop"],
)
async def test_the_picture_of_a_waiting_turn_goes_with_it(run_bot, command):
    bot = Bot(agent=Orchestrator([Specialist("door", "Doors", tools=[camera, unlock])]))
    tester = await run_bot(bot, calls("camera"), calls("unlock"), "Hello.")
    await tester.say("Who is there?")
    assert "iVBORw0KGg" in await stored(tester)
    tester.chat.send(command)
    tester.chat.send("Hi")
    await tester.chat.wait_for("Hello.")
    assert "iVBORw0KGg" not in await stored(tester)


async def test_a_goal_keeps_a_picture_while_it_waits(run_bot, any_store):
    ci = watch()
    ci.bot.tool(camera, effects=["reads"])
    tester = await run_bot(ci.bot, PLAN, calls("camera"), calls("rerun"), "Rerun.", store=any_store)
    topic = team_topic(tester)
    await ci.bot.publish(failed())
    await topic.wait_for("Approve rerun?")
    await tester.restart()
    topic.press("Approve", user=ADMIN)
    await ended(any_store)
    assert [one.data for one in pictures(tester.model.requests[-1])] == [PNG + b"\0"]
    assert "iVBORw0KGg" not in await stored(tester)


async def test_pictures_give_way_to_the_context_budget(run_bot):
    script = [[calls("camera", number=n) for n in range(6)], "Over."]
    tester = await run_bot(Bot(tools=[camera]), *script, context_tokens=4300)
    await tester.say("Look")
    assert len(pictures(tester.model.requests[-1])) == 3
    assert request_tokens(tester.model.requests[-1]) <= 4300


async def test_pictures_count_against_the_caps(run_bot):
    script = [[calls("camera", number=n) for n in range(8)], "Over."]
    tester = await run_bot(Bot(tools=[camera]), *script, daily_tokens=8000)
    assert (await tester.say("Look")).text != "Over."
    assert len(tester.model.requests) == 1


@pytest.mark.parametrize("refusal", [BadRequestError("No images"), ServerError("No", status=500)])
async def test_a_host_that_refuses_pictures_answers_without_them(refusal):
    model = FakeModel(calls("camera"), default=lambda r: refusal if pictures(r) else echo(r))
    assert "could not be shown" in (await Agent(model, tools=[camera]).run("Go")).text


@pytest.mark.parametrize("wire", ADAPTERS)
async def test_a_refused_picture_is_sent_once_and_blinds_no_later_turn(wire):
    refusal = BadRequestError("We do not support images over 8000 pixels", status=400)
    model = FakeModel(calls("camera"), refusal, calls("wait"), echo, calls("camera"), "A door.")
    async with (
        ModelServer(model) as host,
        ADAPTERS[wire](base_url=host.base_url(wire), model="m") as provider,
    ):
        agent = Agent(provider, tools=[camera, Tool.of(lambda: None, name="wait")])
        await agent.run("Go")
        assert "could not be shown" in told(model.requests[-1])
        await agent.run("Again")
    assert [len(pictures(request)) for request in model.requests] == [0, 1, 0, 0, 0, 1]


async def test_a_tools_picture_is_not_taken_for_a_file_of_the_users(run_bot):
    refusal = ServerError("no", status=500, retryable=False)
    tester = await run_bot(Bot(tools=[camera]), calls("camera"), refusal, refusal, "Seen.")
    tester.chat.send("Show me")
    await tester.chat.wait_for("Seen.")
    assert tester.chat.texts == ["Seen."]
