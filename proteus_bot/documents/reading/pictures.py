"""Pictures in a format and a size that hosts take. The same bytes always give the same bytes."""

import math
from io import BytesIO

import pi_heif
from PIL import Image, ImageOps

from proteus_bot.documents.reading.content import CannotRead, Picture
from proteus_bot.documents.reading.limits import MAX_PICTURE_BYTES, MAX_PIXELS

LONG_SIDE = 1600
_TAKEN = ("JPEG", "PNG", "GIF", "WEBP")
_READ = (*_TAKEN, "AVIF", "HEIF", "BMP", "TIFF")

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None


def read_picture(data: bytes) -> Picture:
    with Image.open(BytesIO(data), formats=_READ) as image:
        if math.prod(image.size) > MAX_PIXELS:
            raise CannotRead("too_large", f"It has over {MAX_PIXELS:,} pixels.")
        if (
            image.format in _TAKEN
            and max(image.size) <= LONG_SIDE
            and len(data) <= MAX_PICTURE_BYTES
        ):
            image.load()
            return Picture(data, Image.MIME[image.format])
        image.thumbnail((LONG_SIDE, LONG_SIDE))
        return encode(ImageOps.exif_transpose(image).convert("RGB"))


def encode(image: Image.Image) -> Picture:
    image.save(file := BytesIO(), "JPEG", quality=85)
    return Picture(file.getvalue(), "image/jpeg", is_converted=True)
