"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB, as Markdown.

The library bounds what an archive unpacks to, how deep it nests and how far a sheet reaches.
"""

import re
from io import BytesIO
from zipfile import Path, ZipFile, is_zipfile

import anydoc

from proteus_bot.documents.reading.content import CannotRead, Document
from proteus_bot.documents.reading.workbooks import workbook_to_markdown

_FIRST_PART = re.compile(rb"(?s)PK.{28}(\[Content_Types]|_rels/|docProps/|word/|xl/|ppt/|mimetype)")
_LOCKED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_CIPHER = re.compile(rb"xmlenc(11)?#aes|apple\.com/dataenc")  # fonts are only obfuscated
_PICTURE_PART = re.compile(
    r"(?i)(?!docProps/|Thumbnails/).*\.(png|jpe?g|gif|bmp|tiff?|webp|svg|[ew]m[fz])"
)
# In RTF, or the PNG or JPEG that Office before 2007 keeps as it is.
_INLINE_PICTURE = re.compile(
    rb"\{\\pict\b|\x89PNG\r\n\x1a\n|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)", re.S
)
_BLANK_ROW = re.compile(r"(?m)^\|(?:  \|)++\n(?!\| ---)")


def read_office(data: bytes, name: str) -> Document:
    format = anydoc.format_from_bytes(data)
    if format is None and _LOCKED_PACKAGE in data:  # the lock hides which Office format it is
        raise CannotRead("locked", "It needs a password.")
    if format == "epub" and _has_drm(data):
        raise CannotRead("locked", "It is protected by DRM.")
    try:
        if format == "xlsx":
            markdown = workbook_to_markdown(data)
        else:
            markdown = anydoc.to_markdown_bytes(data, format, ocr="reject")
    except anydoc.EncryptedError:
        raise CannotRead("locked", "It needs a password.") from None
    except anydoc.ResourceLimitError as error:
        raise CannotRead("too_large", str(error)) from None
    except anydoc.UnsupportedError:
        if _was_a_document(data, name):
            raise CannotRead("broken", "It is damaged or cut short.") from None
        raise CannotRead("unknown", "It is an archive, or of a type that is not read.") from None
    text = _BLANK_ROW.sub("", markdown)  # one stray cell can make thousands
    return Document((text,), omits_pictures=_has_pictures(data))


def _has_pictures(data: bytes) -> bool:
    """The library can list them only by reading the whole file again, and knows none in a sheet."""
    if not data.startswith(b"PK"):
        return bool(_INLINE_PICTURE.search(data))
    with ZipFile(BytesIO(data)) as archive:
        return any(map(_PICTURE_PART.fullmatch, archive.namelist()))


def _has_drm(epub: bytes) -> bool:
    with ZipFile(BytesIO(epub)) as archive:
        notice = Path(archive, "META-INF/encryption.xml")
        return notice.exists() and bool(_CIPHER.search(notice.read_bytes()))


def _was_a_document(data: bytes, name: str) -> bool:
    if is_zipfile(BytesIO(data)):
        return False
    return bool(_FIRST_PART.match(data) or anydoc.format_from_path(name))
