"""A PDF's text by page, and a page as a picture."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2
from pypdfium2 import raw

from proteus_bot.documents.reading.content import CannotRead, Document, Picture

_FEW_CHARS = 50


def read_pdf(data: bytes) -> Document:
    pages, scanned = [], []
    with _opened(data) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                pages.append(page.get_textpage().get_text_range().replace("\r\n", "\n"))
                if len(pages[-1]) < _FEW_CHARS and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
    return Document(pages, is_paged=True, is_pdf=True, scanned=scanned)


def render_page(data: bytes, number: int) -> Picture:
    from proteus_bot.documents.reading.pictures import encode

    with _opened(data) as document:
        page = document[number - 1]
        return encode(page.render(scale=1599 / max(page.get_size())).to_pil())


@contextmanager
def _opened(data: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise CannotRead("locked", "It needs a password.") from None
        raise
    with closing(document):
        yield document
