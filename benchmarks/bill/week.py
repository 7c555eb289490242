"""Who writes what, and when. Both bots' processes import this, so it needs neither bot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

CHARS_A_TOKEN = 4
CONTEXT_TOKENS = 32_000
_HOUR, _WEEK = 3600, 7 * 86_400
_WORDS = (
    "the",
    "kettle",
    "arrived",
    "with",
    "a",
    "dented",
    "lid",
    "and",
    "we",
    "can",
    "swap",
    "it",
)


def filler(label: str, tokens: float) -> str:
    """Text of about that many tokens, which differs for each label and ends with it."""
    words = Random(label).choices(_WORDS, k=int(tokens * CHARS_A_TOKEN / 4.7))
    return " ".join([*words, f"({label})"])


INSTRUCTIONS = filler("instructions", 800)
TOOLS = 12


async def open_case(number: int, tokens: int) -> str:
    """Fetch a customer's case."""
    return filler(f"case {number}", tokens)


@dataclass(frozen=True)
class Exchange:
    number: int
    at: float
    chat: int
    is_after_pause: bool
    has_photo: bool
    result_tokens: int
    """0 if the model calls no tool."""

    @property
    def question(self) -> str:
        return filler(f"question {self.number}", 25)

    @property
    def answer(self) -> str:
        return filler(f"answer {self.number}", 110)


@dataclass(frozen=True)
class Mix:
    """A chat is a row of sittings, and a sitting is a row of turns."""

    chats: int
    turns: tuple[int, int]
    """The fewest and the most in a sitting."""
    tool_share: float
    hours_apart: float = math.inf
    """The mean pause between two sittings."""
    photo_share: float = 0.07


def week_of(mix: Mix, seed: int) -> list[Exchange]:
    random = Random(seed)
    moments = [(*moment, chat) for chat in range(mix.chats) for moment in _moments(mix, random)]
    return [
        Exchange(
            number,
            at,
            chat,
            is_after_pause,
            has_photo=random.random() < mix.photo_share,
            result_tokens=round(_skewed(random, 1000, 3500)) * (random.random() < mix.tool_share),
        )
        for number, (at, is_after_pause, chat) in enumerate(sorted(moments))
    ]


def _moments(mix: Mix, random: Random) -> Iterator[tuple[float, bool]]:
    """When one chat writes, and whether that begins a sitting."""
    at = random.uniform(0, min(mix.hours_apart * _HOUR, _WEEK))
    while at < _WEEK:
        for turn in range(random.randint(*mix.turns)):
            yield at, turn == 0
            at += _skewed(random, 100, 1200)
        at += _HOUR * (1 + (mix.hours_apart - 1) * random.expovariate(1))


def _skewed(random: Random, median: float, most: float) -> float:
    return min(median * random.lognormvariate(0, 0.9), most)


MIXES = {
    "bill-ordinary": Mix(chats=10, turns=(1, 7), tool_share=0.4, hours_apart=10),
    "bill-long-sittings": Mix(chats=6, turns=(10, 30), tool_share=0.1, hours_apart=30),
    "bill-no-return": Mix(chats=100, turns=(1, 7), tool_share=0.4),
}
