"""Small files of each kind, built in memory."""

import zipfile
from base64 import b64decode
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from xml.sax.saxutils import escape

from PIL import Image

_OOXML = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_OOXML}/officeDocument/2006/relationships"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"

SCAN = b"q 612 0 0 792 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \x20\xe0\xe0\x20 EI Q\n"
"""The content of a PDF page that is all picture."""


def zipped(parts: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _relations(*targets: tuple[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="r{number}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{links}</Relationships>'


def _package(kind: str, parts: Mapping[str, str]) -> bytes:
    main = next(iter(parts))
    types = (
        f'<Types xmlns="{_OOXML}/package/2006/content-types"><Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>'
    )
    root = _relations(("officeDocument", main))
    return zipped({"[Content_Types].xml": types, "_rels/.rels": root, **parts})


def docx(paragraphs: Iterable[str]) -> bytes:
    """A paragraph that starts with "# ", "## " or "### " is a heading."""
    namespace = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main"'
    body = ""
    for paragraph in paragraphs:
        marks, _, title = paragraph.partition(" ")
        style = ""
        if marks in ("#", "##", "###"):
            style, paragraph = f'<w:pPr><w:pStyle w:val="Heading{len(marks)}"/></w:pPr>', title
        body += f"<w:p>{style}<w:r><w:t>{escape(paragraph)}</w:t></w:r></w:p>"
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="Heading{n}"><w:name w:val="heading {n}"/>'
        "</w:style>"
        for n in (1, 2, 3)
    )
    parts = {
        "word/document.xml": f"<w:document {namespace}><w:body>{body}</w:body></w:document>",
        "word/styles.xml": f"<w:styles {namespace}>{styles}</w:styles>",
        "word/_rels/document.xml.rels": _relations(("styles", "styles.xml")),
    }
    return _package("wordprocessingml.document", parts)


def xlsx(cells: Mapping[str, str]) -> bytes:
    """One sheet, from cells such as `{"A1": "Tea"}`."""
    namespace = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_RELATIONS}"'
    rows: dict[str, str] = {}
    for place, text in cells.items():
        row = "".join(filter(str.isdigit, place))
        cell = f'<c r="{place}" t="inlineStr"><is><t>{escape(text)}</t></is></c>'
        rows[row] = rows.get(row, "") + cell
    data = "".join(f'<row r="{number}">{row}</row>' for number, row in rows.items())
    sheets = '<sheets><sheet name="Prices" sheetId="1" r:id="r1"/></sheets>'
    parts = {
        "xl/workbook.xml": f"<workbook {namespace}>{sheets}</workbook>",
        "xl/_rels/workbook.xml.rels": _relations(("worksheet", "sheet.xml")),
        "xl/sheet.xml": f"<worksheet {namespace}><sheetData>{data}</sheetData></worksheet>",
    }
    return _package("spreadsheetml.sheet", parts)


def pptx(titles: Sequence[str]) -> bytes:
    namespace = (
        f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main" '
        f'xmlns:r="{_RELATIONS}"'
    )
    slides = {
        f"ppt/slide{number}.xml": f"<p:sld {namespace}><p:cSld><p:spTree><p:sp><p:nvSpPr><p:nvPr>"
        f'<p:ph type="title"/></p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>{escape(title)}</a:t>'
        "</a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
        for number, title in enumerate(titles, 1)
    }
    ids = "".join(f'<p:sldId id="{256 + n}" r:id="r{n + 1}"/>' for n in range(len(titles)))
    parts = {
        "ppt/presentation.xml": f"<p:presentation {namespace}><p:sldIdLst>{ids}</p:sldIdLst>"
        "</p:presentation>",
        "ppt/_rels/presentation.xml.rels": _relations(*[("slide", f"/{at}") for at in slides]),
    }
    return _package("presentationml.presentation", parts | slides)


def odt(title: str, text: str, extra: Mapping[str, str | bytes] | None = None) -> bytes:
    content = (
        f'<o:document-content xmlns:o="{_ODF}:office:1.0" xmlns:t="{_ODF}:text:1.0"><o:body>'
        f'<o:text><t:h t:outline-level="1">{escape(title)}</t:h><t:p>{escape(text)}</t:p></o:text>'
        "</o:body></o:document-content>"
    )
    mime_type = "application/vnd.oasis.opendocument.text"
    return zipped({"mimetype": mime_type, "content.xml": content, **(extra or {})})


def epub(title: str, text: str, extra: Mapping[str, str | bytes] | None = None) -> bytes:
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:'
        'container"><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest><item id="one" '
        'href="one.xhtml" media-type="application/xhtml+xml"/></manifest>'
        '<spine><itemref idref="one"/></spine></package>',
        "one.xhtml": '<html xmlns="http://www.w3.org/1999/xhtml"><body>'
        f"<h1>{escape(title)}</h1><p>{escape(text)}</p></body></html>",
    }
    return zipped({**parts, **(extra or {})})


def pdf_text(text: str) -> bytes:
    """The content of a PDF page with those lines, which are in Windows-1252."""
    lines = text.encode("cp1252").split(b"\n")
    shown = b" ".join(b"<%s> '" % line.hex().encode() for line in lines)
    return b"BT /F 10 Tf 12 TL 40 760 Td %s ET\n" % shown


def pdf(
    pages: Iterable[str | bytes], catalog: bytes = b"", page_keys: bytes = b"", trailer: bytes = b""
) -> bytes:
    """Each page is its text, or the bytes of its content, such as `SCAN`. The first is object 5."""
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    objects, kids = [b"<</Type/Catalog/Pages 2 0 R%s>>" % catalog, b"", font], []
    for page in pages:
        content = pdf_text(page) if isinstance(page, str) else page
        objects.append(b"<</Length %d>>\nstream\n%s\nendstream" % (len(content), content))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            b"/Contents %d 0 R%s>>" % (len(objects), page_keys)
        )
        kids.append(b"%d 0 R" % len(objects))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(kids), b" ".join(kids))
    file, size = bytearray(b"%PDF-1.4\n"), len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n" % size
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(file) + table + end % (size, trailer, len(file))


def scanned_pdf(pages: int = 1) -> bytes:
    return pdf([SCAN] * pages)


def locked_pdf() -> bytes:
    key = b"<%s>" % (b"ab" * 32)
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O%s/U%s>>/ID[<01><01>]" % (key, key)
    return pdf(["Secret"], trailer=lock)


def saved(image: Image.Image, format: str, **options: object) -> bytes:
    image.save(file := BytesIO(), format, **options)
    return file.getvalue()


def picture(size: tuple[int, int] = (40, 30), format: str = "PNG", color: str = "red") -> bytes:
    return saved(Image.new("RGB", size, color), format)


def heic() -> bytes:
    """Red, 40 by 30. It is spelled out, as the library that reads HEIC cannot write it."""
    return b64decode(
        "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAXxtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAA"
        "AAAAAAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABoAABAAAAAAAAACkAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAA"
        "AAABAABodmMxAAAAAA5waXRtAAAAAAABAAAA/GlwcnAAAADcaXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34"
        "+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQApQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm"
        "4CGgwIAAAAyAAAADAIRiAAEABkQBwXPBiQAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAA"
        "AChjbGFwAAAAKAAAAAEAAAAeAAAAAf///+gAAAAC////3gAAAAIAAAAQcGl4aQAAAAADCAgIAAAAGGlwbWEAAAAA"
        "AAAAAQABBYECAwWEAAAAMW1kYXQAAAAlKAGvC0hXkHD1/TpX/89LvxNkHD5RIXlAqNVqVoCckjl6kCuAsA=="
    )
