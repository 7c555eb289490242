"""Whichever chat the bot sends to appears, with someone who may decide there."""

import pytest

from proteus_bot.telegram.api import BotApi
from proteus_bot.testing.playground.scene import Scene
from tests.playground.kit import ADA, BOB, CLEO, playground

APP = """\
from proteus_bot import Approvers, Ask, Bot

bot = Bot()
bot.settings.owners = frozenset({{7}})


@bot.tool
def deploy() -> str:
    return "Deployed."


@bot.rule
def ask(call):
    return Ask(Approvers({approvers}))
"""


@pytest.mark.parametrize(
    ("approvers", "place", "decider", "role"),
    [
        ("chat=-100500, exclude_asker=True", (-100500, None), CLEO, "group admin"),
        ("chat=-100500, topic=12, admins=True", (-100500, 12), CLEO, "group admin"),
        ("chat=-100500, users=[42]", (-100500, None), 42, "approver"),
        ("users=[42]", (42, None), 42, "approver"),
        ("owners=True", (7, None), 7, "owner"),
    ],
)
async def test_a_card_reaches_someone_who_may_decide(tmp_path, approvers, place, decider, role):
    (tmp_path / "app.py").write_text(APP.format(approvers=approvers))
    async with playground(tmp_path, "app.py") as page:
        await page.act("send", chat=BOB, text="deploy {}")
        card = await page.message("Approve deploy?", *place)
        await page.until(
            lambda view: [p for p in view["people"] if p["id"] == decider and role in p["roles"]]
        )
        assert not await page.approve(card, chat=place[0], topic=place[1], user=decider)
        await page.message("Deployed.", BOB)


async def test_a_group_has_an_admin_besides_the_default_speaker(tmp_path):
    (tmp_path / "app.py").write_text(APP.format(approvers="admins=True, exclude_asker=True"))
    async with playground(tmp_path, "app.py") as page:
        [team] = await page.until(lambda view: [c for c in view["chats"] if c["title"] == "Team"])
        chat = team["id"]
        await page.act("send", chat=chat, user=team["speaker"], text="@playground_bot deploy {}")
        card = await page.message("Approve deploy?", chat)
        for other in (ADA, BOB):
            assert "not for you" in await page.approve(card, chat=chat, user=other)
        await page.approve(card, chat=chat, user=CLEO)
        await page.message("Deployed.", chat)


@pytest.fixture
async def scene_and_api():
    scene = Scene("app.py")
    async with scene.telegram as telegram:
        api = BotApi(telegram.token, telegram.url)
        yield scene, api
        await api.close()


async def test_each_kind_of_chat_appears_at_its_first_message(scene_and_api):
    scene, api = scene_and_api
    for chat in ("@news", "@news", -5, -6, 9):
        await api.call("sendMessage", chat_id=chat, text="Hello")
    topic = await api.call("createForumTopic", chat_id=-6, name="Returns")
    await api.call(
        "sendMessage", chat_id=-6, message_thread_id=topic["message_thread_id"], text="Hi"
    )
    said = {
        chat["title"]: [message["text"] for message in chat["messages"] if message["text"]]
        for chat in scene.view()["chats"]
        if chat["messages"]
    }
    hello = ["Hello"]
    assert said == {
        "User 9": hello,
        "@news": hello * 2,
        "Staff": hello,
        "Group -6": hello,
        "Returns": ["Hi"],
    }


async def test_past_a_hundred_chats_the_bot_is_told_that_there_is_none(scene_and_api):
    scene, api = scene_and_api
    for user in range(1, 98):
        await api.call("sendMessage", chat_id=user, text="Sale")
    with pytest.raises(Exception, match="chat not found"):
        await api.call("sendMessage", chat_id=98, text="Sale")
    assert len(scene.view()["chats"]) == 100


async def test_a_keyboard_for_one_use_is_spent_only_for_whoever_has_written(scene_and_api):
    scene, api = scene_and_api
    team, markup = scene.telegram.team, {"keyboard": [["Yes"]], "one_time_keyboard": True}
    await api.call("sendMessage", chat_id=team.id, text="Lunch?", reply_markup=markup)
    team.press("Yes", user=BOB)
    seats = scene.view()["chats"][-1]["seats"]
    assert [seats[person]["keyboard"]["is_spent"] for person in (ADA, BOB)] == [False, True]
