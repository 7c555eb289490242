"""What a PDF holds. The library is imported at first use, to keep start-up short."""

import asyncio
import threading
from contextlib import closing

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe
_BYTES_A_PAGE = 20_000


async def count_pages(data: bytes) -> int:
    """By its size if it cannot be opened, since a host may still read it and bill for it."""
    return await asyncio.to_thread(_count_pages, data)


def _count_pages(data: bytes) -> int:
    import pypdfium2

    with _ONE_AT_A_TIME:
        try:
            with closing(pypdfium2.PdfDocument(data)) as document:
                return len(document)
        except pypdfium2.PdfiumError:
            return len(data) // _BYTES_A_PAGE + 1
