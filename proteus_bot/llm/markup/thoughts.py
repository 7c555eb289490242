"""The wrappings in which models write reasoning into their text."""

import re

_NAME = (
    r"(?:\w{1,12}:)?(?:think|(?:thinking|thoughts?|reasoning)(?:_process)?|reflection|scratchpad"
    r"|inner_monologue)"
)

# Each opening, with its closing.
_WRAPPINGS = {
    rf"<{_NAME}(?: [^<>\n]{{0,60}})?>": rf"</{_NAME}>",
    r"\[THINK\]": r"\[/THINK\]",  # Mistral
    r"◁think▷": r"◁/think▷",  # Kimi
    r"<\|channel>thought": r"<channel\|>",  # Gemma
    r"<unused94>": r"<unused95>",  # MedGemma
    r"<\|(?:START_THINKING|begin_of_thought|think(?:ing)?)\|>": (
        r"<\|(?:END_THINKING|end_of_thought|/think(?:ing)?|end)\|>"
    ),
    # gpt-oss, with its special tokens and without them
    r"<\|channel\|>analysis": r"<\|end\|>|(?=<\|(?:start|channel)\|>)",
    r"(?-i:analysis(?=[A-Z]))": r"assistantfinal|(?=assistantcommentary to=)",
    r'<details type="reasoning"': r"</details>",  # Open WebUI, as a proxy
    r"```think(?:ing)?\n": r"\n```",
}
OPENING = "(?i)" + "|".join(f"({opening})" for opening in _WRAPPINGS)
CLOSINGS = [f"(?i){closing}" for closing in _WRAPPINGS.values()]
"""In the order of the groups of `OPENING`."""
LONGEST_CLOSING = 32

UNOPENED = r"(?i)</(?:\w{1,12}:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<channel\|>"
"""The end of reasoning whose opening was in the host's chat template, and not in the answer."""

TOKEN = (
    r"<\|(?:start\|>(?:assistant)?|channel\|>(?:final|commentary)|(?:message|end|return"
    r"|(?:START|END)_(?:RESPONSE|TEXT)|(?:begin|end)_of_(?:solution|box))\|>)"
)
FRAMING = rf"{TOKEN}|</?(?P<name>answer|final|response)>"
"""What a model that has wrapped its reasoning wraps its answer in."""


def is_mention(text: str, end: int) -> bool:
    """Whether a sentence goes on after the tag that ends at `end`, as when it is about the tag."""
    return re.match(r"[.,;:)，。、）]| [a-z]", text[end : end + 2]) is not None
