"""The shop's own words, in its three languages."""

import tomllib
from pathlib import Path

from proteus_bot import Context

LANGUAGES = ("en", "de", "ru")
WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))


def language_of(ctx: Context) -> str:
    language = (ctx.user.language or "").partition("-")[0]
    return language if language in LANGUAGES else "en"


def say(ctx: Context, name: str) -> str:
    return WORDS[name][language_of(ctx)]
