import pytest

from proteus_bot.telegram.rendering import Formatted, split, utf16_length
from tests.rendering.checks import assert_valid, rendered, spans


def test_lengths_count_utf16_units():
    assert [utf16_length(text) for text in ("ab", "яя", "😀", "\ud83d")] == [2, 2, 2, 1]


def test_a_full_message_is_not_split():
    assert [len(rendered("x" * length)) for length in (4096, 4097)] == [1, 2]


@pytest.mark.parametrize("separator", ["\n\n", "\n", " "])
def test_cuts_fall_on_the_best_boundary(separator):
    text = separator.join(["Some words go here."] * 900)
    messages = rendered(text)
    assert all(message.text.endswith("here.") for message in messages)
    assert separator.join(message.text for message in messages) == text


def test_one_giant_line_is_cut_between_words():
    words = [f"w{number}" for number in range(5000)]
    assert [word for m in rendered(" ".join(words)) for word in m.text.split()] == words


@pytest.mark.parametrize("character", ["😀", "👨‍👩‍👧‍👦", "👍🏽", "🇩🇪", "1️⃣", "e\u0301"])
@pytest.mark.parametrize("lead", ["x", "xx", "xxx"])
def test_a_joined_character_is_never_cut(character, lead):
    texts = [message.text for message in rendered(lead + character * 2500)]
    assert "".join(texts) == lead + character * 2500
    assert "".join(text.replace(character, "") for text in texts) == lead


def test_long_code_keeps_its_language_and_indentation():
    code = "\n".join(["def f():", *(f"    x{number} = '😀'" for number in range(500))])
    messages = rendered(f"```python\n{code}\n```")
    assert len(messages) > 1
    assert {entity["language"] for m in messages for entity in m.entities} == {"python"}
    assert "\n".join(text for _, text in spans(*messages)) == code


def test_a_short_code_block_moves_whole_to_the_next_message():
    code = "a = 1\n\n" * 200 + "b"
    assert spans(*rendered(f"{'word ' * 700}\n```\n{code}\n```")) == [("pre", code)]


def test_no_entity_is_lost_to_the_cap_on_their_number():
    messages = rendered(" ".join(f"**{number}**" for number in range(300)))
    assert spans(*messages) == [("bold", str(number)) for number in range(300)]


def test_long_addresses_are_spread_over_messages():
    assert len(spans(*rendered(f"[a](https://a.io/{'x' * 900}) " * 30))) == 30


def test_hand_built_entities_follow_their_text_through_cleaning():
    bold = {"type": "bold", "offset": 8, "length": 3}
    [message] = split(Formatted(" 😀\ta\r\n b\tc ", [bold]))
    assert_valid(message)
    assert (message.text, spans(message)) == ("😀    a\n b    c", [("bold", "b    c")])
    assert bold == {"type": "bold", "offset": 8, "length": 3}


def test_plain_text_is_not_parsed():
    assert split(Formatted("**a**\t\udc00\n")) == [Formatted("**a**    \ufffd")]
