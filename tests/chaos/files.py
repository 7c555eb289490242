"""The files that people send. Each holds its message's mark, so the host can tell what it got."""

import io
import re

KINDS = ("PDF", "picture", "text")
_CONTENTS = re.compile(rb"contents-of_(m\d+)")  # `MARK` does not match in there
_PAGE = re.compile(rb"/Type\s*/Page\b")


def send_file(chat, kind, caption, mark, pages=1):
    contents = f"contents-of_{mark}".encode()
    match kind:
        case "PDF":
            return chat.send_document(_pdf(pages) + b"% " + contents, "order.pdf", caption)
        case "picture":
            return chat.send_photo(b"\xff\xd8\xff" + bytes(20_000) + contents, caption)
        case "text":
            return chat.send_document(contents, "order.txt", caption)


def marks_in_files(message):
    parts = (message.text.encode(), *(media.data for media in message.media))
    return [mark.decode() for part in parts for mark in _CONTENTS.findall(part)]


def pages_of(pdf):
    return len(_PAGE.findall(pdf))


def _pdf(pages):
    import pypdfium2  # not at the top, since the bot's processes import this module too

    document, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pages):
        document.new_page(595, 842)
    document.save(saved)
    document.close()
    return saved.getvalue()
