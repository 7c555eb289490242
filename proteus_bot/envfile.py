"""Reads a `.env` file."""

import io
import re
from pathlib import Path

from proteus_bot.decoding import decode_text
from proteus_bot.errors import ConfigError


def read_env_file(path: Path = Path(".env")) -> dict[str, str]:
    """A line that cannot be read is an error: skipping it could drop a cap, or `REDIS_URL`."""
    try:
        if not path.is_file():
            return {}
        text = decode_text(path.read_bytes())
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    from dotenv.parser import parse_stream  # a container has no such file

    values = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {line}: write NAME=value, and close any quote.")
        # In `NAME=  # a comment`, the parser takes the comment for the value.
        if binding.key and binding.value and not re.search(r"^[^=]*=\s+#", binding.original.string):
            values[binding.key] = binding.value
    return values
