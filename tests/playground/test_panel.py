"""The panel's entries: one for each turn, which follows its calls to their ends."""

import pytest

from proteus_bot.testing import FakeModel, ModelServer, calls
from proteus_bot.testing.playground.activity import Activity
from tests.kit import EXAMPLES, write_env_file
from tests.playground.kit import BOB, CLEO, playground

APP = """\
import asyncio

from proteus_bot import Approvers, Bot, Context, Deny, Flow

bot = Bot()


@bot.tool(confirm=True)
def book(seats: int) -> str:
    return f"Booked {10 // seats}."


@bot.tool(confirm=True)
async def hang(ctx: Context) -> None:
    await ctx.send("Hanging.")
    await asyncio.Event().wait()


@bot.tool(idempotent=True)
async def look(seconds: int) -> None:
    await asyncio.sleep(seconds)


@bot.tool(approvers=Approvers(chat=-5))
def refund() -> None: ...


@bot.tool
async def survey(flow: Flow) -> str:
    return await flow.ask("Happy?")


@bot.rule
def few(call):
    return Deny("Too many.") if call.arguments.get("seats", 0) > 9 else None


@bot.command("broken")
def broken(ctx: Context, argument: str) -> None:
    raise ValueError("No good")


@bot.command("poll")
async def poll(ctx: Context, argument: str) -> None:
    await ctx.call("sendPoll", question="Lunch?")
"""
FAILING = """\
from proteus_bot import Bot
from proteus_bot.llm import BadRequestError, Retry
from proteus_bot.testing import FakeModel

model = FakeModel(default={error})
model.model = "small-1"
bot = Bot(provider=Retry(model))
"""


@pytest.fixture
def app(tmp_path):
    (file := tmp_path / "app.py").write_text(APP)
    return file


@pytest.fixture
async def page(app):
    async with playground(app.parent, "app.py") as page:
        await page.phase("running")
        yield page


async def reload(page, app, source=APP):
    app.write_text(f"{source}\n\n@bot.tool\ndef added() -> None: ...\n")
    await page.until(lambda view: "added" in view["about"]["tools"])


async def ended(page, number=1):
    """The status of that turn once it is over, and how its one call has ended."""

    def find(view):
        turns = view["turns"][number - 1 :]
        return turns and turns[0]["status"] not in ("working", "waiting", "retrying") and turns[0]

    turn = await page.until(find)
    [call] = turn["calls"]
    return turn["status"], call["outcome"], call["decided_by"]


@pytest.mark.parametrize("is_reloaded", [False, True])
async def test_a_card_is_followed_to_each_end(page, app, is_reloaded):
    endings = [
        (1, "Approve", ("done", "ok", "1001")),
        (0, "Approve", ("done", "error", "1002")),
        (2, "Deny", ("done", "denied", "1003")),
        (3, "/stop", ("withdrawn", "denied", "withdrawal")),
        (4, "/new", ("withdrawn", "denied", "withdrawal")),
        (5, "/forget", ("withdrawn", "denied", "withdrawal")),
        (6, "Never mind", ("withdrawn", "denied", "withdrawal")),
    ]
    people = [1001, 1002, 1003, 11, 12, 13, 14]
    for person in people[3:]:
        await page.act("person", id=person)
        await page.act("send", text=f"/allow {person}")
        await page.message(str(person))
    await page.act(
        "start", chat=page.view["chats"][-1]["id"], user=CLEO, url="https://t.me/playground_bot"
    )
    cards = []
    for person, (seats, *_) in zip(people, endings, strict=True):
        await page.act("send", chat=person, text=f'book {{"seats": {seats}}}')
        cards.append(await page.message("Approve book?", person))
    await page.until(lambda v: [t["status"] for t in v["turns"]] == ["waiting"] * len(people))
    if is_reloaded:
        await reload(page, app)
    for number, (person, card, (_, deed, ending)) in enumerate(
        zip(people, cards, endings, strict=True), 1
    ):
        if deed in ("Approve", "Deny"):
            await page.press(deed, card, chat=person)
        else:
            await page.act("send", chat=person, text=deed)
        assert await ended(page, number) == ending, deed


async def test_calls_that_never_get_a_card(page):
    await page.act("send", text='book {"seats": 10}')
    assert await ended(page) == ("done", "forbidden", None)
    await page.act("send", text='book {"seats": "many"}')
    assert await ended(page, 2) == ("done", "invalid", None)


async def test_a_call_with_no_card_is_listed_while_it_runs_and_not_for_longer(page):
    def outcomes(view):
        return [
            (c["arguments"]["seconds"], c["outcome"]) for t in view["turns"] for c in t["calls"]
        ]

    await page.act("send", text='look {"seconds": 0}\nlook {"seconds": 600}')
    await page.until(lambda view: outcomes(view) == [(0, "ok"), (600, "waiting")])
    await page.act("send", text="/stop")
    await page.until(lambda view: outcomes(view) == [(0, "ok"), (600, "unknown")])


async def test_a_card_that_expires(app):
    write_env_file(app.parent, {"PROTEUS_APPROVAL_HOURS": "0.0002"})
    async with playground(app.parent, "app.py") as page:
        await page.act("send", text='book {"seats": 1}')
        assert await ended(page) == ("done", "denied", "expiry")


async def test_a_reload_cuts_one_call_off_and_takes_anothers_tool_away(page, app):
    await page.act("send", text="hang {}")
    await page.approve(await page.message("Approve hang?"))
    await page.message("Hanging.")
    await page.until(lambda view: view["turns"] and view["turns"][0]["calls"][0]["card"] is None)
    await page.act("send", chat=BOB, text='book {"seats": 1}')
    card = await page.message("Approve book?", BOB)
    await reload(page, app, APP.replace("def book", "def reserve"))
    await page.approve(card, chat=BOB)
    assert await ended(page) == ("done", "unknown", "1001")
    assert await ended(page, 2) == ("done", "not_run", "1002")
    assert len(page.view["turns"]) == 2


async def test_a_reason_is_shown_with_its_denial(page):
    await page.act("send", text="refund {}")
    await page.press("reason", await page.message("Approve refund?", -5), chat=-5, user=CLEO)
    prompt = await page.message("Cleo", -5)
    await page.act("send", chat=-5, user=CLEO, text="Too late", reply_to=prompt["id"])
    assert await ended(page) == ("done", "denied", "1003")
    assert page.view["turns"][0]["calls"][0]["reason"] == "Too late"


async def test_a_flow_that_the_model_calls_is_one_entry_across_a_reload(page, app):
    await page.act("send", text="survey {}")
    await page.until(lambda view: view["flows"] and view["flows"][0]["status"] == "waiting")
    await reload(page, app)
    await page.act("send", text="Very")
    assert await ended(page) == ("done", "ok", None)
    [flow] = page.view["flows"]
    assert (flow["title"], flow["status"], flow["is_running"]) == ("survey", "done", False)
    assert flow["steps"] == [{"kind": "ask", "name": "Happy?", "status": "done", "answer": "Very"}]


async def test_a_turn_that_a_reload_cuts_off_stays_one_entry(page, app):
    await page.act("send", text="Tell a long story")
    await page.until(lambda view: view["chats"][0]["draft"])
    await reload(page, app)
    await page.until(lambda view: sum(len(turn["prompts"]) for turn in view["turns"]) == 2)
    assert len(page.view["turns"]) == 1


async def test_a_handlers_failure_is_not_put_down_to_the_turn_before_it(page):
    await page.act("send", text="Hello")
    await page.act("send", text="/broken")
    turn, handler = await page.until(lambda view: view["turns"][1:] and view["turns"])
    assert (turn["status"], turn["asked"], turn.get("error")) == ("done", "Hello", None)
    assert (handler["status"], handler["error"]) == ("failed", "ValueError: No good")


async def test_a_send_that_is_refused_says_why(page):
    await page.act("send", text="/poll")
    [send] = await page.until(lambda view: view["turns"])
    assert (send["title"], send["status"]) == ("A message to a chat", "failed")
    assert send["error"] == "sendPoll: Not Found"


@pytest.mark.parametrize("error", ["BadRequestError('No good')", "IndexError('No good')"])
async def test_one_failure_is_one_turn_of_a_model_with_its_own_name(app, error):
    app.write_text(FAILING.format(error=error))
    async with playground(app.parent, "app.py") as page:
        await page.act("send", text="Hello")
        await page.until(lambda view: [t for t in view["turns"] if t["status"] == "failed"])
        [turn] = page.view["turns"]
        assert "No good" in turn["error"]
        assert page.view["about"]["model"] == "small-1"


async def test_a_turn_that_waits_out_an_outage_is_one_entry(app):
    app.write_text(
        "from proteus_bot import Bot\n"
        "from proteus_bot.llm import Retry, TransportError\n"
        "from proteus_bot.testing import FakeModel\n"
        "bot = Bot(provider=Retry(FakeModel(TransportError('Down'), 'Back.'), attempts=1))\n"
    )
    async with playground(app.parent, "app.py") as page:
        await page.act("send", text="Hello")
        for status in ("retrying", "done"):
            await page.until(lambda v, s=status: [turn["status"] for turn in v["turns"]] == [s])
        assert page.view["turns"][0]["error"] == "TransportError: Down"


async def test_a_goals_calls_are_listed_with_who_may_decide(tmp_path):
    async with playground(tmp_path, str(EXAMPLES / "ci_watch.py")) as page:
        await page.act("send", text="/fail")
        [call] = await page.until(
            lambda view: [call for turn in view["turns"] for call in turn["calls"] if call["card"]]
        )
        assert (call["tool"], call["card"]["approvers"]["admins"]) == ("rerun", True)
        assert {turn["title"] for turn in page.view["turns"]} == {"Work on a goal"}


def test_an_end_that_a_dying_bot_did_not_report_comes_from_the_next_ones_audit():
    activity = Activity()
    waiting = {"call": "a-1-0", "at": 1, "outcome": "waiting", "decided_by": None}
    activity.listeners["reportCall"]({"session": "chat:telegram:1001", "call": waiting})
    audit = [waiting | {"call": "b-1-0"}, waiting | {"at": 2, "outcome": "denied"}, waiting]
    activity.listeners["reportCalls"]({"calls": audit})
    [turn] = activity.view()["turns"]
    assert [call["outcome"] for call in turn["calls"]] == ["denied"]


async def test_each_prompt_is_what_the_host_was_sent(app):
    model = FakeModel(calls("book", seats=10), "No room.")
    async with ModelServer(model) as host:
        write_env_file(app.parent, host.env())
        async with playground(app.parent, "app.py") as page:
            await page.act("send", text="Book ten")
            await ended(page)
            [turn] = page.view["turns"]
            assert turn["model"] == host.env()["LLM_MODEL"]
            for number, sent in zip(turn["prompts"], model.requests, strict=True):
                prompt = await (await page.http.get(f"{page.url}/prompts/{number}")).json()
                assert prompt["system"] == sent.system
                assert [t["name"] for t in prompt["tools"]] == [t.name for t in sent.tools]
                assert [m["text"] for m in prompt["messages"]] == [m.text for m in sent.messages]
            assert prompt["messages"][-2]["calls"][0]["arguments"] == {"seats": 10}
            assert "Too many." in prompt["messages"][-1]["results"][0]["text"]
            assert (await page.http.get(f"{page.url}/prompts/9")).status == 404
