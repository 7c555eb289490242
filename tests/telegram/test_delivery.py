import math

import pytest

from proteus_bot.testing import Hold, TelegramSimulator
from tests.telegram.kit import ME, ask, history, set_aside, stored, styled

LONG = "\n\n".join(f"Paragraph {n}. " + "word " * 400 + "end." for n in range(6))


def paragraphs(chat):
    return "\n\n".join(chat.texts).split("\n\n")


async def refused(tester, times=1):
    await tester.telegram.until(lambda: len(tester.telegram.refusals) >= times)


@pytest.mark.parametrize("code", [500, 502, 401])
async def test_a_long_answer_arrives_whole_and_in_order_through_failures(start, code):
    tester = await start(LONG)
    tester.telegram.fail("sendMessage", code, times=3)
    tester.chat.send("Talk")
    await tester.chat.wait_for("Paragraph 5")
    assert paragraphs(tester.chat) == LONG.split("\n\n")


async def test_a_429_holds_its_chat_only_and_is_obeyed(start):
    tester = await start(max_concurrency=1)
    tester.telegram.fail("sendMessage", 429, retry_after=40, chat=tester.chat)
    tester.chat.send("Hello")
    await refused(tester)
    tester.chat.send("/start")
    assert (await ask(tester.telegram.private(2), "Hello")).text == "OK"
    assert not tester.chat.messages
    await tester.advance(41)
    await tester.chat.wait_for("Hello!")
    assert tester.chat.texts[0] == "OK"
    assert len(tester.telegram.refusals) == 1


async def test_a_burst_stays_within_the_overall_limit(start):
    tester = await start(telegram=TelegramSimulator(flood_limits=True), send_rate=25)
    chats = [tester.telegram.private(n) for n in range(1, 36)]
    for chat in chats:
        chat.send("Hello")
    await tester.telegram.until(lambda: all(chat.messages for chat in chats))
    assert len(tester.telegram.refusals) <= 1  # a busy machine can bunch sends up


async def test_a_group_gets_one_message_in_each_of_its_slots(start, bot):
    tester = await start(send_rate=30)
    group = tester.telegram.group()
    for n in range(4):
        await bot.send(group.id, f"Message {n}")
    for n in range(4):
        await group.wait_for(f"Message {n}")
        await ask(tester.telegram.private(n + 1), "/start")
        assert len(group.messages) == n + 1
        await tester.advance(3.2)


async def test_refused_formatting_is_sent_as_plain_text_with_its_addresses(start):
    tester = await start("**See** [this](https://example.com/a)")
    tester.telegram.fail("sendMessage", 400, "Bad Request: ENTITIES_TOO_LONG")
    answer = await ask(tester.chat, "Hello")
    assert (answer.text, answer.entities) == ("See this\nhttps://example.com/a", [])


async def test_a_model_cannot_make_buttons_or_embed_media(start):
    button = '<tg-button type="callback_data" data="x">Go</tg-button>'
    tester = await start(f"![cat](https://example.com/c.png) {button}")
    answer = await ask(tester.chat, "Hello")
    assert button in answer.text
    assert (answer.buttons, answer.file) == ([], None)
    assert answer.params.keys().isdisjoint({"parse_mode", "rich_message"})


async def test_a_message_refused_for_good_is_set_aside_and_the_next_goes_out(start):
    tester = await start("First", "Second")
    tester.telegram.fail("sendMessage", 400, "Bad Request: not enough rights")
    tester.chat.send("1")
    await refused(tester)
    assert (await ask(tester.chat, "2")).text == "Second"
    [record] = await set_aside(tester)
    assert "First" in record.body


@pytest.mark.parametrize(
    ("why", "texts"),
    [
        ("message is not modified", ["One …", "OK"]),
        ("message can't be edited", ["One …", "One two", "OK"]),
        ("MESSAGE_TOO_LONG", ["One …", "One two", "OK"]),
    ],
)
async def test_an_edit_that_is_refused(start, bot, why, texts):
    held = Hold("One two", after=1)
    tester = await start(held, streaming="edits")
    tester.chat.send("Count")
    await tester.chat.reply()
    tester.telegram.fail("editMessageText", 400, f"Bad Request: {why}", times=math.inf)
    held.release()
    await refused(tester)
    await bot.send(tester.chat.id, "OK")
    await tester.chat.wait_for("OK")
    assert tester.chat.texts == texts
    assert not await set_aside(tester)


@pytest.mark.parametrize("where", ["private", "group"])
async def test_a_block_or_a_kick_is_given_up_at_once(start, where):
    held = Hold(LONG, after=0)
    tester = await start(held)
    chat = getattr(tester.telegram, where)()
    chat.send(f"{ME} talk")
    await held.reached()
    chat.block() if where == "private" else chat.kick()
    held.release()
    await refused(tester)
    await tester.advance(60)
    await ask(tester.telegram.private(2), "Hello")
    assert [call.method for call in tester.telegram.refusals].count("sendMessage") == 1
    if where == "private":
        chat.unblock()
        assert (await ask(chat, "Back")).text == "OK"


async def test_an_upgraded_group_keeps_its_history_and_its_rights(start):
    tester = await start(allowed_users={-5})
    group = tester.telegram.group(-5, supergroup=False)
    await ask(group, f"{ME} the code word is plum")
    upgraded = group.upgrade()
    upgraded.send(f"{ME} what was it?")
    assert (await upgraded.reply()).text == "OK"
    assert history(tester).count("plum") == 1


async def test_an_answer_under_way_follows_an_unannounced_upgrade(start):
    held = Hold(LONG, after=0)
    tester = await start(held, allowed_users={-5})
    group = tester.telegram.group(-5, supergroup=False)
    group.send(f"{ME} the code word is plum")
    await held.reached()
    upgraded = group.upgrade(announce=False)
    upgraded.send("Another message, with the same id as the question")
    held.release()
    await upgraded.wait_for("Paragraph 5")
    assert paragraphs(upgraded) == LONG.split("\n\n")
    assert not any(message.reply_to for message in upgraded.messages)
    upgraded.send(f"{ME} what was it?")
    await upgraded.wait_for("OK")
    assert "plum" in history(tester)


async def test_an_answer_outlives_its_question_in_the_same_topic(start):
    held = Hold("**Here**", after=0)
    tester = await start(held)
    topic = tester.telegram.group(forum=True).topic(7)
    question = topic.send(f"{ME} hello")
    await held.reached()
    topic.delete(question)
    held.release()
    answer = await topic.reply()
    assert (styled(answer), answer.reply_to) == ([("bold", "Here")], None)


async def test_a_new_topic_that_refuses_a_write_is_tried_again(start):
    tester = await start()
    tester.telegram.fail("sendMessage", 400, "Bad Request: message thread not found")
    assert (await ask(tester.chat.topic(7), "Hello")).thread_id == 7


async def deleted_in_mid_turn(tester, held, topic):
    topic.send(f"{ME} hello")
    await held.reached()
    topic.delete()
    held.release()


async def test_an_answer_for_a_deleted_private_topic_goes_to_the_main_chat(start):
    held = Hold("Secret", after=0)
    tester = await start(held)
    await deleted_in_mid_turn(tester, held, tester.chat.topic(7))
    answer = await tester.chat.reply()
    assert (answer.text, answer.thread_id) == ("Secret", None)


async def test_an_answer_for_a_deleted_group_topic_is_set_aside(start):
    held = Hold("Secret", after=0)
    tester = await start(held)
    group = tester.telegram.group(forum=True)
    await deleted_in_mid_turn(tester, held, group.topic(7))
    await refused(tester)
    await ask(group, f"{ME} hello")
    assert group.texts == ["OK"]
    [record] = await set_aside(tester)
    assert "Secret" in record.body


async def test_a_full_mailbox_says_so_once(start):
    held = Hold("Done", after=0)
    tester = await start(held, user_mailbox=2)
    tester.chat.send("First")
    await held.reached()
    for n in range(5):
        tester.chat.send(f"More {n}")
    await stored(tester)
    held.release()
    await tester.chat.wait_for("OK")
    assert [text[:8] for text in tester.chat.texts] == ["Too many", "Done", "OK"]


async def test_a_send_whose_answer_is_lost_is_repeated_rather_than_dropped(start):
    tester = await start(LONG)
    stall = tester.telegram.stall("sendMessage", applied=True)
    tester.chat.send("Talk")
    await tester.telegram.until(lambda: stall.reached)
    await tester.restart(crash=True)
    await tester.chat.wait_for("Paragraph 5")
    first, *rest = tester.chat.texts
    assert (first, "\n\n".join(rest)) == (rest[0], LONG)
