"""The sentences that the stand-in knows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proteus_bot.agent import Tool
from proteus_bot.llm import ToolCall
from proteus_bot.testing.model import calls
from proteus_bot.testing.playground.scripted.example_calls import objection_to

_FORMATTING = """\
**Markdown** from a model becomes *styles*, `code` and [links](https://core.telegram.org/bots).

```python
@bot.tool(confirm=True)
async def refund(order_id: int) -> str:
    return await payments.refund(order_id)
```

> Tags such as <b> stay plain text."""
_STORY = "This one is long, so that you can press **Stop**.\n\n" + "\n".join(
    f"On night {night}, the keeper lit the lamp and counted {night + 1} ships."
    for night in range(1, 41)
)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}


@dataclass(frozen=True)
class Phrase:
    suggestion: str
    step: Callable[..., str | ToolCall]
    """It is given the groups of the pattern."""
    pattern: str = ""
    """For a whole line. By default, the suggestion itself."""

    def answer(self, line: str) -> str | ToolCall | None:
        pattern = self.pattern or re.escape(self.suggestion.rstrip("?"))
        found = re.fullmatch(pattern, line.strip().rstrip(".!?"), re.IGNORECASE | re.ASCII)
        return self.step(*found.groups()) if found else None

    @property
    def call(self) -> ToolCall | None:
        return step if isinstance(step := self.answer(self.suggestion), ToolCall) else None


def _reminder(number: str, unit: str, text: str | None) -> ToolCall:
    minutes = round(int(number) * _SECONDS[unit.lower()] / 60, 3)
    return calls("set_reminder", text=text or "It is time.", in_minutes=minutes)


_PHRASES = [
    Phrase("Show some formatting", lambda: _FORMATTING),
    Phrase("Roll a die", lambda: calls("roll_die", sides=20)),
    Phrase("Order a pizza", lambda: calls("order_pizza", topping="mushroom", size="large")),
    Phrase("Tell a long story", lambda: _STORY),
    Phrase(
        "Remind me in 5 seconds to stretch",
        _reminder,
        r"remind me in (\d{1,6}) (second|minute|hour)s?(?: to (.+))?",
    ),
    Phrase("List my reminders", lambda: calls("list_reminders")),
    Phrase(
        "Remember that I like green tea",
        lambda text: calls("remember", text=text),
        "remember that (.+)",
    ),
    Phrase("What do you remember?", lambda: calls("recall")),
    Phrase("Let me talk to a person", lambda: calls("hand_off", summary="They ask for a person.")),
]


def phrases_for(tools: Mapping[str, Tool]) -> list[Phrase]:
    """Less those whose call this bot could not take."""

    def fits(call: ToolCall) -> bool:
        return call.name in tools and not objection_to(tools[call.name], call.arguments)

    return [phrase for phrase in _PHRASES if not phrase.call or fits(phrase.call)]
