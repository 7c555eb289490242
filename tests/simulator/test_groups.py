import warnings

import pytest

from proteus_bot import Bot
from proteus_bot.testing import TelegramSimulator
from proteus_bot.testing.telegram import PrivacyModeWarning

ME = "@proteus_test_bot"
in_privacy_mode = pytest.mark.parametrize("options", [{"privacy_mode": True}])


async def texts(api):
    return [message.get("text") for message in await api.updates()]


@in_privacy_mode
async def test_privacy_mode_passes_only_what_is_for_the_bot(telegram, api):
    group = telegram.group()
    for text in ("hello", f"{ME} hello", "/a@other_bot", "/too_early", f"/b{ME}"):
        group.send(text)
    group.send(location={"latitude": 1, "longitude": 2})
    group.join(7)
    await api.result("sendMessage", chat_id=group.id, text="Hi")
    group.send("/bare")
    group.send("Me too", user=telegram.user(8, is_bot=True))
    group.send("/too_late")
    group.send("a reply", reply_to=await group.reply())
    assert await texts(api) == [f"/b{ME}", None, "/bare", "a reply"]


@in_privacy_mode
async def test_an_admin_gets_everything(telegram, api):
    telegram.group(admins=[telegram.bot]).send("hello")
    assert await texts(api) == ["hello"]


async def test_a_test_that_leans_on_privacy_mode_being_off_is_warned_once(telegram, api):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        telegram.private().send("private")
        telegram.group(admins=[telegram.bot]).send("to an admin")
        assert not caught
        telegram.group().send(f"{ME} one")
        telegram.group().send(f"{ME} two")
    assert [warning.category for warning in caught] == [PrivacyModeWarning]
    assert len(await texts(api)) == 4


async def test_the_tester_passes_on_its_switches(run_bot):
    tester = await run_bot(Bot(), privacy_mode=True, flood_limits=True)
    assert not (await tester.bot.call("getMe"))["can_read_all_group_messages"]
    assert tester.bot.settings.send_rate > 0
    with pytest.raises(TypeError, match="to the simulator"):
        await run_bot(Bot(), telegram=TelegramSimulator(), privacy_mode=True)


async def test_each_status_of_a_member(telegram, api):
    group = telegram.group(creator=1, admins=[2, 3], members=[4, 5, 6])
    group.admins.remove(3)
    group.leave(5)
    group.ban(6)
    group.send("hello", user=7)
    telegram.private(8)
    members = [await api.result("getChatMember", chat_id=group.id, user_id=n) for n in range(1, 9)]
    statuses = "creator administrator member member left kicked member left"
    assert " ".join(member["status"] for member in members) == statuses
    assert "user not found" in await api.error("getChatMember", chat_id=group.id, user_id=9)
    admins = await api.result("getChatAdministrators", chat_id=group.id)
    assert [admin["user"]["id"] for admin in admins] == [1, 2]
    with pytest.raises(PermissionError, match="banned"):
        group.join(6)


async def test_only_an_admin_bans_and_sees_hidden_members(telegram, api):
    group = telegram.group(members=[4], hidden_members=True)
    who = {"chat_id": group.id, "user_id": 4}
    await api.result("getUpdates", allowed_updates=["chat_member"])
    assert "CHAT_ADMIN_REQUIRED" in await api.error("getChatMember", **who)
    assert "not enough rights" in await api.error("banChatMember", **who)
    group.admins.add(telegram.bot.id)
    await api.result("banChatMember", **who)
    await api.result("unbanChatMember", **who)
    group.join(4)
    changes = await api.updates("chat_member")
    assert [one["new_chat_member"]["status"] for one in changes] == ["kicked", "left", "member"]


async def test_the_general_topic_has_no_thread_id(telegram, api):
    forum = telegram.group(forum=True)
    general = forum.topic(1)
    general.send("hello")
    assert "message_thread_id" not in (await api.updates())[0]
    error = await api.error("sendMessage", chat_id=forum.id, message_thread_id=1, text="a")
    assert "message thread not found" in error
    await api.result("sendMessage", chat_id=forum.id, text="b")
    await api.result(
        "sendMessage", chat_id=forum.id, message_thread_id=forum.topic(5).thread_id, text="c"
    )
    assert general.texts == ["b"]


async def test_only_a_reply_lands_in_a_thread(telegram, api):
    group = telegram.group()
    comments = group.post("A post")
    comment = comments.send("A comment")
    for thread_id in (comments.first.id, 999):
        await api.result("sendMessage", chat_id=group.id, message_thread_id=thread_id, text="out")
    await api.result("sendMessage", chat_id=group.id, reply_to_message_id=comment.id, text="in")
    assert (comments.texts, group.texts) == (["in"], ["out", "out", "in"])


async def test_a_private_topics_message_replies_to_nothing(api, chat):
    chat.topic(7).send("hello")
    assert "reply_to_message" not in (await api.updates())[0]


async def test_direct_messages_need_their_topic(telegram, api):
    ann, bob = telegram.direct_messages(11), telegram.direct_messages(12)
    ann.send("hello")
    [message] = await api.updates()
    assert (message["direct_messages_topic"]["topic_id"], message["from"]["id"]) == (11, 11)
    assert message["chat"]["is_direct_messages"]
    assert "is_topic_message" not in message
    assert "must be specified" in await api.error("sendMessage", chat_id=ann.id, text="a")
    assert "can't be sent" in await api.error("sendChatAction", chat_id=ann.id, action="typing")
    await api.result("sendMessage", chat_id=ann.id, direct_messages_topic_id=11, text="b")
    assert (ann.texts, bob.texts) == (["b"], [])
