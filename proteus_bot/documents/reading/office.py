"""Word, Excel, PowerPoint, OpenDocument, RTF and EPUB, as Markdown."""

import anydoc

from proteus_bot.documents.reading.content import CannotRead, Document


def read_office(data: bytes, name: str) -> Document:
    try:
        return Document((anydoc.to_markdown_bytes(data, ocr="reject"),))
    except anydoc.EncryptedError as error:
        raise CannotRead("locked", str(error)) from None
    except anydoc.ResourceLimitError as error:
        raise CannotRead("too_large", str(error)) from None
    except anydoc.UnsupportedError as error:
        raise CannotRead("unknown", str(error)) from None
