"""How each kind of file reaches the model."""

import io
from zipfile import ZipFile

import pytest
from PIL import Image

from proteus_bot import Bot, Texts
from proteus_bot.agent.history import request_tokens
from proteus_bot.llm import BadRequestError
from proteus_bot.testing import FakeModel
from tests.conversation.kit import ask
from tests.conversation.shelf_kit import agreeable, lines, prompt, result_of, stubs
from tests.documents import samples

PDF = "application/pdf"
PRICES = "Товар;Цена\nЧайник электрический;1290,50\nКружка большая;310,00\n"


def media(tester):
    return [file for message in tester.model.requests[-1].messages for file in message.media]


def refusing(*types):
    def answer(request):
        files = [file.mime_type for message in request.messages for file in message.media]
        return BadRequestError() if any(kind.startswith(types) for kind in files) else "Read."

    return FakeModel(default=answer)


@pytest.fixture
def sent(run_bot):
    async def send(data, name="file", model=None, **settings):
        tester = await run_bot(Bot(), model=model or agreeable(), **settings)
        tester.chat.send_document(data, name, "Well?", mime_type="application/octet-stream")
        await tester.chat.reply()
        return tester

    return send


@pytest.mark.parametrize(
    "data",
    [
        samples.docx(["Quinces"]),
        samples.xlsx({"A1": "Quinces"}),
        samples.pptx(["Quinces"]),
        samples.odt("Fruit", "Quinces"),
        samples.epub("Fruit", "Quinces"),
        b"<!doctype html><p>Quinces</p>",
    ],
    ids=["docx", "xlsx", "pptx", "odt", "epub", "html"],
)
async def test_a_document_is_read_whatever_it_is_called(sent, data):
    assert "Quinces" in prompt(await sent(data, "photo.jpg"))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-8-sig"])
async def test_a_table_reads_the_same_however_it_was_saved(sent, encoding):
    assert PRICES in prompt(await sent(PRICES.replace("\n", "\r\n").encode(encoding), "a.csv"))


@pytest.mark.parametrize(
    ("data", "kind"), [(samples.picture(), "image/png"), (samples.pdf(["Tea"]), PDF)]
)
async def test_a_small_picture_or_pdf_goes_as_it_is(sent, data, kind):
    assert [(one.mime_type, one.data) for one in media(await sent(data))] == [(kind, data)]


@pytest.mark.parametrize(
    "data", [samples.heic(), samples.picture((4000, 3000))], ids=["heic", "big"]
)
async def test_a_picture_is_made_fit_and_is_the_same_after_a_restart(sent, data):
    tester = await sent(data)
    [first] = media(tester)
    picture = Image.open(io.BytesIO(first.data))
    assert (first.mime_type, picture.format) == ("image/jpeg", "JPEG")
    assert max(picture.size) <= 1600
    await tester.restart()
    await ask(tester.chat, "And?")
    assert media(tester) == [first]


async def test_a_long_pdf_goes_as_text_and_a_page_can_be_read_and_seen(sent):
    tester = await sent(samples.pdf(lines(40, f"page {n} row") for n in range(1, 201)))
    assert not media(tester)
    assert "200 pages" in prompt(tester)
    [part] = stubs(tester)
    assert ", page 177. It begins" in await result_of(
        tester, "search_shelf", query="page 177 row 20"
    )
    assert "page 150 row 0:" in await result_of(tester, "read_shelf", id=part, page=150)
    assert [one.mime_type for one in media(tester)] == ["image/jpeg"]


async def test_a_long_scan_goes_as_pictures_of_its_first_pages(sent):
    tester = await sent(samples.scanned_pdf(14), "scan.pdf")
    assert [one.name for one in media(tester)] == [f"scan.pdf, page {n}" for n in range(1, 11)]
    assert "14 pages" in prompt(tester)


async def test_a_host_that_takes_no_pdfs_gets_the_text_and_the_scanned_pages(sent):
    tester = await sent(samples.pdf(["Quinces", samples.SCAN]), model=refusing(PDF))
    tester.model.requests.clear()
    await ask(tester.chat, "And?")
    assert tester.chat.texts == ["Read.", "Read."]
    assert "Quinces" in prompt(tester)
    assert [one.name for one in media(tester)] == ["file, page 2"]
    assert len(tester.model.requests) == 1


async def test_a_host_that_takes_only_text_keeps_the_tools_and_the_sender_is_told(sent):
    pages = [samples.SCAN, *(lines(50) for _ in range(60))]
    tester = await sent(samples.pdf(pages), model=refusing(PDF, "image"))
    await tester.chat.wait_for("Read.")
    assert Texts().media_refused in tester.chat.texts
    assert tester.model.requests[-1].tools


@pytest.mark.parametrize("budget", [32_000, 4000])
async def test_ten_files_fit_one_prompt_beside_long_instructions(run_bot, budget):
    bot = Bot("Be kind. " * (budget // 5))
    tester = await run_bot(bot, model=agreeable(), context_tokens=budget)
    for number in range(10):
        tester.chat.send_document(lines(500).encode(), f"{number}.txt", media_group_id="1")
    assert (await tester.chat.reply()).text.startswith("Fine.")
    assert all(f'"{number}.txt"' in prompt(tester) for number in range(10))
    assert request_tokens(tester.model.requests[-1]) <= budget


async def test_a_page_is_read_although_its_picture_cannot_be_fetched(sent):
    tester = await sent(samples.pdf(lines(40, f"page {n} row") for n in range(1, 60)))
    await tester.restart()
    tester.telegram.fail("getFile", 400, "Bad Request: invalid file_id")
    assert "page 50 row 0:" in await result_of(tester, "read_shelf", id=stubs(tester)[0], page=50)


@pytest.mark.parametrize("length", [100, 9000])
async def test_a_reply_to_a_file_does_not_repeat_it(sent, length):
    tester = await sent(lines(length).encode())
    await ask(tester.chat, "And this?", reply_to=tester.chat.transcript[0])
    assert prompt(tester).count(lines(100)) == 1
    assert '[File "file" was shown above, and is on the shelf as' in prompt(tester)


async def test_a_second_scan_is_not_taken_for_the_first(sent):
    tester = await sent(samples.scanned_pdf(12), "lease.pdf", context_tokens=8000)
    tester.chat.send_document(samples.scanned_pdf(12), "invoice.pdf")
    await tester.chat.reply()
    assert media(tester)[-1].name.startswith("invoice.pdf")


@pytest.mark.parametrize(("format", "count"), [("TIFF", 3), ("GIF", 2), ("TIFF", 1), ("MPO", 2)])
async def test_the_model_is_told_of_a_pictures_other_pages(sent, format, count):
    first, *rest = (Image.new("RGB", (2000, 40), (80 * n, 0, 0)) for n in range(count))
    first.save(file := io.BytesIO(), format, save_all=True, append_images=rest)
    tester = await sent(file.getvalue(), "scan")
    is_told = "has more pages or frames" in tester.model.requests[-1].messages[-1].text
    assert (is_told, len(media(tester))) == (count > 1 and format != "MPO", 1)


_RTF = r"{\rtf1\ansi Total%s\par}"


@pytest.mark.parametrize("has_one", [False, True])
@pytest.mark.parametrize("kind", ["docx", "xlsx", "pptx", "odt", "epub", "rtf", "html"])
async def test_the_model_is_told_of_the_pictures_in_a_document(sent, kind, has_one):
    def package(data, name):
        with ZipFile(io.BytesIO(data)) as archive:
            parts = {part: archive.read(part) for part in archive.namelist()}
        previews = ["docProps/thumbnail.jpeg", "Thumbnails/thumbnail.png"]
        return samples.zipped(parts | dict.fromkeys([name] if has_one else previews, b"picture"))

    files = {
        "docx": package(samples.docx(["Total"]), "word/media/image1.png"),
        "xlsx": package(samples.xlsx({"A1": "Total"}), "xl/media/image1.emf"),
        "pptx": package(samples.pptx(["Total"]), "ppt/media/image1.JPG"),
        "odt": package(samples.odt("Bill", "Total"), "Pictures/1.png"),
        "epub": package(samples.epub("Bill", "Total"), "images/1.svg"),
        "rtf": (_RTF % (r"{\pict\pngblip 00}" * has_one)).encode(),
        "html": b"<html><p>Total</p>%b</html>" % (b'<IMG src="1.png">' * has_one),
    }
    tester = await sent(files[kind], f"bill.{kind}")
    text = tester.model.requests[-1].messages[-1].text
    assert ("Total" in text, "pictures, which you cannot see" in text) == (True, has_one)
