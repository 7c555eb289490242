"""What a reader and its worker say to each other: frames, each a length and that many bytes.

A request is a frame of JSON and a frame with the file. A reply is a frame of JSON, and then one
for a picture or for each page. Nothing is pickled, as a hostile file may have taken the worker.
"""

import json
from dataclasses import asdict, dataclass
from typing import IO, Literal, get_args

from proteus_bot.documents.reading.content import CannotRead, Cause, Document, Picture
from proteus_bot.documents.reading.limits import MAX_CHARS, MAX_PICTURE_BYTES

_LENGTH_BYTES = 4
_MAX_HEAD_BYTES = 1 << 20
_MAX_BYTES_A_CHAR = 4

Reply = Document | Picture | CannotRead


@dataclass(frozen=True, slots=True)
class Job:
    """What to do with a file: read it as that kind, or draw a page of it."""

    task: Literal["office", "pdf", "picture", "text", "page"]
    name: str = ""
    page: int = 0


def send_request(pipe: IO[bytes], job: Job, data: bytes) -> None:
    _send_head(pipe, **asdict(job))
    _send(pipe, data)
    pipe.flush()


def receive_request(pipe: IO[bytes]) -> tuple[Job, bytes]:
    return Job(**json.loads(_receive(pipe))), _receive(pipe)


def send_reply(pipe: IO[bytes], reply: Reply) -> None:
    match reply:
        case CannotRead():
            _send_head(pipe, cause=reply.cause, message=str(reply))
        case Picture(is_converted=False):
            _send_head(pipe, unchanged=reply.mime_type)
        case Picture():
            _send_head(pipe, converted=reply.mime_type, has_more=reply.has_more)
            _send(pipe, reply.data)
        case Document(pages, is_paged, is_pdf, scanned, omits_pictures):
            flags = [is_paged, is_pdf, omits_pictures]
            _send_head(pipe, pages=len(pages), flags=flags, scanned=scanned)
            for page in pages:
                _send(pipe, page.encode(errors="replace"))
    pipe.flush()


def receive_reply(pipe: IO[bytes], sent: bytes) -> Reply:
    """Raises `EOFError` if the worker has ended, and `ValueError` if it makes no sense."""
    match head := json.loads(_receive(pipe, _MAX_HEAD_BYTES)):
        case {"cause": cause, "message": str(message)} if cause in get_args(Cause):
            return CannotRead(cause, message)
        case {"unchanged": str(mime_type)}:
            return Picture(sent, mime_type)
        case {"converted": str(mime_type), "has_more": bool(has_more)}:
            data = _receive(pipe, MAX_PICTURE_BYTES)
            return Picture(data, mime_type, is_converted=True, has_more=has_more)
        case {"pages": int(count), "flags": [bool(), bool(), bool()], "scanned": [*scanned]}:
            pages, (is_paged, is_pdf, omits_pictures) = _receive_pages(pipe, count), head["flags"]
            return Document(pages, is_paged, is_pdf, tuple(map(int, scanned)), omits_pictures)
    raise ValueError("The reply is of no known form.")


def _receive_pages(pipe: IO[bytes], count: int) -> tuple[str, ...]:
    pages, room = [], MAX_CHARS
    for _ in range(count):
        pages.append(_receive(pipe, room * _MAX_BYTES_A_CHAR).decode())
        room -= len(pages[-1])
    return tuple(pages)


def _send_head(pipe: IO[bytes], **fields: object) -> None:
    _send(pipe, json.dumps(fields).encode())


def _send(pipe: IO[bytes], frame: bytes) -> None:
    pipe.write(len(frame).to_bytes(_LENGTH_BYTES))
    pipe.write(frame)


def _receive(pipe: IO[bytes], most: int | None = None) -> bytes:
    length = int.from_bytes(_read_exactly(pipe, _LENGTH_BYTES))
    if most is not None and length > most:
        raise ValueError(f"A frame of {length:,} bytes is too long.")
    return _read_exactly(pipe, length)


def _read_exactly(pipe: IO[bytes], length: int) -> bytes:
    if len(data := pipe.read(length)) < length:
        raise EOFError
    return data
