import random
import struct
import zlib
from io import BytesIO

import pytest
import pytest_asyncio
from PIL import ExifTags, Image, ImageDraw

from proteus_bot.agent.pictures import MAX_BYTES_EACH
from proteus_bot.documents.reading import MAX_CHARS, CannotRead, Picture, Reader
from tests.documents import samples
from tests.documents.samples import docx, epub, odt, pdf, picture, pptx, saved, xlsx, zipped

pytestmark = pytest.mark.asyncio(loop_scope="module")

RUSSIAN = "Товар;Цена;Склад\nЧайник;1290,50;Северный\nКружка большая;310,00;Южный\n"
GERMAN = "Artikel;Preis;Größe\nKäsebrötchen;3,20 €;groß\nMüsli;4,10 €;klein\n"
JAPANESE = "名前,年齢,住所\n山田花子,30,東京\n鈴木一郎,25,大阪\n"
NOISE = random.Random(0).randbytes(3000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def reader():
    async with Reader() as reader:
        yield reader


async def text_of(reader, data, name=""):
    [text] = (await reader.read(data, name)).pages
    return text


def opened(picture):
    assert (picture.mime_type, picture.is_converted) == ("image/jpeg", True)
    return Image.open(BytesIO(picture.data), formats=["JPEG"])


def is_near(image, place, color):
    pixel = image.convert("RGB").getpixel(place)
    return all(abs(got - wanted) < 24 for got, wanted in zip(pixel, color, strict=True))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "code_page"),
    [(RUSSIAN, "cp1251"), (GERMAN, "cp1252"), (JAPANESE, "cp932")],
    ids=["ru", "de", "ja"],
)
async def test_a_text_reads_the_same_however_it_was_saved(reader, text, code_page, newline):
    for encoding in [code_page, "utf-8", "utf-8-sig", "utf-16", "utf-32"]:
        assert await text_of(reader, text.replace("\n", newline).encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
async def test_the_first_accent_may_come_in_the_last_row(reader, encoding):
    text = "Tee;1,50;klein\n" * 30_000 + GERMAN
    assert await text_of(reader, text.encode(encoding)) == text


@pytest.mark.parametrize(
    "text",
    [
        "BMW,Audi,Opel,Seat,Skoda\n",
        "PK,Pakistan\n",
        "A PDF starts with %PDF-1.4.\n",
        "<p align=center>A README</p>\n",
        "\x1b[31mFailed\x1b[0m\n",
    ],
)
async def test_a_text_that_resembles_something_else_is_kept(reader, text):
    assert await text_of(reader, text.encode(), "notes.md") == text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (docx(["# Tea", "Is hot."]), "# Tea\n\nIs hot."),
        (odt("Tea", "Is hot."), "# Tea\n\nIs hot."),
        (epub("Tea", "Is hot."), "# Tea\n\nIs hot."),
        (pptx(["Tea", "Cake"]), "## Tea\n\n## Cake"),
        (xlsx({"A1": "Tea", "B1": "Cake"}), "| Tea | Cake |"),
        (rb"{\rtf1\ansi\ansicpg1252 Caf\'e9\par}", "Café"),
    ],
    ids=["docx", "odt", "epub", "pptx", "xlsx", "rtf"],
)
async def test_an_office_file_is_markdown_whatever_its_name(reader, data, expected):
    assert expected in await text_of(reader, data, "photo.jpg")


async def test_a_stray_cell_brings_no_blank_rows(reader):
    text = await text_of(reader, xlsx({"A1": "Tea", "C5000": "Stray"}))
    assert "Stray" in text
    assert text.count("\n") < 5


async def test_a_page_keeps_its_words_and_the_links_that_lead_somewhere(reader):
    html = """<!-- saved --><!DOCTYPE html><style>p {}</style><script>track()</script>
        <nav>Menu</nav><h1><a href="#top">Tea</a></h1><img src="data:,x" alt="A pot">
        <p>See <a href="/a">a_b</a> &amp; <a href="https://example.com">this</a>."""
    assert await text_of(reader, html.encode("utf-16")) == (
        "# Tea\n\nA pot\n\nSee a_b & [this](https://example.com)."
    )


async def test_a_page_laid_out_in_a_table_keeps_its_headings(reader):
    html = b"<html><table><tr><td><h2>Prices</h2><table><tr><td>Tea<td>2</table></table>"
    assert (await text_of(reader, html)).startswith("## Prices\n\n| Tea | 2 |")


async def test_a_page_is_read_in_the_charset_that_it_declares(reader):
    html = '<html><meta charset="koi8-r"><h1>Да</h1>'.encode("koi8-r")
    assert await text_of(reader, html) == "# Да"


async def test_the_name_breaks_a_tie(reader):
    assert await text_of(reader, b"<h1>Tea</h1>", "part.HTM") == "# Tea"
    assert await text_of(reader, b"<h1>Tea</h1>", "part.vue") == "<h1>Tea</h1>"
    assert (await reader.read(b"Warning: junk\n" + pdf(["Tea"]), "bill.pdf")).is_pdf


async def test_a_pdf_comes_by_page_and_names_its_scans(reader):
    words = "Tea is served from three until five. " * 3
    stamped = samples.SCAN + samples.pdf_text("Page 4")
    illustrated = samples.SCAN + samples.pdf_text(words)
    drawn = b"".join(b"%d 9 5 5 re f " % (10 * x) for x in range(30))
    document = await reader.read(pdf(["Café\nMenu", samples.SCAN, "", stamped, illustrated, drawn]))
    assert list(document.pages) == ["Café\nMenu", "", "", "Page 4", words.strip(), ""]
    assert (document.is_pdf, document.is_paged, list(document.scanned)) == (True, True, [2, 4, 6])


async def test_a_word_broken_to_fit_a_line_is_whole_again(reader):
    text = await text_of(reader, pdf(["A long conver-\nsation on POL-\n2022"]))
    assert text == "A long conversation on POL-2022"


async def test_a_bookmark_makes_its_line_a_heading(reader):
    child = b"<</Title(Refunds)/Dest[5 0 R/Fit]>>"
    outline = b"/Outlines<</First<</Title(Terms)/Dest[5 0 R/Fit]/First%s>>>>" % child
    text = await text_of(reader, pdf(["TERMS\n1.1 Refunds\nRefunds take a week."], outline))
    assert text == "# TERMS\n## 1.1 Refunds\nRefunds take a week."


async def test_what_was_typed_into_a_form_is_read(reader):
    field = b"<</Subtype/Widget/FT/Tx/T(name)/V(Ada)/F 4/Rect[90 740 200 760]/DA(/Helv 9 Tf)>>"
    form = pdf(["Name:"], b"/AcroForm<</Fields[]>>", b"/Annots[%s]" % field)
    assert "Ada" in await text_of(reader, form)


async def test_a_page_is_drawn(reader):
    document = pdf(["", samples.SCAN])
    blank, scan = [opened(await reader.render(document, page)) for page in (1, 2)]
    assert scan.height == 1600
    assert is_near(blank, (9, 9), (255, 255, 255))
    assert is_near(scan, (9, 9), (32, 32, 32))


@pytest.mark.parametrize("page", [0, 2])
async def test_a_page_that_is_not_there_is_not_drawn(reader, page):
    with pytest.raises(CannotRead, match=f"no page {page}"):
        await reader.render(pdf(["Tea"]), page)


@pytest.mark.parametrize("format", ["jpeg", "png", "gif", "webp"])
async def test_a_picture_that_hosts_take_is_left_alone(reader, format):
    data = picture((1600, 30), format)
    assert await reader.read(data, "scan.pdf") == Picture(data, f"image/{format}")


async def test_a_phones_jpeg_with_a_second_frame_is_a_jpeg(reader):
    frame = Image.new("RGB", (40, 30))
    data = saved(frame, "MPO", save_all=True, append_images=[frame])
    assert await reader.read(data) == Picture(data, "image/jpeg")


RED = Image.new("RGB", (40, 30), "red")
NOT_TAKEN = {
    "heic": samples.heic(),
    "avif": saved(RED, "AVIF"),
    "bmp": saved(RED, "BMP"),
    "tiff": saved(RED, "TIFF"),
    "cmyk": saved(RED.convert("CMYK"), "JPEG"),
    "animation": saved(RED, "GIF", save_all=True, append_images=[Image.new("RGB", RED.size)]),
}


@pytest.mark.parametrize("kind", NOT_TAKEN)
async def test_any_other_picture_becomes_a_jpeg(reader, kind):
    image = opened(await reader.read(NOT_TAKEN[kind]))
    assert (image.size, image.mode) == (RED.size, "RGB")
    assert is_near(image, (9, 9), (255, 0, 0))


async def test_a_big_picture_is_scaled_to_the_same_bytes_each_time(reader):
    data = picture((4000, 1000), "JPEG")
    scaled = await reader.read(data)
    assert opened(scaled).size == (1600, 400)
    async with Reader() as another:
        assert await another.read(data) == scaled


async def test_a_heavy_picture_is_made_light_enough(reader):
    noise = Image.frombytes("RGB", (1600, 1600), random.Random(0).randbytes(3 * 1600 * 1600))
    assert len((await reader.read(saved(noise, "PNG", compress_level=0))).data) <= MAX_BYTES_EACH


async def test_a_photo_is_turned_upright(reader):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = opened(await reader.read(saved(RED, "JPEG", exif=exif)))
    assert (image.size, dict(image.getexif())) == ((30, 40), {})


@pytest.mark.parametrize(("ink", "backdrop"), [("black", 255), ("white", 0)])
async def test_what_is_transparent_contrasts_with_the_rest(reader, ink, backdrop):
    logo = Image.new("RGBA", (2000, 100))
    ImageDraw.Draw(logo).rectangle((500, 0, 600, 100), ink)
    assert is_near(opened(await reader.read(saved(logo, "PNG"))), (9, 9), [backdrop] * 3)


async def test_sixteen_bit_greys_are_not_clipped(reader):
    scan = Image.new("I;16", (40, 30), 32_000)
    scan.putpixel((39, 29), 65_535)
    assert is_near(opened(await reader.read(saved(scan, "TIFF"))), (9, 9), (125, 125, 125))


async def test_a_long_screenshot_is_set_in_columns(reader):
    screenshot = Image.new("RGB", (500, 4500), "white")
    screenshot.paste("red", (0, 4400, 500, 4500))
    image = opened(await reader.read(saved(screenshot, "PNG")))
    assert 1500 < image.width <= 1600
    assert is_near(image, (image.width - 9, 1450), (255, 0, 0))


def png_that_claims(side):
    data, header = picture(), b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def docx_that_claims(unpacked):
    data = docx(["Tea"])
    size_at = data.rindex(b"word/document.xml") - 22
    return data[:size_at] + unpacked.to_bytes(4, "little") + data[size_at + 4 :]


def epub_with(algorithm):
    notice = f'<encryption><EncryptionMethod Algorithm="{algorithm}"/></encryption>'
    return epub("Tea", "Is hot.", {"META-INF/encryption.xml": notice})


OLE = bytes.fromhex("d0cf11e0a1b11ae1").ljust(1024, b"\0")
LOCKED_MANIFEST = (
    '<m:manifest xmlns:m="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0">'
    '<m:file-entry m:full-path="content.xml"><m:encryption-data/></m:file-entry></m:manifest>'
)
UNREADABLE = {
    "noise": (NOISE, "unknown"),
    "zeros after a byte-order mark": (b"\xff\xfe" + bytes(100), "unknown"),
    "archive": (zipped({"notes.txt": "Tea"}), "unknown"),
    "video": (b"\0\0\0\x18ftypmp42" + NOISE, "unknown"),
    "another program's OLE file": (OLE, "unknown"),
    "half a docx": (docx(["Tea"])[:600], "broken"),
    "half a pdf": (pdf(["Tea"])[:100], "broken"),
    "half a png": (picture((400, 300))[:200], "broken"),
    "half a jpeg": (picture((400, 300), "JPEG")[:900], "broken"),
    "half a heic": (samples.heic()[:300], "broken"),
    "pdf with a password": (samples.locked_pdf(), "locked"),
    "docx with a password": (OLE + "EncryptedPackage".encode("utf-16-le"), "locked"),
    "odt with a password": (odt("", "", {"META-INF/manifest.xml": LOCKED_MANIFEST}), "locked"),
    "epub with DRM": (epub_with("http://www.w3.org/2001/04/xmlenc#aes128-cbc"), "locked"),
    "no bytes": (b"", "empty"),
    "blank lines": (b" \r\n", "empty"),
    "blank docx": (docx([]), "empty"),
    "zip bomb": (docx_that_claims(2 << 30), "too_large"),
    "pixel bomb": (png_that_claims(50_000), "too_large"),
    "sparse sheet": (xlsx({"A1": "Tea", "XFD1048576": "Cake"}), "too_large"),
}


@pytest.mark.parametrize("case", UNREADABLE)
async def test_an_unreadable_file_gives_its_cause(reader, case):
    data, cause = UNREADABLE[case]
    with pytest.raises(CannotRead) as raised:
        await reader.read(data)
    assert raised.value.cause == cause, raised.value


async def test_an_obfuscated_font_is_no_lock(reader):
    assert "Is hot." in await text_of(reader, epub_with("http://www.idpf.org/2008/embedding"))


async def test_a_text_may_be_as_long_as_the_limit_and_no_longer(reader):
    assert len(await text_of(reader, b"a" * MAX_CHARS)) == MAX_CHARS
    with pytest.raises(CannotRead) as raised:
        await reader.read(b"a" * (MAX_CHARS + 1))
    assert raised.value.cause == "too_large"
