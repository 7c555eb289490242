"""Hand-offs that a deploy has taken the staff away from are wound down."""

from contextlib import asynccontextmanager

import pytest

from proteus_bot import Bot, HandOff, Settings
from proteus_bot.testing import TelegramSimulator
from tests.conversation.kit import kept, obedient, prompt_of, put_off, settled
from tests.hand_off.kit import AGENT, STAFF, TEXTS

NEW_STAFF = -1009999999999


@pytest.fixture
async def site(any_store, tmp_path):
    async with TelegramSimulator(now=any_store.clock.now) as telegram:
        model = obedient()

        @asynccontextmanager
        async def deploy(staff):
            bot = Bot()
            if staff:
                bot.include(HandOff(staff=staff))
            bot.settings = Settings(
                telegram_bot_token=telegram.token,
                telegram_api_url=telegram.url,
                allowed_users="*",
                send_rate=0,
                streaming="off",
                data_dir=tmp_path,
            )
            bot.store, bot.provider_override = any_store, model
            async with bot:
                yield bot

        yield telegram, model, deploy


@pytest.mark.parametrize("staff", [None, NEW_STAFF])
async def test_an_open_one_ends_and_the_old_group_stays_away_from_the_model(site, forum, staff):
    telegram, model, deploy = site
    old = telegram.group(STAFF, forum=forum, admins=[telegram.bot])
    new, chat = telegram.group(NEW_STAFF), telegram.private()
    async with deploy(STAFF) as bot:
        chat.send("/human")
        opening = await old.wait_for(TEXTS.desk_opened)
        await settled(bot.store)
    async with deploy(staff):
        await chat.wait_for(TEXTS.handed_back)
        await old.wait_for(TEXTS.desk_done)
    async with deploy(staff):
        place = old.topic(opening.thread_id) if forum else old
        place.send("We refund you", user=AGENT, reply_to=opening)
        await old.wait_for(TEXTS.desk_not_open)
        assert not model.requests
        chat.send("hello")
        await chat.wait_for("You said: hello")
        assert new.texts == []
        if staff:
            chat.send("/human")
            new.send("Hello", user=AGENT, reply_to=await new.wait_for(TEXTS.desk_opened))
            await chat.wait_for("Hello")


@pytest.mark.parametrize("staff", [None, NEW_STAFF])
async def test_the_model_answers_what_waited(site, any_store, staff):
    telegram, model, deploy = site
    group, chat = telegram.group(STAFF), telegram.private()
    async with deploy(STAFF):
        chat.send("/human")
        chat.send("seen")
        await group.wait_for("seen")
        telegram.fail("sendMessage", 429, retry_after=300, chat=group)
        chat.send("first")
        chat.send("second")
        await put_off(any_store, "outbox:", 200)
        chat.send("/human")
        await chat.wait_for(TEXTS.already_with_staff)
    async with deploy(staff):
        await chat.wait_for(lambda m: "You said" in m.text and "second" in m.text)
        assert TEXTS.handed_back in chat.texts
        assert [prompt_of(model).count(word) for word in ('"seen"', '"first"')] == [1, 0]
        assert "first" in repr(chat.texts)
        assert "take-over" not in repr(await kept(any_store))


async def test_a_restart_or_the_groups_new_id_in_staff_ends_nothing(site):
    telegram, _, deploy = site
    group, chat = telegram.group(-5, supergroup=False), telegram.private()
    async with deploy(-5):
        chat.send("/human")
        await group.wait_for(TEXTS.desk_opened)
        group = group.upgrade()
        opening = await group.wait_for(TEXTS.desk_opened)
    for staff in (-5, group.id):
        async with deploy(staff):
            group.send(f"Under {staff}", user=AGENT, reply_to=opening)
            await chat.wait_for(f"Under {staff}")
    assert TEXTS.handed_back not in chat.texts
