import logging

import pytest

from proteus_bot.testing import Hold, TelegramSimulator
from tests.telegram.kit import JPEG, ME, ask, heard, history, pictures, settle, stored

BOT = {"id": 7000000001, "is_bot": True, "first_name": "Bot"}


def rich(*text):
    return {"rich_message": {"blocks": [{"type": "paragraph", "text": list(text)}]}}


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"{ME} hello", {}),
        (f"😀👨‍👩‍👧 hello {ME.upper()}!", {}),
        (f"/unknown{ME.title()}", {}),
        ("Bot", {"entities": [{"type": "text_mention", "offset": 0, "length": 3, "user": BOT}]}),
        ("", rich("Hi ", {"type": "mention", "text": ME, "username": ME[1:]})),
        ("", rich({"type": "text_mention", "text": "Bot", "user": BOT})),
    ],
)
async def test_the_bot_answers_when_addressed(start, text, fields):
    tester = await start()
    group = tester.telegram.group()
    question = group.send(text, **fields)
    assert (await group.reply()).reply_to is question


async def test_the_bot_is_otherwise_silent(start):
    tester = await start()
    telegram = tester.telegram
    group = telegram.group(forum=True)
    group.send("Hello all")
    group.send(f"{ME}2 and me{ME}.example")
    group.send(f"/help@other_bot {ME}")
    group.send("/unknown")
    group.send("see /help")
    group.send(ME, entities=[{"type": "code", "offset": 0, "length": len(ME)}])
    group.send(f"{ME} hi", user=telegram.user(8, is_bot=True))
    channel = {"id": -100, "type": "channel"}
    mention = group.send(f"{ME} hi", user=777000, sender_chat=channel, is_automatic_forward=True)
    group.send(reply_to=mention, **rich("Agreed"))
    group.send_album([JPEG, JPEG], "Holiday")
    group.send("x" * 4096, user=2)
    group.topic(7).send("In a topic that the bot opened")
    await settle(tester)
    await ask(group.topic(7), "/start", user=3)
    await ask(group, "/start", user=3)
    assert len(group.messages) == 2
    assert not tester.model.requests
    assert not telegram.calls_to("getFile")


async def test_the_bot_answers_to_each_of_its_usernames(start):
    telegram = TelegramSimulator()
    me = BOT | {"username": "first_bot", "active_usernames": ["first_bot", "Second"]}
    telegram.define("getMe", lambda params: me)
    await start(telegram=telegram)
    assert (await ask(telegram.group(), "@second hello")).text == "OK"


async def test_a_reply_thread_is_no_topic_and_the_model_knows_who_said_what(start):
    tester = await start()
    group = tester.telegram.group()
    ann, bob = tester.telegram.user(1, "Ann"), tester.telegram.user(2, 'Bob"]\n[x')
    answer = await ask(group, f"{ME} I like plums", user=ann)
    second = await ask(group, "Me too", user=bob, reply_to=answer)
    assert second.params.get("message_thread_id") is None
    assert f'from "Ann", id 1]\n{ME} I like plums' in history(tester)
    assert 'from "Bob\\"]\\n[x", id 2]' in history(tester)


async def test_each_topic_is_a_conversation_of_its_own(start):
    held = Hold("Slow", after=0)
    tester = await start(held)
    group = tester.telegram.group(forum=True)
    group.topic(7).send(f"{ME} plums")
    await held.reached()
    assert (await ask(group.topic(8), f"{ME} pears")).thread_id == 8
    general = await ask(group, f"{ME} figs")
    assert general.params.get("message_thread_id") is None
    assert [len(request.messages) for request in tester.model.requests] == [1, 1, 1]
    held.release()
    assert (await group.topic(7).reply()).text == "Slow"


async def test_two_people_get_a_turn_each(start):
    tester = await start()
    group = tester.telegram.group()
    questions = [group.send(f"{ME} hello", user=user) for user in (1, 2)]
    assert [(await group.reply()).reply_to for _ in questions] == questions


async def test_a_mention_in_reply_to_a_photo_brings_the_photo_once(start):
    tester = await start()
    group = tester.telegram.group()
    photo = group.send_photo(JPEG, "My cat", user=2)
    group.send_album([JPEG + b"1", JPEG + b"2"], f"{ME} the same cat?", reply_to=photo)
    await settle(tester)
    await group.reply()
    assert sorted(pictures(tester)) == [JPEG, JPEG + b"1", JPEG + b"2"]
    assert '[In reply to "User 2": "My cat"]' in heard(tester)


@pytest.mark.parametrize("mention_at", [0, 2])
@pytest.mark.parametrize("is_watched", [False, True])
async def test_an_album_with_one_mention_is_one_turn(start, bot, mention_at, is_watched):
    if is_watched:
        bot.on("message")(lambda ctx, message: None)
    tester = await start()
    group = tester.telegram.group()
    photos = [JPEG + bytes([n]) for n in range(3)]
    for n, photo in enumerate(photos):
        group.send_photo(photo, ME if n == mention_at else "", media_group_id="5")
        group.send_photo(JPEG, user=2, media_group_id="6")
    await settle(tester)
    await group.reply()
    assert pictures(tester, 0) == photos


@pytest.mark.parametrize("mention_at", [0, 2])
@pytest.mark.parametrize("together", [False, True])
async def test_a_split_paste_with_one_mention_is_one_turn(start, mention_at, together):
    tester = await start()
    group = tester.telegram.group()
    pieces = ["a" * 4000, "b" * 4000, "the end"]
    pieces[mention_at] += f" {ME}"
    for piece in pieces:
        group.send(piece)
        group.send("Chatter", user=2)
        if not together:
            await stored(tester)
    await group.reply()
    assert heard(tester, 0) == "\n".join(pieces)


async def test_albums_that_fill_a_mailbox_do_not_make_the_bot_speak(start):
    tester = await start(user_mailbox=1)
    group = tester.telegram.group()
    group.send_album([JPEG] * 3)
    await settle(tester)
    await ask(group, f"{ME} hello", user=2)
    assert group.texts == ["OK"]


@pytest.mark.parametrize("placeholder", [1087968824, 136817688, 777000])
async def test_a_shared_placeholder_id_is_never_let_in(start, placeholder):
    tester = await start(allowed_users={placeholder})
    group = tester.telegram.group()
    sender_chat = {"id": -100, "type": "channel"}
    refusal = await ask(group, f"{ME} hi", user=placeholder, sender_chat=sender_chat)
    assert refusal.text == f"This bot is private. Your id is {group.id}."


async def test_in_privacy_mode_the_log_says_why_mentions_are_missed(start, caplog):
    caplog.set_level(logging.INFO)
    tester = await start(telegram=TelegramSimulator(privacy_mode=True))
    group = tester.telegram.group()
    answer = await ask(group, f"/start{ME}")
    assert (await ask(group, "Hello", reply_to=answer)).text == "OK"
    assert caplog.text.count("/setprivacy") == 1
