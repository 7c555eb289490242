"""Which addresses Telegram takes for a link or a button."""

import re
from urllib.parse import urlsplit


def is_link(url: str) -> bool:
    if url.startswith(("tg:", "ton:", "tonsite:")):
        return True
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        has_port_zero = parts.port == 0
    except ValueError:
        return False
    has_host = re.fullmatch(r"[\w-]+(\.[\w-]*)+|[\da-f]*:[\da-f:]+", parts.hostname or "")
    return parts.scheme in ("http", "https") and bool(has_host) and not has_port_zero
