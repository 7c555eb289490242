import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rendering.checks import rendered

MARKUP = [
    *"*_`~[]()<>|\\#&!:-+=\"'$ \n\t\r😀я\u200d\ud83d\x01",
    *["**", "__", "~~", "```", "\n```", "\n```\n", "\n\n", "\n> ", "\n- ", "\n  - ", "\n1. "],
    *["\n# ", "\n    ", "](", "](https://a.io)", "](https://a.io/", "![", "]: ", "[ ] ", "<div>"],
    *["\n|a|b|\n|-|-|\n", " | ", "\n---\n", "&amp;", " **", "** ", " [", "<!--", " " * 9],
]


def document(seed):
    """A soup of markup and of words that each occur once."""
    rng = random.Random(seed)
    markup = rng.sample(MARKUP, rng.randint(3, len(MARKUP)))
    size = rng.choice([5, 20, 20, 80, 80, 3000])
    return "".join(
        f"w{number}w" + " " * (number % 5 == 0) if rng.random() < 0.35 else rng.choice(markup)
        for number in range(size)
    )


def assert_words_survive(markdown):
    shown = ""
    hidden = ""
    for message in rendered(markdown):
        shown += message.text.removeprefix("…\n")
        hidden += " ".join(e.get("url", e.get("language", "")) for e in message.entities)
    found = set(re.findall(r"w\d+w", f"{shown} {hidden}"))
    assert set(re.findall(r"w\d+w", markdown)) <= found, markdown


def test_any_markup_gives_valid_messages_with_every_word():
    for seed in range(600):
        assert_words_survive(document(seed))


def test_every_prefix_of_a_streamed_answer_is_valid():
    answer = (
        "# T 😀\n\n**w1w [w2w](https://a.io)**\n\n- `w3w`\n\n|w4w|b|\n|-|-|\n|1|2|\n\n```py\n w5w"
    )
    for length in range(len(answer) + 1):
        assert_words_survive(answer[:length])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_valid_messages(text):
    assert rendered(text) or not any(character.isalnum() for character in text)
