"""The child process: it converts one file after another until its parent goes away.

A converter's library is imported when the first file needs it.
"""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from proteus_bot.documents.reading import wire
from proteus_bot.documents.reading.content import CannotRead, Document, Picture
from proteus_bot.documents.reading.limits import MAX_CHARS, MAX_MEMORY, MAX_SECONDS

_Requests = SimpleQueue[tuple[wire.Job, bytes]]


def serve() -> None:
    _limit_resources()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to all, while turns finish
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    requests = _Requests()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    while True:
        wire.send_reply(replies, _answer(*requests.get()))
        _give_back_memory()


def _limit_resources() -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)  # the chats come first
        for limit, most in [(resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, MAX_MEMORY)]:
            with suppress(OSError, ValueError):  # it is lower already, or this is macOS
                resource.setrlimit(limit, (most, most))
    with suppress(OSError):  # when a Linux container runs out of memory, this goes and not the bot
        Path("/proc/self/oom_score_adj").write_text("1000")


def _give_back_memory() -> None:
    """glibc would keep the hundreds of megabytes that one big spreadsheet took."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _listen(requests: _Requests) -> None:
    """In a thread of its own, to notice the parent's end in the middle of a conversion too."""
    try:
        while True:
            requests.put(wire.receive_request(sys.stdin.buffer))
    finally:
        os._exit(0)


def _answer(job: wire.Job, data: bytes) -> wire.Reply:
    # The parent keeps the time. This ends an orphan whose parser hangs while it holds the GIL.
    faulthandler.dump_traceback_later(2 * MAX_SECONDS, exit=True)
    try:
        return _checked(_convert(job, data))
    except CannotRead as error:
        return CannotRead(error.cause, str(error))  # without the frames, which hold the file
    except MemoryError:
        return CannotRead("too_large", "It takes too much memory.")
    except Exception as error:
        return CannotRead("broken", f"{type(error).__name__}: {error}"[:300])
    finally:
        faulthandler.cancel_dump_traceback_later()


def _convert(job: wire.Job, data: bytes) -> Document | Picture:
    match job.task:
        case "text":
            from proteus_bot.documents.reading.text import read_text

            return read_text(data, job.name)
        case "office":
            from proteus_bot.documents.reading.office import read_office

            return read_office(data, job.name)
        case "picture":
            from proteus_bot.documents.reading.pictures import read_picture

            return read_picture(data)
        case "pdf":
            from proteus_bot.documents.reading.pdf import read_pdf

            return read_pdf(data)
        case "page":
            from proteus_bot.documents.reading.pdf import render_page

            return render_page(data, job.page)


def _checked(content: Document | Picture) -> Document | Picture:
    if isinstance(content, Document):
        if sum(map(len, content.pages)) > MAX_CHARS:
            raise CannotRead("too_large", f"It has over {MAX_CHARS:,} characters.")
        # A PDF may show what is not its text, and a host may see that.
        if not content.is_pdf and all(page.isspace() or not page for page in content.pages):
            raise CannotRead("empty", "It has no text.")
    return content
