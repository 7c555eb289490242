"""Steps: at most once, with their types, and through the policy if they are tools."""

import asyncio
import itertools
import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from uuid import uuid4
from zoneinfo import ZoneInfo

import aiohttp
import pytest
from pydantic import BaseModel, SecretStr, ValidationError

from proteus_bot import (
    Agent,
    Approvers,
    Bot,
    ConfigError,
    Context,
    Denied,
    Deny,
    Flow,
    Orchestrator,
    OutcomeUnknown,
    Specialist,
)
from proteus_bot.testing import FakeModel, calls
from tests.conversation.kit import Tripwire, audited, kept, put_off, settled
from tests.flows.kit import TEXTS, nothing_is_left, prompt_of, up_to_the_amount
from tests.kit import eventually


class Size(Enum):
    LARGE = 2


@dataclass
class Line:
    euros: Decimal


class Order(BaseModel):
    lines: list[Line]
    size: Size


class Login(BaseModel):
    password: SecretStr


class Refused(Exception):
    def __init__(self, code, *, why):
        super().__init__(f"{code}: {why}")
        self.code = code


def bot_with(function, **options):
    bot = Bot(**options)
    bot.command("go")(function)
    return bot


async def test_results_come_back_with_their_types(run):
    values = [
        *(None, True, 2**70, 0.1, math.inf, "é", b"\xff", (1, [2]), {3: {"a"}}, ["dict", []]),
        *(
            Decimal("0.10"),
            datetime.now(ZoneInfo("Europe/Berlin")),
            timedelta(3),
            uuid4(),
            Size.LARGE,
        ),
        [Order(lines=[Line(Decimal(1))], size=Size.LARGE)],
    ]
    given, seen = list(values), []

    async def go(flow: Flow, argument):
        results = [await flow.step(given.pop, 0) for _ in values]
        await flow.ask("Well?")
        seen.extend(results)
        return "Done."

    tester = await run(bot_with(go))
    await tester.say("/go")
    await tester.restart()
    await tester.say("Yes")
    assert (seen, repr(seen[-7:])) == (values, repr(values[-7:]))


@pytest.mark.parametrize("value", [object(), Login(password="x"), "x" * 2**20])
async def test_a_result_that_cannot_be_kept_is_an_error_that_says_so(run, value):
    async def go(flow: Flow, argument):
        with pytest.raises(TypeError, match="A flow"):
            await flow.step(lambda: value)
        return "Refused."

    assert (await (await run(bot_with(go))).say("/go")).text == "Refused."


@pytest.mark.parametrize(
    "error",
    [
        KeyError("a"),
        FileNotFoundError(2, "Gone"),
        Refused(7, why="no"),
        ExceptionGroup("Two", [KeyError("a"), ValueError("b")]),
        aiohttp.ClientResponseError(aiohttp.RequestInfo("u", "GET", {}, "u"), (), status=402),
    ],
)
async def test_a_steps_error_is_raised_again_in_each_replay(run, error):
    runs, seen = [], []

    async def fail():
        runs.append(1)
        raise error

    async def go(flow: Flow, argument):
        try:
            await flow.step(fail)
        except type(error) as caught:
            seen.append(
                (str(caught), getattr(caught, "status", None), getattr(caught, "errno", None))
            )
            return await flow.ask("Well?")

    tester = await run(bot_with(go))
    await tester.say("/go")
    await tester.say("Yes")
    expected = str(error), getattr(error, "status", None), getattr(error, "errno", None)
    assert (runs, seen) == ([1], [expected] * 2)


@pytest.mark.parametrize(
    ("idempotent", "answer", "runs"), [(False, "Unknown.", 1), (True, "Done.", 2)]
)
async def test_a_step_that_is_cut_off(run, any_store, idempotent, answer, runs):
    keys, began = [], asyncio.Event()

    async def pay(ctx: Context):
        keys.append(ctx.idempotency_key)
        if not began.is_set():
            began.set()
            await asyncio.Event().wait()

    async def go(flow: Flow, argument):
        try:
            await flow.step(pay, idempotent=idempotent)
        except OutcomeUnknown:
            return "Unknown."
        return "Done."

    tester = await run(bot_with(go), store=any_store)
    tester.chat.send("/go")
    await began.wait()
    assert (await tester.say("Hello")).text == "You said: Hello"
    await tester.restart(crash=True)
    await tester.chat.wait_for(answer)
    assert keys == [keys[0]] * runs


async def test_an_effect_outside_a_step_shows_and_data_and_cleanup_do_not_repeat(run):
    outside, released = [], []

    async def go(flow: Flow, argument):
        outside.append(1)
        await flow.data.set("n", (await flow.data.get("n", int) or 0) + 1)
        try:
            await asyncio.gather(*(flow.step(released.append, n) for n in range(2)))
            await flow.ask("Well?")
        finally:
            await flow.step(released.append, "last")
        return f"{await flow.data.get('n')}"

    tester = await run(bot_with(go))
    await tester.say("/go")
    assert released == [0, 1]
    assert (await tester.say("Yes")).text == "1"
    assert (outside, released) == ([1, 1], [0, 1, "last"])


class Till:
    def __init__(self, **options):
        self.bot, self.paid = Bot(), []

        @self.bot.tool(title="Refund", **options)
        async def refund(ctx: Context, order: int, euros: Decimal) -> Decimal:
            """Refund."""
            self.paid.append(euros)
            return euros

        @self.bot.command("go")
        async def go(flow: Flow, argument):
            try:
                paid = await flow.step(refund, 7, Decimal("9.90"))
            except Denied as denial:
                return f"No. {denial}"
            return f"Paid {paid!r}"


@pytest.mark.parametrize(
    ("label", "answer"), [("Approve", "Paid Decimal('9.90')"), ("Deny", "No. ")]
)
async def test_a_step_that_is_a_tool_gets_a_card_and_an_audit(run, any_store, label, answer):
    till = Till(approvers=Approvers(chat=-100))
    tester = await run(till.bot, store=any_store)
    staff = tester.telegram.group(-100)
    assert (await tester.say("/go")).text == TEXTS.sent_for_approval
    await staff.wait_for("Euros: 9.90")
    await tester.restart()
    staff.press(label, user=2)
    await tester.chat.wait_for(answer)
    assert len(till.paid) == (label == "Approve")
    outcomes = [(entry.outcome, entry.decided_by) for entry in await audited(any_store)]
    assert outcomes == [("waiting", None), ("ok" if till.paid else "denied", "2")]


async def test_staff_change_a_steps_amount_or_refuse_it_with_a_reason(run):
    till = Till(approvers=Approvers(chat=-100), editable=["euros"])
    tester = await run(till.bot)
    staff = {"chat": tester.telegram.group(-100), "user": 2}
    await tester.say("/go")
    await tester.press("Change", **staff)
    await tester.say("4,50", **staff)
    await staff["chat"].wait_for("Euros: 4.50")
    staff["chat"].press("Approve", user=2)
    await tester.chat.wait_for("Paid Decimal('4.50')")
    await tester.say("/go")
    await tester.press("Refuse", **staff)
    await tester.say("Too late", **staff)
    await tester.chat.wait_for("Too late")
    assert tester.chat.texts.count(TEXTS.sent_for_approval) == 2


async def test_a_rule_denies_a_step_and_a_cancel_withdraws_its_card(run):
    till, answers = Till(confirm=True), [None, Deny("Closed.")]
    till.bot.rule(lambda action: answers.pop())
    tester = await run(till.bot)
    assert (await tester.say("/go")).text.endswith("Closed.")
    card = await tester.say("/go")
    assert (await tester.say("/stop")).text == "Cancelled: go"
    await tester.telegram.until(lambda: card.text.endswith("Withdrawn"))
    assert not till.paid


async def test_a_caller_decides_a_steps_card(run):
    till = Till(confirm=True)
    await run(till.bot)
    [approval] = (await till.bot.chat.send("s", "/go"))["approvals"]
    assert (await till.bot.chat.decide(approval["id"], True))["text"] == "Paid Decimal('9.90')"


async def test_a_flow_that_is_a_tool_can_need_approval_itself(run):
    bot = Bot()

    @bot.tool(confirm=True)
    async def greet(flow: Flow, greeting: str) -> str:
        """Greet."""
        return f"{greeting}, {await flow.ask('Name?')}: {flow.messages[0].text}"

    tester = await run(bot, calls("greet", greeting="Hi"))
    await tester.say("Greet me")
    assert (await tester.press("Approve")).text == "Name?"
    assert (await tester.say("Ada")).text == "Results: Hi, Ada: Greet me"


@pytest.mark.parametrize("change", ["step", "argument", "question", "shorter", "removed", "send"])
async def test_a_deploy_that_changes_a_flow_repeats_nothing(run, change):
    done, now = [], [None]

    def charge(euros):
        done.append(euros)

    async def go(flow: Flow, argument):
        if now[0] == "send":
            await flow.send("New words")
        if now[0] == "step":
            await flow.step(done.append, "new")
        await flow.step(charge, 6 if now[0] == "argument" else 5)
        if now[0] != "shorter":
            return await flow.ask("Your PIN?" if now[0] == "question" else "Your name?")
        return None

    tester = await run(bot_with(go))
    await tester.say("/go")
    now[0] = change
    if change == "removed":
        del tester.bot.running.definition.handlers["command:go"]
    answer = (await tester.say("Ada")).text
    changed = TEXTS.flow_changed.format(title="go") + "\nDone so far: charge."
    assert (answer, done) == ("Ada" if change == "send" else changed, [5])


async def test_a_failure_says_what_was_done(run):
    errors = []

    async def go(flow: Flow, argument):
        await flow.step(uuid4)
        await flow.sleep(timedelta(days=365))

    bot = bot_with(go)
    bot.on_error(lambda ctx, error: errors.append(str(error)))
    tester = await run(bot)
    assert (await tester.say("/go")).text.endswith("finish this: go\nDone so far: uuid4.")
    assert "PROTEUS_FLOW_DAYS" in errors[0]


async def test_an_endless_flow_meets_its_journals_bound(run, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.flows.journal.MAX_ENTRIES", 20)
    runs = []

    async def go(flow: Flow, argument):
        while True:
            await flow.step(runs.append, 1)

    assert "could not finish" in (await (await run(bot_with(go))).say("/go")).text
    assert len(runs) == 20


async def test_a_long_job_shows_progress_and_stops_between_steps(run):
    done, third = [], asyncio.Event()

    async def work(number):
        if number == 2:
            await third.wait()
        done.append(number)

    async def go(flow: Flow, argument):
        for number in range(10):
            await flow.progress(f"{number} of 10")
            await flow.step(work, number)

    tester = await run(bot_with(go))
    assert (await tester.say("/go")).text == "0 of 10"
    await tester.telegram.until(lambda: len(done) == 2)
    tester.chat.send("/stop")
    await tester.say("Hello")
    third.set()
    await tester.chat.wait_for("Cancelled: go\nDone so far: work.")
    assert done == [0, 1, 2]


async def test_someone_who_loses_access_gets_no_further_step(run, desk):
    tester = await run(desk.bot, owners="1")
    await up_to_the_amount(tester, "/return wait")
    tester.chat.send("5")
    await put_off(tester.store, "flow:", 86_400)
    await tester.say("/remove 1001", chat=tester.telegram.private(1))
    await tester.advance(3 * 86_400)
    await eventually(lambda: nothing_is_left(tester))
    assert "Has it come?" not in tester.chat.texts


@pytest.mark.parametrize("start", ["/return", "Return it"])
@pytest.mark.parametrize("moment", ["asking", "running"])
async def test_erasure_ends_it_and_leaves_nothing(run, desk, any_store, moment, start, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.flows.progress._LAST_STEP_SECONDS", 0)
    tester = await run(
        desk.bot, *([] if start == "/return" else [calls("a_return")]), store=any_store
    )
    await up_to_the_amount(tester, start)
    if moment == "running":
        desk.working.clear()
        tester.chat.send("123.45")
        await desk.began.wait()
    tester.chat.send("/forget")
    await tester.chat.wait_for("Everything I kept")
    await eventually(lambda: nothing_is_left(tester))
    assert not re.search(r"Kettle|123\.45\b", repr(await kept(any_store)))
    assert (await tester.say("5")).text == "You said: 5"
    assert "Kettle" not in prompt_of(tester)


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["chat", "flow", "outbox", "approval"])
@pytest.mark.parametrize("start", ["/go", "Go"])
async def test_a_crash_at_every_commit(run, any_store, lane, lands, start):
    bot, ran, cut_off = Bot(), [], set()

    @bot.tool(confirm=True)
    async def refund(ctx: Context, euros: int) -> None:
        """Refund."""
        ran.append(("refund", ctx.chat.id, euros))

    async def go(flow: Flow, argument: str = ""):
        """Go"""
        await flow.send("Hello.")
        item = await flow.ask("Which?", choices=["Kettle", "Pan"])
        euros = await flow.ask("How much?", int)
        opening = "open", flow.chat.id, item
        for effect, step in (
            (opening, partial(ran.append, opening)),
            (("refund", flow.chat.id, euros), partial(refund, euros=euros)),
        ):
            try:
                await flow.step(step)
            except OutcomeUnknown:
                cut_off.add(effect)
        return f"Ended {item} {euros}"

    bot.command("go")(go)
    bot.tool(go)
    tester = await run(bot, store=any_store)
    tester.model.default = lambda r: (
        r.messages[-1].results[0].text if r.messages[-1].results else calls("go")
    )
    tripwire = Tripwire(any_store, lane, lands)

    async def dialogue(chat):
        chat.send(start)
        chat.press("Pan", message=await chat.wait_for("Which?"))
        await chat.wait_for("How much?")
        chat.send("7")
        chat.press("Approve", message=await chat.wait_for("Euros: 7"))
        await chat.wait_for("Ended Pan 7")

    for number in itertools.count(1):
        chat = tester.telegram.private(number)
        tripwire.set(number)
        talk = asyncio.create_task(dialogue(chat))
        await tester.telegram.until(lambda talk=talk: tripwire.is_tripped or talk.done())
        has_crashed = tripwire.is_tripped
        tripwire.set(math.inf)
        await tester.restart(crash=has_crashed)
        await talk
        await settled(any_store)
        assert chat.texts.count("Hello.") <= (2 if lane == "outbox" else 1) + has_crashed
        if not has_crashed:
            break
    assert number > 1
    assert len(ran) == len(set(ran))
    assert len({*ran, *cut_off}) == 2 * number
    assert len(cut_off) < number  # at most one for each crash


async def test_mistakes_name_their_cause():
    def sync(flow: Flow, argument): ...
    async def hook(flow: Flow, text): ...
    async def ask(flow: Flow): ...

    with pytest.raises(ConfigError, match="async def"):
        Bot().command("go")(sync)
    with pytest.raises(ConfigError, match="cannot be a flow"):
        Bot().before_turn(hook)
    result = await Agent(FakeModel(calls("ask"), "Sorry."), tools=[ask]).run("Hi")
    assert "only inside a Bot" in result.messages[2].results[0].text


async def test_a_validation_error_keeps_its_class(run):
    async def go(flow: Flow, argument):
        with pytest.raises(ValidationError) as caught:
            await flow.step(Order.model_validate, {"lines": []})
        return caught.value.errors()[0]["loc"][0]

    assert (await (await run(bot_with(go))).say("/go")).text == "size"


async def test_a_set_keeps_its_order_and_steps_know_results_apart(run):
    paid, is_deployed = [], []

    async def go(flow: Flow, argument):
        lines = await flow.step(lambda: [Line(Decimal(1)), Line(Decimal(2))])
        names = await flow.step(lambda: set("abcdefgh"))
        paid.append(list(names))
        await flow.step(paid.append, lines[bool(is_deployed)])
        await flow.ask("Well?")

    tester = await run(bot_with(go))
    await tester.say("/go")
    is_deployed.append(True)
    assert "cannot go on" in (await tester.say("Yes")).text
    assert paid == [paid[0], Line(Decimal(1)), paid[0]]


async def test_nested_tasks_and_a_form_replay_in_the_same_order(run):
    class Name(BaseModel):
        first: str
        last: str

    done = []

    async def both(flow, word):
        await asyncio.gather(*(flow.step(done.append, word * n) for n in (1, 2)))
        await flow.step(done.append, word * 3)

    async def chain(flow):
        for word in "xyz":
            await flow.step(done.append, word)

    async def go(flow: Flow, argument):
        name, *_ = await asyncio.gather(flow.ask("You?", Name), both(flow, "a"), chain(flow))
        return f"{name.first} {name.last} {await flow.ask('Well?')}"

    tester = await run(bot_with(go))
    answers = [(await tester.say(text)).text for text in ("/go", "Ada", "King", "yes")]
    assert (answers[-1], sorted(done)) == ("Ada King yes", ["a", "aa", "aaa", "x", "y", "z"])


@pytest.mark.parametrize("wait", ["press", "sleep"])
async def test_a_running_flow_swallows_no_message_and_can_be_stopped(run, wait, monkeypatch):
    monkeypatch.setattr("proteus_bot.features.flows.progress._LAST_STEP_SECONDS", 0)
    began = asyncio.Event()

    async def work():
        began.set()
        await asyncio.Event().wait()

    async def go(flow: Flow, argument):
        await (flow.ask("Sure?", bool) if wait == "press" else flow.sleep(3600))
        await flow.step(work)

    tester = await run(bot_with(go))
    tester.chat.send("/go")
    await put_off(tester.store, "flow:", 60)
    if wait == "press":
        tester.chat.press("Yes", message=await tester.chat.wait_for("Sure?"))
    else:
        await tester.advance(3600)
    await began.wait()
    assert (await tester.say("Hello")).text == "You said: Hello"
    assert "may or may not have been done: work" in (await tester.say("/stop")).text


async def test_an_erasure_waits_for_the_step_under_way(run):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def keep(ctx: Context):
        began.set()
        await may_end.wait()
        await ctx.data.set("street", "High Street")

    async def go(flow: Flow, argument):
        await flow.step(keep)

    tester = await run(bot_with(go))
    tester.chat.send("/go")
    await began.wait()
    tester.chat.send("/forget")
    await put_off(tester.store, "chat:", 1)
    may_end.set()
    await tester.chat.wait_for("Everything I kept")
    await settled(tester.store)
    assert "High Street" not in repr(await kept(tester.store))


def test_two_specialists_cannot_have_different_flows_of_one_name():
    def made():
        async def cancel(flow: Flow):
            """Cancel."""

        return cancel

    specialists = [Specialist(name, name, tools=[made()]) for name in ("billing", "shipping")]
    with pytest.raises(ConfigError, match="is a flow"):
        Orchestrator(specialists)


@pytest.mark.parametrize(("seconds", "answer"), [(30, "Saved Ada"), (301, "could not finish")])
async def test_a_form_outlasts_a_short_outage_of_an_idempotent_step(run, seconds, answer):
    is_down = [True]

    def save(name):
        if is_down:
            raise ConnectionError
        return f"Saved {name}"

    async def go(flow: Flow, argument):
        return await flow.step(save, await flow.ask("Name?"), idempotent=True)

    tester = await run(bot_with(go))
    await tester.say("/go")
    assert (await tester.say("Ada")).text == TEXTS.delayed
    await tester.restart()
    if seconds < 300:
        is_down.clear()
    await tester.advance(seconds)
    await tester.chat.wait_for(answer)


async def test_a_restart_before_its_retry_does_not_fail_an_idempotent_step(run):
    bot, failures, reported = Bot(), [ConnectionError()], asyncio.Event()

    @bot.on_error
    async def report(ctx, error):
        if not reported.is_set():
            reported.set()
            await asyncio.Event().wait()

    def save():
        if failures:
            raise failures.pop()
        return "Saved"

    @bot.command("go")
    async def go(flow: Flow, argument):
        return await flow.step(save, idempotent=True)

    tester = await run(bot)
    tester.chat.send("/go")
    await reported.wait()
    await tester.restart(crash=True)
    await tester.chat.wait_for("Saved")
