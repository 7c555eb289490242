import math

import pytest

from proteus_bot.llm import BadRequestError, ServerError
from tests.documents.samples import locked_pdf
from tests.telegram.kit import JPEG, ask, heard, history, pictures, settle, stored

TABLE = "name;price\nCafé;3,50\n"


class Ear:
    def __init__(self, outcome):
        self.outcome, self.heard = outcome, []

    async def transcribe(self, audio, filename):
        self.heard.append((audio, filename))
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


async def test_a_photo_reaches_the_model_in_full_size_and_again_after_a_restart(start):
    tester = await start()
    tester.chat.send_photo(JPEG, "What is this?")
    await tester.chat.reply()
    assert (heard(tester), pictures(tester)) == ("What is this?", [JPEG])
    await tester.restart()
    await ask(tester.chat, "And its colour?")
    assert pictures(tester) == [JPEG]
    assert tester.telegram.token not in str(tester.model.requests)


async def test_an_album_is_one_turn_and_is_gathered_before_any_download(start):
    tester = await start()
    photos = [JPEG + bytes([n]) for n in range(3)]
    for photo, caption in zip(photos, ["", "Compare", ""], strict=True):
        assert not tester.telegram.calls_to("getFile")
        tester.chat.send_photo(photo, caption, media_group_id="5")
        await stored(tester)
    await settle(tester)
    await tester.chat.reply()
    assert (len(tester.model.requests), heard(tester), pictures(tester)) == (1, "Compare", photos)


async def test_files_inside_a_rich_message_are_read(start):
    tester = await start()
    group = tester.telegram.group()  # where they are not addressed to the bot
    photo, document = group.send_photo(JPEG), group.send_document(b"Notes", "a.txt")
    blocks = [
        {"type": "collage", "blocks": [{"type": "photo", "photo": photo.fields["photo"]}]},
        {"type": "document", "document": document.fields["document"]},
    ]
    await ask(tester.chat, "", rich_message={"blocks": blocks})
    assert (heard(tester), pictures(tester)) == ('[File "a.txt"]\nNotes\n[End of file]', [JPEG])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_text_document_reads_the_same_however_it_was_saved(start, encoding, newline):
    tester = await start()
    data = TABLE.replace("\n", newline).encode(encoding)
    tester.chat.send_document(data, "menu.csv", "Sum it", mime_type="application/vnd.ms-excel")
    await tester.chat.reply()
    assert heard(tester) == f'[File "menu.csv"]\n{TABLE}\n[End of file]\nSum it'


@pytest.mark.parametrize(
    ("data", "name", "size", "told"),
    [
        (b"x", "big.txt", 21 << 20, "big.txt is larger than the 20 MB"),
        (b"x", "big.pdf", 21 << 20, "big.pdf is larger than the 20 MB"),
        (b"PK\x03\x04\x00\x00", "a.docx", 0, "I cannot read a.docx"),
        (b"%PDF-1.4 and no more", "a.pdf", 0, "a.pdf, as it is damaged"),
        (locked_pdf(), "a.pdf", 0, "a.pdf, as it is locked"),
        (b" \n", "a.txt", 0, "nothing to read in a.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_cannot_be_used_gets_a_clear_reply(start, data, name, size, told):
    tester = await start()
    tester.chat.send_document(data, name, size=size)
    assert told in (await tester.chat.reply()).text
    assert not tester.model.requests
    await ask(tester.chat, "Hello")
    assert len(tester.model.requests[0].messages) == 1


async def test_the_caption_of_an_unreadable_file_is_still_answered(start):
    tester = await start()
    tester.chat.send_document(b"\x00\x01\x02", "a.bin", "What is the time?")
    await tester.chat.wait_for("OK")
    assert "cannot read a.bin" in tester.chat.texts[0]
    assert heard(tester).endswith("What is the time?")


@pytest.mark.parametrize(("times", "reply"), [(2, "OK"), (math.inf, "I could not download a.txt")])
async def test_a_download_is_tried_a_few_times(start, caplog, times, reply):
    tester = await start()
    tester.telegram.fail("download", 502, times=times)
    tester.chat.send_document(b"Notes", "a.txt")
    assert reply in (await tester.chat.reply()).text
    assert tester.telegram.token not in caplog.text


async def test_an_old_picture_that_is_gone_does_not_fail_the_turn(start):
    tester = await start()
    tester.chat.send_photo(JPEG)
    await tester.chat.reply()
    await tester.restart()
    tester.telegram.fail("getFile", 400, "Bad Request: invalid file_id")
    assert (await ask(tester.chat, "Hello")).text == "OK"
    assert "could not be read" in history(tester)


async def test_a_voice_note_is_transcribed(start, bot):
    bot.transcriber = ear = Ear("Buy milk")
    tester = await start()
    tester.chat.send_voice(b"OggS")
    await tester.chat.reply()
    assert (ear.heard, heard(tester)) == (
        [(b"OggS", "voice.ogg")],
        "[Transcript of audio] Buy milk",
    )


@pytest.mark.parametrize(
    ("ear", "told"),
    [
        (None, "cannot listen"),
        (Ear(""), "make out"),
        (Ear(BadRequestError("no audio")), "make out"),
    ],
)
async def test_audio_that_gives_no_words_gets_a_clear_reply(start, bot, ear, told):
    bot.transcriber = ear
    tester = await start()
    tester.chat.send_document(b"ID3", "talk.mp3")
    assert told in (await tester.chat.reply()).text
    assert not tester.model.requests


def blind(error):
    return lambda request: error if any(m.media for m in request.messages) else "OK"


@pytest.mark.parametrize(
    "error", [BadRequestError("no images"), ServerError("no images", status=500)]
)
async def test_a_refused_picture_poisons_no_later_turn(start, error):
    tester = await start()
    tester.model.default = blind(error)
    tester.chat.send_photo(JPEG, "What is this?")
    await tester.chat.reply()
    await tester.chat.reply()
    await ask(tester.chat, "Hello")
    assert "cannot read the attached file" in tester.chat.texts[0]
    assert tester.chat.texts[1:] == ["OK", "OK"]
    assert not any(message.media for message in tester.model.requests[-1].messages)
    # A 500 may have been an outage, so the picture is offered again.
    assert len(tester.model.requests) == (6 if isinstance(error, ServerError) else 3)


async def test_old_pictures_are_dropped_once_the_model_stops_taking_them(start):
    tester = await start()
    tester.chat.send_photo(JPEG)
    await tester.chat.reply()
    tester.model.default = blind(BadRequestError("no images"))
    await ask(tester.chat, "Hello")
    await ask(tester.chat, "Again")
    assert tester.chat.texts == ["OK"] * 3
    assert len(tester.model.requests) == 4


async def test_a_guard_hears_a_voice_note_which_is_transcribed_once(start, bot):
    seen, bot.transcriber = [], Ear("my password")
    bot.before_turn(lambda ctx, text: seen.append(text) or ("No." if len(seen) == 1 else None))
    tester = await start()
    for answer in ("No.", "OK"):
        tester.chat.send_voice(b"OggS", "Listen")
        assert (await tester.chat.reply()).text == answer
    assert (seen, len(bot.transcriber.heard)) == (["my password\nListen"] * 2, 2)
    assert heard(tester) == "[Transcript of audio] my password\nListen"


@pytest.mark.parametrize(
    ("name", "data", "is_read"),
    [
        ("a.txt", b"Total: 45", True),
        ("a.zip", b"PK\0\xff", False),
        ("a.txt", b"45 " * 99_000, True),
    ],
    ids=["text", "unreadable", "long"],
)
async def test_a_reply_to_our_own_file_names_it_and_brings_it_if_it_can(
    start, bot, name, data, is_read
):
    @bot.command("report")
    async def report(ctx, argument):
        await ctx.send_document(name, data)

    tester = await start()
    sent = await ask(tester.chat, "/report")
    assert (await ask(tester.chat, "Explain", reply_to=sent)).text == "OK"
    assert heard(tester).endswith(f'[In reply to you, on the file "{name}": ""]\nExplain')
    assert ("45" in heard(tester)) == is_read
