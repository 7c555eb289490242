"""Bytes to text or to a picture."""

from typing import TYPE_CHECKING

from proteus_bot.documents.reading.content import CannotRead, Document, Picture
from proteus_bot.documents.reading.limits import MAX_CHARS
from proteus_bot.exports import on_first_use

if TYPE_CHECKING:
    from proteus_bot.documents.reading.reader import Reader
else:  # a worker imports this package too, and has no use for the reader's imports
    __getattr__ = on_first_use(__name__, Reader="reader")

__all__ = ["MAX_CHARS", "CannotRead", "Document", "Picture", "Reader"]
