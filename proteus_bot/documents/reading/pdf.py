"""A PDF's text by page, and a page as a picture."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, raw

from proteus_bot.documents.reading.content import CannotRead, Document, Picture
from proteus_bot.documents.reading.limits import LONG_SIDE

_FEW_CHARS = 80  # a scanner's stamp and a page number
_MANY_SHAPES = 20  # a drawing, or letters turned into outlines, and not just a frame
_DEEPEST_HEADING = 6

_LINE_END_HYPHEN = "\ufffe"
_BROKEN_WORD = re.compile(rf"{_LINE_END_HYPHEN}(.?)")
_SECTION_NUMBER = re.compile(r"^[\d.]+ ")


def read_pdf(data: bytes) -> Document:
    pages, scanned = [], []
    with _opened(data) as document:
        bookmarks = _bookmarks_by_page(document)
        for index in range(len(document)):
            with closing(_with_form_filled(document, index)) as page:
                text = _text_of(page)
                if len(text) < _FEW_CHARS and _shows_something(page):
                    scanned.append(index + 1)
            pages.append(_with_headings(text, bookmarks[index]) if index in bookmarks else text)
    return Document(pages, is_paged=True, is_pdf=True, scanned=scanned)


def render_page(data: bytes, number: int) -> Picture:
    from proteus_bot.documents.reading.pictures import as_jpeg

    with _opened(data) as document:
        if not 1 <= number <= len(document):
            raise CannotRead("empty", f"It has no page {number}.")
        page = document[number - 1]
        short, long = sorted(page.get_size())
        # A long receipt gets more, since it is then set in columns.
        scale = (LONG_SIDE - 0.5) / min(long, (2 * short * long) ** 0.5)
        return as_jpeg(page.render(scale=scale).to_pil())


@contextmanager
def _opened(data: bytes) -> Iterator[PdfDocument]:
    try:
        document = PdfDocument(data)
    except PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise CannotRead("locked", "It needs a password.") from None
        raise
    with closing(document):
        document.init_forms()
        yield document


def _with_form_filled(document: PdfDocument, index: int) -> PdfPage:
    """What was typed into a form is no part of its page until the page is flattened."""
    if document.formenv:
        with closing(document[index]) as page:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return document[index]


def _text_of(page: PdfPage) -> str:
    text: str = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\0", "")
    # "conver-sation" was only hyphenated to fit the line, but "POL-2022" is spelled so.
    return _BROKEN_WORD.sub(lambda at: at[1] if at[1].islower() else f"-{at[1]}", text).strip()


def _shows_something(page: PdfPage) -> bool:
    kinds = [item.type for item in page.get_objects()]
    return raw.FPDF_PAGEOBJ_IMAGE in kinds or kinds.count(raw.FPDF_PAGEOBJ_PATH) >= _MANY_SHAPES


def _bookmarks_by_page(document: PdfDocument) -> Mapping[int, dict[str, int]]:
    """The level of each title, from 1."""
    bookmarks: dict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc(max_depth=_DEEPEST_HEADING):
        with suppress(UnicodeError):
            if (place := bookmark.get_dest()) and (title := _bare(bookmark.get_title())):
                bookmarks[place.get_index()][title] = bookmark.level + 1
    return bookmarks


def _with_headings(text: str, levels: dict[str, int]) -> str:
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if level := levels.pop(_bare(line), None):
            lines[index] = f"{'#' * level} {line}"
    return "\n".join(lines)


def _bare(title: str) -> str:
    return _SECTION_NUMBER.sub("", " ".join(title.casefold().split()))
