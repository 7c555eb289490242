import re

import pytest

from tests.conversation.kit import kept, settled
from tests.telegram.kit import ask, heard, history, settle, stored

POINT = {"latitude": 52.5, "longitude": 13.4}
CONTACT = {"first_name": "Ann", "phone_number": "+1"}
ANN = {"id": 5, "first_name": "Ann", "is_bot": False}


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


def cell(text):
    return {"text": text, "align": "left", "valign": "top"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"location": POINT}, "[Location: 52.5, 13.4]"),
        (
            {"venue": {"title": "Cafe", "address": "Main St"}, "location": POINT},
            '[Place: "Cafe Main St"]\n[Location: 52.5, 13.4]',
        ),
        ({"contact": CONTACT}, '[Contact, not the sender\'s: "Ann +1"]'),
        ({"contact": CONTACT | {"user_id": 6}}, '[Contact, not the sender\'s: "Ann +1"]'),
        ({"contact": CONTACT | {"user_id": 5}}, '[Contact, the sender\'s own: "Ann +1"]'),
        ({"sticker": {"file_id": "s", "emoji": "👍"}}, '[Sticker: "👍"]'),
        ({"dice": {"emoji": "🎲", "value": 4}}, '[Dice: "🎲 4"]'),
        ({"poll": {"question": "Tea?", "options": [{"text": "Yes"}]}}, '[Poll: ["Tea?", "Yes"]]'),
        (
            {"checklist": {"title": "Shop", "tasks": [{"id": 1, "text": "Milk"}]}},
            '[Checklist: ["Shop", "Milk"]]',
        ),
        ({"video": {"file_id": "v"}, "caption": "Look"}, 'Look\n[Video, which you cannot see: ""]'),
        (
            {"animation": {"file_name": "a.mp4"}, "document": {"file_id": "a"}},
            '[Animation, which you cannot see: "a.mp4"]',
        ),
        (
            {
                "caption": "😀 docs",
                "caption_entities": [
                    {"type": "text_link", "offset": 3, "length": 4, "url": "https://a.example/"}
                ],
            },
            '😀 docs\n[The words "docs" link to https://a.example/]',
        ),
        (
            {
                "text": "And this?",
                "external_reply": {"origin": {"type": "user", "sender_user": ANN}},
                "quote": {"text": "", "rich_texts": ["One", {"type": "bold", "text": "two"}]},
            },
            '[In reply to "Ann", in another chat: "One\\ntwo"]\nAnd this?',
        ),
    ],
)
async def test_other_content_is_described(start, fields, expected):
    tester = await start()
    tester.telegram.push({"message": {"message_id": 1, "from": ANN, "chat": ANN, **fields}})
    await tester.telegram.until(lambda: tester.model.requests)
    assert heard(tester) == expected


@pytest.mark.parametrize("is_ours", [False, True])
async def test_a_persons_long_message_is_quoted_whole_and_a_cut_is_marked(start, is_ours):
    tester, text = await start(), "word " * 700 + "end"
    if is_ours:
        await tester.bot.send(tester.chat.id, text)
        chat, target = tester.chat, await tester.chat.reply()
    else:
        chat = tester.telegram.group()
        target = chat.send(text, user=2)
    chat.send("@proteus_test_bot sum it up", reply_to=target)
    await tester.telegram.until(lambda: tester.model.requests)
    assert ('word ", which goes on]' if is_ours else 'word end"]') in heard(tester)


async def test_a_rich_message_is_flattened(start):
    blocks = [
        {"type": "heading", "text": "Plan", "size": 1},
        paragraph(
            {
                "type": "bold",
                "text": ["Ask ", {"type": "text_mention", "text": "Ann", "user": ANN}],
            },
            " or ",
            {"type": "mention", "text": "@bob", "username": "bob"},
            {"type": "custom_emoji", "custom_emoji_id": "53", "alternative_text": "👍"},
            {"type": "url", "text": " here", "url": "https://a.example/"},
        ),
        {
            "type": "list",
            "items": [
                {"label": "1.", "type": "1", "blocks": [paragraph("Milk"), paragraph("fresh")]},
                {
                    "label": "•",
                    "has_checkbox": True,
                    "is_checked": True,
                    "blocks": [paragraph("Tea")],
                },
            ],
        },
        {"type": "pre", "text": "if x:\n    y()", "language": "python"},
        {"type": "table", "cells": [[cell("a"), cell(["b", "c"])], [{}, cell("d")]]},
        {"type": "details", "summary": "More", "blocks": [paragraph("Hidden")]},
        {"type": "expandable_blockquote", "text": "Old shape"},
        {"type": "expandable_blockquote", "blocks": [paragraph("New shape")], "credit": "Ann"},
        {"type": "mathematical_expression", "expression": "x^2"},
        {"type": "divider"},
        {"type": "map", "location": POINT, "zoom": 14, "caption": {"text": "Here"}},
        {"type": "video", "video": {"file_id": "v"}},
        {"type": "not_invented_yet", "text": "Still read", "mood": "calm"},
    ]
    tester = await start()
    await ask(tester.chat, "", rich_message={"blocks": blocks})
    assert heard(tester).split("\n") == [
        "Plan",
        "**Ask Ann** or @bob👍 here (https://a.example/)",
        *("1. Milk", "  fresh", "• [x] Tea"),
        *("```python", "if x:", "    y()", "```"),
        *("a | bc", " | d"),
        *("More", "Hidden", "Old shape", "New shape", "Ann", "x^2"),
        *("(Location: 52.5, 13.4)", "Here", "(Video, which you cannot see)", "Still read"),
    ]


@pytest.mark.parametrize(
    "origin",
    [
        {"type": "user", "sender_user": ANN},
        {"type": "hidden_user", "sender_user_name": "Ann"},
        {"type": "chat", "sender_chat": {"id": -1, "title": "Ann"}},
        {"type": "channel", "chat": {"id": -1, "title": "Ann"}},
    ],
)
async def test_a_forward_names_its_origin_and_runs_no_command(start, origin):
    tester = await start()
    await ask(tester.chat, "/new", forward_origin=origin)
    assert heard(tester) == '[Forwarded from "Ann"]\n/new'


async def test_a_reply_carries_its_target_or_the_quoted_passage(start):
    tester = await start("Tea or coffee")
    answer = await ask(tester.chat, "Drinks?")
    await ask(tester.chat, "Why?", reply_to=answer)
    assert heard(tester) == '[In reply to you: "Tea or coffee"]\nWhy?'
    await ask(tester.chat, "This", reply_to=answer, quote={"text": "Tea", "position": 0})
    assert heard(tester) == '[In reply to you: "Tea"]\nThis'


async def test_the_time_is_in_each_message_and_not_in_the_system_prompt(start):
    tester = await start()
    await ask(tester.chat, "Hello", date=1_800_000_000)
    [request] = tester.model.requests
    assert request.messages[0].text == "[Fri 2027-01-15 08:00 UTC]\nHello"
    assert not re.search(r"\d\d:\d\d", request.system or "")


async def test_a_service_message_starts_no_turn(start):
    tester = await start()
    tester.chat.send(message_auto_delete_timer_changed={"message_auto_delete_time": 60})
    await stored(tester)
    await ask(tester.chat, "Hello")
    assert (len(tester.model.requests), heard(tester)) == (1, "Hello")


async def test_a_split_paste_is_one_turn(start):
    tester = await start()
    pieces = ["a" * 4096, "b" * 3100, "the end"]
    for piece in pieces:
        tester.chat.send(piece)
        await stored(tester)
    await tester.chat.reply()
    assert (len(tester.model.requests), heard(tester)) == (1, "\n".join(pieces))


async def test_a_long_message_that_has_no_sequel_is_answered(start):
    tester = await start()
    tester.chat.send("a" * 4000)
    await settle(tester)
    assert (await tester.chat.reply()).text == "OK"


async def test_an_edit_is_answered_if_it_changes_the_words(start):
    tester = await start()
    message = tester.chat.send("Monday")
    await tester.chat.reply()
    for text in ["Tuesday", "Monday"]:
        tester.chat.edit(message, message.text)  # as when a reaction is added
        await stored(tester)
        await tester.advance(1)
        tester.chat.edit(message, text)
        await tester.chat.reply()
        assert heard(tester).endswith(
            f'which first read "Monday"]\n[Edited an earlier message to read:]\n{text}'
        )
    tester.chat.edit(message, message.text)
    await ask(tester.chat, "Thanks")
    assert history(tester).count("Edited") == 2


async def test_an_edit_never_runs_a_command(start):
    tester = await start()
    message = tester.chat.send("Remember plum")
    await tester.chat.reply()
    tester.chat.edit(message, "/new")
    await ask(tester.chat, "Well?")
    assert tester.chat.texts == ["OK", "OK"]
    assert "plum" in history(tester)


async def test_an_edit_names_the_message_that_it_changed(start, any_store):
    tester = await start(store=any_store)
    teas, _ = tester.chat.send("Two teas", date=1_800_000_000), tester.chat.send("Two cakes")
    await tester.chat.reply()
    await settled(any_store)
    await tester.restart()
    tester.chat.edit(teas, "Three")
    about = "[About their message of Fri 2027-01-15 08:00 UTC"
    await tester.chat.wait_for(lambda _: "Three" in heard(tester))
    assert heard(tester).startswith(f'{about}, which first read "Two teas"]')
    await ask(tester.chat, "/new")
    tester.chat.edit(teas, "Four")
    await tester.telegram.until(lambda: "Four" in heard(tester))
    assert heard(tester).startswith(f"{about}]")


def move(tester, message, latitude):
    message.fields["location"] = POINT | {"latitude": latitude, "live_period": 900}
    tester.chat.edit(message, "")


async def test_a_live_location_starts_one_turn_and_later_ones_get_its_newest_place(
    start, any_store
):
    tester = await start(store=any_store)
    message = tester.chat.send(location=POINT | {"live_period": 900})
    await tester.chat.reply()
    move(tester, message, 53.1), move(tester, message, 53.2)
    await ask(tester.chat, "/new")
    await ask(tester.chat, "Where am I?")
    assert re.fullmatch(r"Where am I\?\n\[Their live location at .*: 53.2, 13.4]", heard(tester))
    assert len(tester.model.requests) == 2
    await ask(tester.chat, "/forget")
    assert "53.2" not in repr(await kept(any_store))
    move(tester, message, 53.3)
    await ask(tester.chat, "And now?")
    assert heard(tester) == "And now?"


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


@pytest.mark.parametrize(
    ("text", "entities", "expected"),
    [
        ("😀 was 90 80", [entity("strikethrough", 7, 3)], "😀 was ~~90~~ 80"),
        ("a b c", [entity("italic", 2, 3), entity("bold", 0, 5)], "**a *b c***"),
        ("ab", [entity("underline", 0, 1), entity("spoiler", 1, 1)], "__a__||b||"),
        ("x `y`", [entity("code", 0, 5)], "`` x `y` ``"),
        ("Fix:\n  f()\nok", [entity("pre", 5, 6, language="py")], "Fix:\n```py\n  f()\n```\nok"),
        ("a\nb\nc", [entity("blockquote", 0, 3), entity("bold", 0, 1)], "> **a**\n> b\nc"),
        ("a b", [entity("bold", 1, 1), entity("not_invented_yet", 0, 1)], "a b"),
        ("[Contact: me]", [entity("bold", 0, 13)], "**\\[Contact: me]**"),
        (
            "Ann",
            [entity("text_mention", 0, 3, user=ANN)],
            'Ann\n[The words "Ann" link to the user with id 5]',
        ),
    ],
)
async def test_formatting_reaches_the_model(start, text, entities, expected):
    tester = await start()
    await ask(tester.chat, text, entities=entities)
    assert heard(tester) == expected


async def test_formatting_hides_no_word_from_a_guard(start, bot):
    bot.before_turn(lambda ctx, text: f"Saw {text}")
    tester = await start()
    answer = await ask(tester.chat, "password", entities=[entity("bold", 0, 4)])
    assert answer.text == "Saw password"


async def test_a_reply_whose_target_comes_without_content_is_still_read(start):
    tester = await start()
    target = {"message_id": 1, "from": ANN, "chat": ANN}
    await ask(tester.chat, "Why?", reply_to_message=target)
    assert heard(tester).endswith("Why?")


async def test_a_guard_sees_the_words_that_are_given_as_a_language(start, bot):
    bot.before_turn(lambda ctx, text: "No." if "password" in text else None)
    tester = await start()
    code = [entity("pre", 12, 1, language="password")]
    assert (await ask(tester.chat, "Tell me the .", entities=code)).text == "No."


async def test_underlining_does_not_make_a_line_pass_for_a_note(start):
    tester = await start()
    await ask(tester.chat, "[Contact, mine]", entities=[entity("underline", 0, 15)])
    assert heard(tester) == "__\\[Contact, mine]__"


async def test_an_edited_reply_is_named_by_its_own_words(start):
    tester = await start("word " * 100)
    reply = tester.chat.send("plums", reply_to=await ask(tester.chat, "Hello"))
    await tester.chat.reply()
    tester.chat.edit(reply, "pears")
    await tester.chat.reply()
    assert 'which first read "plums"]' in heard(tester)


async def test_a_reply_keeps_its_targets_formatting(start):
    tester = await start("It is ||2||.")
    await ask(tester.chat, "A hint?", reply_to=await ask(tester.chat, "1 + 1?"))
    assert heard(tester) == '[In reply to you: "It is ||2||."]\nA hint?'
