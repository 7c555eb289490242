"""Text for the terminal. What a model or a user wrote must not be able to drive it."""

import re
import time

import click

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Prose, which keeps its lines, its tabs and the joiners in its emoji."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def note(text: str) -> None:
    click.secho(inert(text), dim=True, err=True)


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(seconds))
