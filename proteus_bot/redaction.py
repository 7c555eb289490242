"""Keeps credentials out of text that leaves the process: logs, and errors shown to a model."""

import os
import re

_SHORTEST_SECRET = 8  # masking "key" or "1" would only garble the text
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]{1,512}(?=@)")
_URL_SECRET = re.compile(
    r"([?&][\w-]{0,32}(?:key|token|secret|password|signature)=)[^&\s'\"]+", re.I
)

_secrets: set[str] = set()


def keep_secret(value: str) -> None:
    _secrets.add(value)


def redact(text: str) -> str:
    """Also replaces half a surrogate pair, which could be neither stored nor sent."""
    text = text.encode(errors="replace").decode()
    from_environment = (
        value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)
    )
    for secret in sorted({*_secrets, *from_environment}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _URL_SECRET.sub(r"\1***", _URL_LOGIN.sub("***", text))
