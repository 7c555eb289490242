from datetime import UTC, datetime, timedelta

import pytest

from proteus_bot import Bot, Chat, ConfigError, Context
from proteus_bot.features.cron import next_time
from proteus_bot.messaging.attached import AttachedSessions
from proteus_bot.messaging.headers import when
from proteus_bot.store.redis import RedisStore
from proteus_bot.testing import calls
from tests.conversation.kit import hold_sends, put_off, settled
from tests.kit import eventually
from tests.telegram.kit import styled

HOUR = 3600


def at(text):
    return datetime.fromisoformat(text).timestamp()


async def start(run_bot, bot=None, **options):
    """At noon UTC on the day before Europe's clocks go forward."""
    tester = await run_bot(bot or Bot(reminders=True), **options)
    await move_to(tester, "2099-03-28T12:00Z")
    return tester


async def move_to(tester, time):
    await tester.advance(at(time) - tester.store.clock.now())


async def use(tester, *tool_calls, chat=None):
    """What the tools answer."""
    chat = chat or tester.chat
    tester.model.queue(tool_calls, lambda r: "\n".join(x.text for x in r.messages[-1].results))
    chat.send(f"@{tester.telegram.username} please")
    return (await chat.reply()).text


async def assert_quiet(tester):
    """Sets a later reminder, which must be the next message."""
    await use(tester, calls("set_reminder", text="marker", in_minutes=1))
    await tester.advance(61)
    assert (await tester.chat.reply()).text == "⏰ marker"


async def test_the_zone_is_asked_for_once_and_a_reminder_fires_once(run_bot, any_store):
    tester = await start(run_bot, store=any_store)
    wish = calls("set_reminder", text="Call *Mum*", at="2099-03-29 09:00")
    assert "Ask where they are" in await use(tester, wish)
    assert "13:00 Europe/Berlin" in await use(tester, calls("set_time_zone", zone="Europe/Berlin"))
    assert "Sun 2099-03-29 09:00 Europe/Berlin" in await use(tester, wish)
    await tester.restart()
    await move_to(tester, "2099-03-29T07:00:01Z")
    assert (await tester.chat.reply()).text == "⏰ Call *Mum*"
    await tester.restart()
    assert "no reminders" in await use(tester, calls("list_reminders"))
    assert "⏰ Call *Mum*" in [message.text for message in tester.model.requests[-1].messages]
    await assert_quiet(tester)


async def test_missed_times_make_one_late_message_and_cancelling_ends_it(run_bot, any_store):
    tester = await start(run_bot, store=any_store)
    await use(tester, calls("set_time_zone", zone="Europe/Berlin"))
    name = (await use(tester, calls("set_reminder", text="Pills", cron="0 9 * * *"))).split()[1]
    await move_to(tester, "2099-04-02T12:00Z")
    late = "⏰ Pills\n\n(Late: this was due 2099-03-29 09:00 Europe/Berlin.)"
    assert (await tester.chat.reply()).text == late
    assert "Fri 2099-04-03 09:00" in await use(tester, calls("list_reminders"))
    other = tester.telegram.private(9)
    assert "no such" in await use(tester, calls("cancel_reminder", id=name), chat=other)
    assert await use(tester, calls("cancel_reminder", id=name)) == "Cancelled."
    await tester.advance(48 * HOUR)
    await assert_quiet(tester)


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 9 * * *", "2027-03-27T08:00Z", "2027-03-28T07:00Z"),  # a day of 23 hours
        ("30 2 * * *", "2027-03-27T12:00Z", "2027-03-28T01:00Z"),  # 02:30 is skipped
        ("30 2 * * *", "2027-10-31T00:30Z", "2027-11-01T01:30Z"),  # 02:30 comes twice
        ("30 2 * * *", "2027-10-31T01:10Z", "2027-11-01T01:30Z"),
        ("0 * * * *", "2027-10-31T00:00Z", "2027-10-31T01:00Z"),
    ],
)
def test_times_are_right_across_daylight_saving_changes(cron, after, expected):
    assert next_time(cron, "Europe/Berlin", at(after)) == at(expected)
    assert when(at(expected), "UTC").endswith(f"{expected[11:16]} UTC")


async def test_bad_input_is_refused_when_it_is_given(run_bot):
    tester = await start(run_bot)
    for zone in ("Mars/Olympus", "Europe", "../x", "", "x" * 5000):
        assert "is no time zone" in await use(tester, calls("set_time_zone", zone=zone))
    await use(tester, calls("set_time_zone", zone="Asia/Tokyo"))
    for arguments, cause in [
        ({"cron": "every day"}, "no cron line"),
        ({"cron": "0 0 30 2 *"}, "no cron line"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"at": "tomorrow"}, "YYYY-MM-DD"),
        ({"at": "2099-03-28 20:00"}, "It is now Sat 2099-03-28 21:00"),
        ({"in_minutes": 1e300}, "next 50 years"),
        ({"in_minutes": 5, "cron": "0 9 * * *"}, "exactly one"),
        ({"in_minutes": 5, "text": "x" * 2001}, "2000 characters"),
    ]:
        assert cause in await use(tester, calls("set_reminder", **{"text": "x"} | arguments))
    assert "no reminders" in await use(tester, calls("list_reminders"))
    with pytest.raises(ConfigError, match="no cron line"):
        Bot().every("61 * * * *")
    with pytest.raises(ConfigError, match="no time zone"):
        Bot().every("0 9 * * *", zone="Berlin")


async def test_parallel_calls_cannot_pass_the_cap(run_bot, any_store):
    tester = await start(run_bot, store=any_store, user_reminders=3)
    answers = await use(tester, *[calls("set_reminder", text="x", in_minutes=5)] * 8)
    assert (answers.count("Set "), answers.count("may have 3 reminders")) == (3, 5)


async def test_a_forgotten_reminder_does_not_fire(run_bot, any_store):
    tester = await start(run_bot, store=any_store)
    await use(tester, calls("set_time_zone", zone="Asia/Tokyo"))
    await use(tester, calls("set_reminder", text="secret", in_minutes=5))
    tester.chat.send("/forget")
    await tester.chat.reply()
    await tester.advance(HOUR)
    assert "zone is unknown" in await use(tester, calls("list_reminders"))
    await assert_quiet(tester)


async def test_a_removed_users_reminder_does_not_fire(run_bot):
    tester = await start(run_bot, allowed_users=[9])
    access, removed = tester.bot.running.access, tester.chat
    await access.allow(removed.id)
    await use(tester, calls("set_reminder", text="x", in_minutes=5))
    await access.remove(removed.id)
    await tester.advance(HOUR)
    tester.chat = tester.telegram.private(9)
    await assert_quiet(tester)
    assert len(removed.messages) == 1


async def test_a_groups_upgrade_carries_its_reminders_along(run_bot):
    tester = await start(run_bot, streaming="off")
    old = tester.telegram.group(supergroup=False)
    await use(tester, calls("set_reminder", text="Stand-up", in_minutes=5), chat=old)
    new = old.upgrade()
    await eventually(lambda: AttachedSessions(tester.store, "reminder").sessions_of(Chat(new.id)))
    assert "Stand-up" in await use(tester, calls("list_reminders"), chat=new)
    await tester.advance(301)
    assert (await new.reply()).text == f"⏰ {new.user.name}: Stand-up"


async def test_code_can_set_reminders_and_unanswered_ones_do_not_pile_up(run_bot):
    bot = Bot(reminders=True)

    @bot.command("nag")
    async def nag(ctx: Context, argument: str) -> None:
        for n in range(25):
            await ctx.remind(f"nag {n}", datetime.now(UTC) - timedelta(seconds=1))

    tester = await run_bot(bot, "Yes?")
    tester.chat.send("/nag")
    await tester.telegram.until(lambda: len(tester.chat.messages) == 25)
    tester.chat.send("Enough")
    await tester.chat.wait_for("Yes?")
    assert len(tester.model.requests[0].messages) == 2 * 20 + 1


async def test_code_can_give_a_length_of_time_and_is_told_what_else_is_wrong(run_bot):
    bot = Bot(reminders=True)

    @bot.command("tea")
    async def tea(ctx: Context, argument: str) -> str:
        with pytest.raises(TypeError, match="a datetime or a timedelta"):
            await ctx.remind("Tea", "at five")
        await ctx.remind("Tea", timedelta(hours=1))
        return "Set"

    tester = await run_bot(bot)
    assert (await tester.say("/tea")).text == "Set"
    await put_off(tester.store, "reminder:", HOUR - 60)
    await tester.advance(HOUR)
    assert (await tester.chat.reply()).text == "⏰ Tea"


def with_job(ran, chat):
    bot = Bot(reminders=True)

    @bot.every("0 9 * * *", zone="Asia/Tokyo", chat=chat)
    async def digest(ctx: Context) -> str:
        ran.append(ctx.idempotency_key)
        if len(ran) == 1:
            raise RuntimeError("a bad day")
        return "The **digest**"

    return bot


async def test_a_job_outlives_its_own_failure_and_a_restart(run_bot, any_store):
    ran = []
    tester = await run_bot(with_job(ran, 9), store=any_store)
    tester.chat = tester.telegram.private(9)
    await assert_quiet(tester)
    await tester.advance(24 * HOUR)
    await tester.telegram.until(lambda: ran)
    await assert_quiet(tester)
    await tester.restart()
    await tester.advance(72 * HOUR)
    assert (await tester.chat.reply()).text.startswith("The digest\n\n(Late: this was due")
    await assert_quiet(tester)
    assert len(set(ran)) == len(ran) == 2


async def test_two_replicas_fire_each_reminder_and_job_once(run_bot, redis_url, tmp_path):
    ran, stores = ["earlier"], [RedisStore(redis_url, tmp_path.name) for _ in range(2)]
    stores[1].clock = stores[0].clock
    first = await run_bot(with_job(ran, 9), store=stores[0])
    chat = first.telegram.private(9)
    await use(first, calls("set_reminder", text="Once", in_minutes=24 * 60), chat=chat)
    second = with_job(ran, 9)
    second.settings, second.store, second.provider = first.bot.settings, stores[1], first.model
    await second.start(receive=False)
    try:
        await first.advance(24 * HOUR)
        second.running.runner.wake()
        await chat.wait_for("⏰ Once")
        await chat.wait_for("The digest")
    finally:
        await second.stop()  # first, or a jump of the clock would end its lease in mid-send
    await assert_quiet(first)
    assert (len(ran), len(chat.messages)) == (2, 3)


async def test_a_block_ends_recurring_reminders_and_leaves_single_ones(run_bot, any_store):
    tester = await start(run_bot, store=any_store)
    await use(tester, calls("set_time_zone", zone="UTC"))
    await use(tester, calls("set_reminder", text="Pills", cron="0 9 * * *"))
    await use(tester, calls("set_reminder", text="Dentist", in_minutes=7 * 24 * 60))
    tester.chat.block()
    await tester.advance(24 * HOUR)
    await tester.telegram.until(lambda: tester.telegram.refusals)
    await settled(any_store)
    tester.chat.unblock()
    listed = await use(tester, calls("list_reminders"))
    assert ("Pills" in listed, "Dentist" in listed) == (False, True)


async def test_a_reminder_waits_while_its_chats_outbox_is_full(run_bot, any_store, monkeypatch):
    monkeypatch.setattr("proteus_bot.messaging.outbox.MAX_WAITING_BYTES", 1)
    tester = await start(run_bot, store=any_store)
    await use(tester, calls("set_reminder", text="Pills", in_minutes=1))
    await settled(any_store)
    await hold_sends(tester, tester.chat)
    await tester.advance(300)
    await put_off(any_store, "reminder:", 30)
    await tester.advance(301)
    await tester.chat.wait_for("First")
    await settled(any_store)
    await tester.advance(60)
    assert "Late" in (await tester.chat.wait_for("Pills")).text


async def test_the_model_gets_the_local_time_once_the_zone_is_known(run_bot):
    tester = await start(run_bot)
    await use(tester, calls("set_time_zone", zone="Pacific/Auckland"))
    await tester.say("/new")
    await use(tester, calls("list_reminders"))
    heading = "[Sat 2099-03-28 12:00 UTC, their time Sun 2099-03-29 01:00 Pacific/Auckland]"
    assert tester.model.requests[-1].messages[0].text.startswith(heading)
    await use(tester, calls("set_reminder", text=""), chat=tester.telegram.group())
    assert "their time Sun 2099-03-29 01:00, from" in tester.model.requests[-1].messages[0].text


async def test_a_reminder_in_a_group_notifies_its_asker(run_bot):
    tester = await start(run_bot)
    await use(
        tester,
        calls("set_reminder", text="Tea", in_minutes=1),
        chat=(group := tester.telegram.group()),
    )
    await tester.advance(61)
    reminder = await group.wait_for("⏰")
    [mention] = reminder.entities
    assert (mention["user"]["id"], styled(reminder)) == (1001, [("text_mention", "User 1001")])
