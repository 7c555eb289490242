"""What the bot knows outside any transcript: a chat's memories, and the world model's facts."""

from dataclasses import dataclass
from typing import Any

from proteus_bot.sessions.codec import Codec

FACTS = "fact/"


@dataclass(frozen=True, slots=True)
class Fact:
    """One named value of one object, with where it came from and when it became true."""

    object: str
    name: str
    value: Any
    source: str
    at: float

    @property
    def key(self) -> str:
        return prefix_of(self.object) + self.name


FACT: Codec[Fact] = Codec(Fact)


def prefix_of(object_id: str) -> str:
    """The length keeps an id that holds a slash from reading as another object's fact."""
    return f"{FACTS}{len(object_id)}/{object_id}/"
