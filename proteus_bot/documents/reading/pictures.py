"""Pictures in a format and a size that hosts take. The same bytes always give the same bytes."""

import math
from dataclasses import replace
from io import BytesIO

import pi_heif
from PIL import AvifImagePlugin, ExifTags, Image, ImageOps, ImageStat

from proteus_bot.documents.reading.content import CannotRead, Picture
from proteus_bot.documents.reading.limits import LONG_SIDE, MAX_PICTURE_BYTES, MAX_PIXELS

_READ = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "HEIF", "BMP", "TIFF")
_TAKEN = {
    "JPEG": "image/jpeg",
    "MPO": "image/jpeg",  # a phone's JPEG, with a preview or a depth map after it
    "PNG": "image/png",
    "GIF": "image/gif",
    "WEBP": "image/webp",
}
_TALL = 3  # times its width: more than any phone's screen
_LIGHT = 200

pi_heif.register_heif_opener()
AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # a stack for each core would use up the memory limit
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS stands in for it


def read_picture(data: bytes) -> Picture:
    with Image.open(BytesIO(data), formats=_READ) as image:
        if image.width * image.height > MAX_PIXELS:
            raise CannotRead("too_large", f"It has over {MAX_PIXELS:,} pixels.")
        if len(data) <= MAX_PICTURE_BYTES and (mime_type := _type_if_taken(image)):
            image.load()  # a broken one would make the host refuse the whole request
            return Picture(data, mime_type)
        has_more = _has_frames(image)
        side = min(*image.size, LONG_SIDE)
        image.draft(None, (side, side))  # a JPEG then decodes at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        return replace(as_jpeg(image), has_more=has_more)


def as_jpeg(image: Image.Image) -> Picture:
    image = _opaque(_in_eight_bits(image))
    if image.height > max(_TALL * image.width, LONG_SIDE):
        image = _in_columns(image)
    image.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
    image.save(file := BytesIO(), "JPEG", quality=85, comment=b"")
    return Picture(file.getvalue(), "image/jpeg", is_converted=True)


def _type_if_taken(image: Image.Image) -> str | None:
    """Hosts ignore a camera's note of which way is up, and some refuse CMYK or an animation."""
    if max(image.size) > LONG_SIDE or image.mode == "CMYK":
        return None
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) in (0, 1)
    return _TAKEN.get(image.format or "") if is_upright and not _has_frames(image) else None


def _has_frames(image: Image.Image) -> bool:
    return image.format != "MPO" and bool(getattr(image, "is_animated", False))


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper greys to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    image = image.convert("F")
    scale = 255 / (max(map(abs, image.getextrema())) or 1)  # type: ignore[arg-type]
    return image.point(lambda value: value * scale).convert("L")


def _opaque(image: Image.Image) -> Image.Image:
    """On white, or on black if what it shows is light."""
    if not image.has_transparency_data:
        return image if image.mode in ("L", "RGB") else image.convert("RGB")
    if image.mode != "RGBA":
        image = image.convert("RGBA")
    alpha = image.getchannel("A")
    is_light = ImageStat.Stat(image.convert("L"), alpha).mean[0] > _LIGHT
    backdrop = Image.new("RGB", image.size, "black" if is_light else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop


def _in_columns(image: Image.Image) -> Image.Image:
    """A long screenshot, set like a newspaper. Hosts would shrink the strip past reading."""
    width, height = image.size
    count = round(math.sqrt(height / width))
    step = math.ceil(height / count)
    gap, overlap = width // 40 + 1, width // 16  # a line that one cut splits is whole in a column
    sheet = Image.new(image.mode, (count * (width + gap) - gap, step + overlap), "gray")
    for column, top in enumerate(range(0, height, step)):
        strip = image.crop((0, top, width, min(top + step + overlap, height)))
        sheet.paste(strip, (column * (width + gap), 0))
    return sheet
