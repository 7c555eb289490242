import asyncio
import struct

import aiohttp
import pytest


def entity(kind="bold", offset=0, length=1, **fields):
    return {"type": kind, "offset": offset, "length": length, **fields}


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"text": ""}, "message text is empty"),
        ({"text": "x" * 4097}, "message is too long"),
        ({"chat_id": 6}, "chat not found"),
        ({"entities": [entity(length=9)]}, "ends after the end of the text"),
        ({"text": "😀", "entities": [entity(offset=1)]}, "begins in a middle of a UTF-16 symbol"),
        ({"entities": [entity("text_link", url="http://localhost")]}, "Wrong HTTP URL"),
        ({"entities": [entity("text_link", url="http://a.io/" + "x" * 9500)]}, "ENTITIES_TOO_LONG"),
        ({"entities": "bold"}, "can't parse"),
        ({"reply_parameters": {"message_id": 3}}, "message to be replied not found"),
        ({"message_thread_id": 1}, "message thread not found"),
        (
            {"reply_markup": {"inline_keyboard": [[{"text": "a", "callback_data": "я" * 33}]]}},
            "BUTTON_DATA_INVALID",
        ),
    ],
)
async def test_a_bad_message_is_refused(telegram, api, chat, params, reason):
    assert reason in await api.error("sendMessage", **{"chat_id": 5, "text": "hi", **params})
    assert ([call.status for call in telegram.refusals], chat.messages) == ([400], [])


async def test_text_is_trimmed_and_entities_move_with_it(api, chat):
    await api.result("sendMessage", chat_id=5, text=" a\r\n\tb ", entities=[entity(offset=5)])
    message = await chat.reply()
    assert (message.text, message.entities) == ("a\n b", [entity(offset=3)])
    error = await api.error("editMessageText", chat_id=5, message_id=9, text="x")
    assert "message to edit not found" in error
    assert "not modified" in await api.error("editMessageReplyMarkup", chat_id=5, message_id=1)


async def test_unknown_methods_and_tokens(telegram, api):
    assert await api.error("sendGame") == "Not Found"
    telegram.define("sendGame", lambda params: 4)
    assert await api.result("sendGame") == 4
    api.url += "x"
    assert await api.error("getMe") == "Unauthorized"


async def test_chats_that_are_gone(telegram, api, chat):
    kicked, old = telegram.group(), telegram.group(supergroup=False)
    chat.block()
    kicked.kick()
    new = old.upgrade()
    assert "blocked by the user" in await api.error("sendMessage", chat_id=5, text="a")
    assert "kicked from the supergroup" in await api.error("sendMessage", chat_id=kicked.id)
    answer = await api.call("sendMessage", chat_id=old.id, text="a")
    assert answer["parameters"] == {"migrate_to_chat_id": new.id}


async def test_a_429_bars_one_chat_for_its_wait(telegram, api, chat, clock):
    telegram.fail("sendMessage", 429, retry_after=5)
    await api.call("sendMessage", chat_id=5, text="a")
    clock.time += 2
    assert await api.error("sendMessage", chat_id=5, text="b") == "Too Many Requests: retry after 3"
    await api.result("sendMessage", chat_id=telegram.private(6).id, text="c")
    clock.time += 3
    await api.result("sendMessage", chat_id=5, text="d")
    assert chat.texts == ["d"]


@pytest.mark.parametrize("options", [{"flood_limits": True}])
async def test_flood_limits(telegram, api, clock):
    for user_id in range(1, 32):
        await api.call("sendMessage", chat_id=telegram.private(user_id).id, text="a")
    group = telegram.group()
    for _ in range(21):
        clock.time += 1
        await api.call("sendMessage", chat_id=group.id, text="a")
    assert [call.params["chat_id"] for call in telegram.refusals] == [31, group.id]


async def test_a_502_is_html(telegram, api):
    telegram.fail("getMe", 502)
    async with api.session.get(f"{api.url}/getMe") as response:
        assert (response.status, response.content_type) == (502, "text/html")
    assert (await api.result("getMe"))["username"] == telegram.username


@pytest.mark.parametrize("applied", [False, True])
async def test_a_stalled_call_waits_for_its_release(telegram, api, chat, applied):
    stall = telegram.stall("sendMessage", applied=applied)
    sending = asyncio.create_task(api.result("sendMessage", chat_id=5, text="a"))
    await telegram.until(lambda: stall.reached)
    assert (sending.done(), bool(chat.messages)) == (False, applied)
    stall.release()
    await sending
    assert chat.texts == ["a"]


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def jpeg(width, height):
    return b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", height, width)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"<svg/>", "Bad Request: IMAGE_PROCESS_FAILED"),
        (png(6000, 5000), "Bad Request: PHOTO_INVALID_DIMENSIONS"),
        (jpeg(2100, 100), "Bad Request: PHOTO_INVALID_DIMENSIONS"),
        (png(800, 600), None),
        (jpeg(2000, 100), None),
    ],
)
async def test_a_photo_must_be_a_picture_of_a_usual_shape(api, chat, data, reason):
    form = aiohttp.FormData({"chat_id": "5"})
    form.add_field("photo", data, filename="photo.jpg")
    async with api.session.post(f"{api.url}/sendPhoto", data=form) as response:
        assert (await response.json()).get("description") == reason
