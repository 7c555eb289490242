"""One rule for all of the author's code: threads, time, errors, outages and late contexts."""

import asyncio
import contextvars
import inspect
import sys
import threading

import pytest

from proteus_bot import Bot, Event, Orchestrator, Settings, Specialist, Texts
from proteus_bot.agent.calling import attempt, call
from proteus_bot.goals import Plan, Raise, Task
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.store import StoreUnavailable
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, Hold, calls
from tests.agent.kit import echo, routing
from tests.conversation.kit import audited, settled
from tests.goals.kit import ended
from tests.kit import eventually

TEXTS = Texts()
IN_A_TURN = {
    "tool": "The tool failed|The outcome is unknown",
    "rule": "could not be checked",
    "confirm": "could not be checked",
    "summary": "Approve work",
    "instructions": TEXTS.delayed,
    "before_turn": TEXTS.set_aside,
    "command": TEXTS.failed,
}


def bot_with(place, code):
    """`code` takes no arguments, and runs in that place."""

    def sync(*_):
        return code()

    async def asynchronous(*_):
        return await code()

    def work() -> None:
        return code() if place == "tool" else None

    function = asynchronous if inspect.iscoroutinefunction(code) else sync
    bot = Bot(function if place == "instructions" else "")
    options = {"confirm": {"confirm": function}, "summary": {"confirm": True, "summary": function}}
    bot.tool(work, timeout=0.05, **options.get(place, {}))
    if place in ("rule", "before_turn"):
        getattr(bot, place)(function)
    elif place == "command":
        bot.command("go")(function)
    elif place == "job":
        bot.every("0 9 * * *", timeout=0.05)(function)
    elif place in ("subscriber", "reducer", "attention"):
        getattr(bot, place)("*")(function)
    return bot


async def hang():
    await asyncio.Future()


async def leak_a_cancellation():
    raise asyncio.CancelledError


async def exit_on_the_loop():
    sys.exit(1)


async def fail_in_a_task_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.to_thread(int, "x"))


FAULTS = [
    hang,
    fail_in_a_task_group,
    leak_a_cancellation,
    exit_on_the_loop,
    sys.exit,
    lambda: threading.Event().wait(5),
]


@pytest.fixture
def _short_limits(monkeypatch):
    for function in (attempt, call):
        monkeypatch.setitem(function.__kwdefaults__, "timeout", 0.05)
    monkeypatch.setattr("proteus_bot.sessions.retries.backoff", lambda *_, **__: 0)


@pytest.mark.usefixtures("_short_limits")
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("place", IN_A_TURN)
async def test_a_fault_in_a_turn_fails_that_call_alone(run_bot, place, fault):
    tester = await run_bot(bot_with(place, fault), calls("work"), echo, streaming="off")
    answer = (await tester.say("/go")).text
    assert any(words in answer for words in IN_A_TURN[place].split("|"))
    tester.chat.send("/new")
    await tester.chat.wait_for(TEXTS.new_conversation)


@pytest.mark.usefixtures("_short_limits")
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("place", ["job", "subscriber", "reducer", "attention"])
async def test_a_fault_outside_a_turn_is_reported_and_the_bot_goes_on(run_bot, place, fault):
    bot, errors = bot_with(place, fault), []

    @bot.on_error
    async def keep(ctx, error):
        errors.append(error)

    tester = await run_bot(bot, "Hello.")
    await (tester.advance(86_400) if place == "job" else bot.publish(Event(type="x")))

    async def reported():
        return errors or [item async for item in list_set_aside(tester.store)]

    assert len(await eventually(reported)) == 1
    assert (await tester.say("Hello")).text == "Hello."


async def test_a_cancellation_that_a_provider_lets_out_is_a_failure(run_bot):
    def leak(request):
        raise asyncio.CancelledError

    tester = await run_bot(Bot(), leak, leak, leak)
    assert (await tester.say("Go")).text == TEXTS.set_aside


async def test_a_tool_sees_the_context_variable_that_a_hook_has_set(run_bot):
    bot, tenant = Bot(), contextvars.ContextVar("tenant")
    bot.tool(lambda: tenant.get(), name="whose")

    @bot.before_turn
    async def choose(ctx, text):
        tenant.set(text)

    tester = await run_bot(bot, calls("whose"), echo)
    assert (await tester.say("Acme")).text == "Acme"


async def test_a_job_that_sends_with_no_token_fails_once():
    bot, errors = (
        Bot(settings=Settings(), store=SQLiteStore(None), provider=FakeModel()),
        asyncio.Queue(),
    )
    bot.every("0 9 * * *", chat=1, idempotent=True)(lambda ctx: ctx.send("Morning."))
    bot.on_error(lambda ctx, error: errors.put(error))
    async with bot:
        await bot.running.runner.skip_time(86_400)
        assert "telegram is not set up" in str(await errors.get())


async def test_rules_and_conditions_can_be_async(run_bot):
    async def never():
        return None

    for place in ("rule", "confirm"):
        tester = await run_bot(bot_with(place, never), calls("work"), echo)
        assert (await tester.say("Go")).text == "Done."


async def test_an_outage_in_a_tool_is_no_failure_and_cuts_off_no_sibling(run_bot):
    bot, outages, paid = Bot(), [StoreUnavailable("It is down.")], asyncio.Event()

    @bot.tool(idempotent=True)
    async def look() -> str:
        if outages:
            paid.set()
            raise outages.pop()
        return "Found."

    @bot.tool
    async def pay() -> str:
        await paid.wait()
        await asyncio.sleep(0)
        return "Paid."

    tester = await run_bot(bot, [calls("pay"), calls("look")], echo)
    assert (await tester.say("Go")).text == "Paid. | Found."


@pytest.mark.parametrize("is_orchestrated", [False, True])
async def test_instructions_run_once_a_turn(run_bot, is_orchestrated):
    asked = []

    async def instructions(ctx):
        asked.append(ctx.user.id)
        return "Be kind."

    async def work() -> None: ...

    script = [calls("work"), "Done."]
    if is_orchestrated:
        specialists = [Specialist("a", "A"), Specialist("b", "B")]
        bot = Bot(agent=Orchestrator(specialists, instructions=instructions), tools=[work])
        script = [routing("chain", "a", "b"), *script, "Done."]
    else:
        bot = Bot(instructions, tools=[work])
    tester = await run_bot(bot, *script)
    await tester.say("Go")
    await settled(tester.store)
    assert asked == [1001]
    assert tester.model.requests[-1].system == "Be kind."


async def test_a_context_sends_after_its_turn_and_during_a_later_one(run_bot, any_store):
    bot, contexts, later = Bot(memory=True), [], Hold("Second.")

    @bot.tool
    async def begin(ctx) -> None:
        contexts.append(ctx)

    tester = await run_bot(bot, calls("begin"), "First.", later, store=any_store, streaming="off")
    await tester.say("Go")
    await settled(any_store)
    [ctx] = contexts
    await ctx.send("From a task.")
    await ctx.remember("A late note")
    tester.chat.send("Again")
    await later.reached()
    threading.Thread(target=lambda: ctx.wait(ctx.send("From a thread."))).start()
    await tester.chat.wait_for("From a thread.")
    later.release()
    await tester.chat.wait_for("Second.")
    assert tester.chat.texts == ["First.", "From a task.", "From a thread.", "Second."]
    assert "A late note" in (await tester.say("/memory")).text


async def test_a_late_send_waits_out_an_outage_and_lands_once(run_bot, monkeypatch):
    bot, contexts = Bot(), []
    bot.command("go")(lambda ctx, argument: contexts.append(ctx) or "Begun.")
    tester = await run_bot(bot)
    await tester.say("/go")
    await settled(tester.store)
    write, lost = tester.store.write, [StoreUnavailable("The connection was reset.")]

    async def lossy(writes):
        posted = await write(writes)
        if lost:
            raise lost.pop()
        return posted

    monkeypatch.setattr(tester.store, "write", lossy)
    await contexts[0].send("Done.")
    await settled(tester.store)
    assert (tester.chat.texts, lost) == (["Begun.", "Done."], [])
    await bot.stop()
    with pytest.raises(StoreUnavailable):
        await contexts[0].send("Too late.")


async def test_a_send_from_a_hook_commits_no_part_of_a_failed_turn(run_bot, monkeypatch):
    monkeypatch.setattr("proteus_bot.sessions.retries.backoff", lambda *_, **__: 0)
    bot = Bot()
    bot.on_error(lambda ctx, error: ctx.send("Oops."))
    tester = await run_bot(bot, calls("unknown"), ValueError(), "Hello.", streaming="off")
    tester.chat.send("Go")
    await tester.chat.wait_for("Hello.")
    assert (tester.chat.texts, await audited(tester.store)) == (["Oops.", "Hello."], [])


async def test_an_update_with_no_chat_raises_a_goal_for_its_rule(run_bot):
    bot = Bot()
    bot.attention("poll")(lambda event: Raise("Count the votes"))

    @bot.on("poll")
    async def closed(ctx, poll):
        await bot.publish(Event(type="poll"), by=ctx)

    model = FakeModel(Plan(title="Votes", tasks=[Task(instruction="Count.")]), "Counted.")
    tester = await run_bot(bot, model=model, allowed_users={1})
    tester.telegram.push({"poll": {"id": "1"}})
    [goal] = await ended(tester.store)
    await settled(tester.store)
    assert (goal.ending, goal.chat, tester.telegram.calls_to("sendMessage")) == ("done", None, [])
