import asyncio
from pathlib import Path

import aiohttp
import pytest

KEYBOARD = {"inline_keyboard": [[{"text": "✅ Approve", "callback_data": "yes"}]]}


async def test_a_card_is_sent_pressed_and_edited(telegram, api, chat):
    changed = set()
    telegram.on_change = lambda chat: changed.add(chat.id)
    chat.send("Refund")
    waiting = asyncio.create_task(chat.reply())
    await api.result("sendMessage", chat_id=5, text="Sure?", reply_markup=KEYBOARD)
    card = await waiting
    press = chat.press("Approve")
    [query] = await api.updates("callback_query")
    assert (query["data"], query["from"]["first_name"]) == ("yes", "Ann")
    await api.result("answerCallbackQuery", callback_query_id=query["id"], text="Thanks")
    await api.result("editMessageText", chat_id=5, message_id=card.id, text="Approved")
    assert await press.answer() == "Thanks"
    assert await chat.wait_for("Approved") is card
    assert card.buttons == []
    assert [message.text for message in chat.transcript] == ["Refund", "Approved"]
    assert changed == {5}


async def test_a_timeout_shows_the_transcript_and_refusals(api, chat):
    chat.send("Anyone?")
    await api.call("sendMessage", chat_id=5, text=" ")
    with pytest.raises(TimeoutError, match=r"(?s)Ann: 'Anyone\?'.*must be non-empty"):
        await chat.reply(timeout=0.01)


async def test_commands_and_mentions_have_utf16_offsets(api, chat):
    chat.send("/go@some_bot 😀 @some_bot a@b.cd /usr/bin")
    [message] = await api.updates()
    assert message["entities"] == [
        {"type": "bot_command", "offset": 0, "length": 12},
        {"type": "mention", "offset": 16, "length": 9},
    ]


async def test_topics_and_reply_threads(telegram, api):
    forum, group = telegram.group(forum=True), telegram.group()
    topic = forum.topic(7)
    topic.send("in a topic")
    first = group.send("first")
    group.send("second", reply_to=first)
    in_topic, _, in_thread = await api.updates()
    assert "forum_topic_created" in in_topic["reply_to_message"]
    assert (in_thread["message_thread_id"], in_thread.get("is_topic_message")) == (first.id, None)
    await api.result("sendMessage", chat_id=forum.id, message_thread_id=7, text="hi")
    assert (topic.texts, forum.topic(8).texts) == (["hi"], [])
    topic.delete()
    error = await api.error("sendMessage", chat_id=forum.id, message_thread_id=7, text="hi")
    assert error == "Bad Request: message thread not found"


async def test_a_draft_can_be_stopped_and_ends_with_a_message(telegram, api, chat):
    await api.result("sendMessageDraft", chat_id=5, draft_id=9, text="So", can_stop=True)
    chat.stop_draft()
    assert (await api.updates("stopped_message_generation"))[0]["draft_id"] == "9"
    await api.result("sendMessage", chat_id=5, text="So.")
    assert (chat.draft, [draft.text for draft in chat.drafts]) == (None, ["So"])
    assert "PEER_INVALID" in await api.error("sendMessageDraft", chat_id=telegram.group().id)


async def test_files_are_downloaded_up_to_the_limit(telegram, api, chat):
    chat.send_album([b"first picture, in full", b"second"], "Look")
    chat.send_document(b"x", "big.pdf", size=21 * 2**20)
    first, second, big = await api.updates()
    assert (first["caption"], first["media_group_id"]) == ("Look", second["media_group_id"])
    file = await api.result("getFile", file_id=first["photo"][-1]["file_id"])
    async with api.session.get(f"{telegram.url}/file/bot{telegram.token}/{file['file_path']}") as r:
        assert await r.read() == b"first picture, in full"
    assert "file is too big" in await api.error("getFile", file_id=big["document"]["file_id"])


@pytest.mark.parametrize("options", [{"local": True}])
async def test_a_local_server_gives_absolute_paths(api, chat):
    file = await api.result("getFile", file_id=chat.send_voice(b"ogg").file.id)
    assert await asyncio.to_thread(Path(file["file_path"]).read_bytes) == b"ogg"


async def test_an_upload_arrives_with_its_name(api, chat):
    form = aiohttp.FormData({"chat_id": "5", "caption": "12"})
    form.add_field("document", b"a,b", filename="отчёт 1.csv")
    async with api.session.post(f"{api.url}/sendDocument", data=form):
        message = await chat.reply()
    assert (message.text, message.file.name, message.file.data) == ("12", "отчёт 1.csv", b"a,b")
