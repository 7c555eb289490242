"""Goals and reminders when something else happens meanwhile."""

import asyncio

import pytest

from proteus_bot import Bot, Chat, Settings, User
from proteus_bot.features.goals.goal import cancel_goal
from proteus_bot.sessions.records import DAY
from proteus_bot.store.backup import export_to, import_from
from proteus_bot.store.base import SavedSession
from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, Hold, calls
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import kept, prompt_of, settled
from tests.goals.kit import ADMIN, PLAN, ended, failed, goals_in, team_topic, watch
from tests.kit import eventually

OPS = Chat("ops", channel="http")


async def test_a_goal_cancelled_in_mid_step_still_pays_for_it(run_bot, any_store):
    ci, held = watch(chat=None), Hold(calls("read_log"))
    await run_bot(ci.bot, PLAN, held, store=any_store)
    budgets = ci.bot.running.budgets
    await ci.bot.publish(failed())
    await held.reached()
    before = (await budgets.today(User("rule:failure"))).usage
    [goal] = await goals_in(any_store)
    await cancel_goal(any_store, goal.id, "Ada")
    held.release()
    await ended(any_store)
    after = (await budgets.today(User("rule:failure"))).usage
    assert after.input_tokens > before.input_tokens


async def at_the_gate(run_bot, *script):
    ci = watch(chat=OPS)
    tester = await run_bot(ci.bot, PLAN, *script)
    await ci.bot.publish(failed())
    [pending] = await eventually(lambda: ci.bot.chat.messages("ops"))
    return ci, tester, [approval["id"] for approval in pending["approvals"]]


async def test_a_decision_that_loses_to_a_cancellation_is_told_so(run_bot):
    ci, tester, [approval] = await at_the_gate(run_bot, calls("rerun"))
    [goal] = await goals_in(tester.store)
    approvals, pressed = ci.bot.running.approvals, asyncio.Event()
    process = approvals.process

    async def slowly(session):
        if any(item.body for item in session.items):
            pressed.set()
            await ended(tester.store)
        return await process(session)

    approvals.process = slowly
    decision = asyncio.create_task(ci.bot.chat.decide(approval, True))
    await pressed.wait()
    await cancel_goal(tester.store, goal.id, "Ada")
    with pytest.raises(ChatError) as refusal:
        await asyncio.wait_for(decision, 10)
    assert (refusal.value.status, ci.ran) == (409, [])


async def test_a_caller_whose_goal_is_erased_under_way_is_told_so(run_bot):
    held = Hold("Rerun.")
    ci, _, [approval] = await at_the_gate(run_bot, calls("rerun"), held)
    decision = asyncio.create_task(ci.bot.chat.decide(approval, True))
    await held.reached()
    await ci.bot.chat.control("ops", "forget")
    held.release()
    with pytest.raises(ChatError) as refusal:
        await asyncio.wait_for(decision, 10)
    assert refusal.value.status == 409


async def with_a_card_and_a_reminder(run_bot, store):
    ci = watch(Bot(reminders=True))
    script = calls("set_reminder", text="Tea", in_minutes=5), "Set.", PLAN, calls("rerun"), "Rerun."
    tester = await run_bot(ci.bot, *script, store=store)
    topic = team_topic(tester)
    await tester.say("Remind me")
    await ci.bot.publish(failed())
    await topic.wait_for("Approve rerun?")
    await settled(store)
    await ci.bot.stop()
    return ci, tester, topic


async def test_a_waiting_goal_and_a_reminder_outlive_a_move(run_bot, any_store, tmp_path):
    ci, tester, topic = await with_a_card_and_a_reminder(run_bot, SQLiteStore(tmp_path / "a.db"))
    for store, transfer in [(tester.store, export_to), (any_store, import_from)]:
        await store.open()
        await transfer(store, tmp_path / "export")
        await store.close()
    ci.bot.store = any_store
    await ci.bot.start()
    topic.press("Approve", user=ADMIN)
    await topic.wait_for("Rerun.")
    await tester.advance(301)
    await tester.chat.wait_for("⏰ Tea")
    assert ci.ran == ["rerun"]


async def test_a_replica_with_no_token_leaves_telegrams_work_to_the_others(
    run_bot, redis_url, tmp_path, caplog
):
    store = RedisStore(redis_url, tmp_path.name)
    ci, tester, topic = await with_a_card_and_a_reminder(run_bot, store)
    other = watch(Bot(reminders=True, settings=Settings(), store=store, provider=FakeModel()))
    await store.open()
    [goal] = await goals_in(store)
    await cancel_goal(store, goal.id, "Ada")
    await store.close()
    store.clock.offset += 301

    async def has_met_both():
        sessions = [one for one in await kept(store) if isinstance(one, SavedSession)]
        own = [one for one in sessions if one.id.startswith(("goal:", "reminder:"))]
        return all(not one.held and one.due > store.clock.now() for one in own)

    async with other.bot:
        await eventually(has_met_both)
    await ci.bot.start()
    await tester.advance(2)
    await tester.chat.wait_for("⏰ Tea")
    await topic.wait_for("Cancelled")
    assert caplog.text.count("left to other replicas") == 1


async def test_reminders_do_not_keep_an_idle_history_from_the_retention(run_bot):
    daily = calls("set_reminder", text="Pills", cron="0 9 * * *")
    script = calls("set_time_zone", zone="UTC"), daily, "Set.", "Hello."
    tester = await run_bot(Bot(reminders=True), *script, retention_days=2)
    await tester.say("my secret")
    for _ in range(3):
        await settled(tester.store)
        await tester.advance(DAY)
        await tester.chat.reply()
    await tester.say("Hello")
    assert "my secret" not in prompt_of(tester.model)


async def test_a_job_that_names_a_groups_old_id_adds_to_the_end_of_its_history(run_bot):
    bot = Bot()
    bot.every("0 9 * * *", chat=-5)(lambda ctx: "Stand-up")
    tester = await run_bot(bot, "Hello.", "Yes.", streaming="off")
    new = tester.telegram.group(-5, supergroup=False).upgrade()
    await tester.say("@proteus_test_bot first", chat=new)
    await tester.advance(DAY)
    await new.wait_for("Stand-up")

    async def has_come_over():
        return not [one for one in await kept(tester.store) if "chat:telegram:-5'" in repr(one)]

    await eventually(has_come_over)
    await tester.say("@proteus_test_bot second", chat=new)
    prompt = prompt_of(tester.model)
    assert prompt.index("first") < prompt.index("Stand-up")
