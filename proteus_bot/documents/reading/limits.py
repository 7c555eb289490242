"""The most that reading one file may take, and give."""

MAX_SECONDS = 30
MAX_MEMORY = 1 << 30
MAX_UNPACKED_BYTES = 256 << 20  # of a workbook. The library has its own limits for the rest.
MAX_PIXELS = 110_000_000  # a phone's 108-megapixel photo

MAX_CHARS = 25_000_000
MAX_PICTURE_BYTES = 3_750_000  # 5 MB in base64, which is the most that Anthropic takes
LONG_SIDE = 1600  # hosts scale a picture down to about this anyway
