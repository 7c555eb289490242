"""The files that people send. Each holds its message's mark, so the host can tell what it got."""

import re

KINDS = ("PDF", "picture", "text", "Word", "long text")
_CONTENTS = re.compile(rb"contents-of_(m\d+)")  # `MARK` does not match in there
_PAGE = re.compile(rb"/Type\s*/Page\b")
_LINE = "The parcel was weighed, labelled and handed to the carrier on the same day.\n"
_LINES_A_PAGE = 50
_LONG_PAGES = 40  # more than a prompt takes, so it goes on the shelf


def send_file(chat, kind, caption, mark, pages=1):
    from tests.documents import samples  # not at the top: the bot's processes import this module

    contents, page = f"contents-of_{mark}\n", _LINE * _LINES_A_PAGE
    match kind:
        case "PDF":
            # Not in hex, so the mark shows whether the host gets the file or its text.
            title = b"BT /F 10 Tf 40 770 Td (%s) Tj ET\n" % contents.strip().encode()
            pdf = samples.pdf([title + samples.pdf_text(page), *[page] * (pages - 1)])
            return chat.send_document(pdf, "order.pdf", caption)
        case "picture":
            return chat.send_photo(samples.picture(format="JPEG") + contents.encode(), caption)
        case "text":
            return chat.send_document(contents.encode(), "order.txt", caption)
        case "Word":
            return chat.send_document(samples.docx([contents, _LINE]), "order.docx", caption)
        case "long text":
            return chat.send_document((contents + page * _LONG_PAGES).encode(), "log.txt", caption)


def marks_in_files(message):
    parts = (message.text.encode(), *(media.data for media in message.media))
    return [mark for part in parts for mark in marks_in_file(part)]


def marks_in_file(data):
    return [mark.decode() for mark in _CONTENTS.findall(data)]


def pages_of(pdf):
    return len(_PAGE.findall(pdf))
