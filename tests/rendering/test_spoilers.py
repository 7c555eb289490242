import pytest

from proteus_bot.telegram.rendering import Formatted, render
from tests.rendering.checks import assert_valid, in_the_clear, only, rendered, spans

HIDING = [
    "It was ||Zed||.",
    "||Zed|| did it, with ||Zed's axe||",
    "Answer: || Zed ||",
    "答案是||Zed||。",
    "**Who:**||Zed||",
    "**||Zed||** and ||**(Zed)**|| and ||_Zed_||",
    "**a ||Zed** Zed|| b",
    "Run ||`Zed`|| or ||[Zed](https://a.io)||",
    "It is ||$Z^2$|| or ||$\\odd{Z}$||",
    "It is ||Zed || Zed||",
    "||Zed\nZed\n\n- Zed\n\n> Zed||\n\nend",
    "||\n```py\nZed\n```\n||",
    "# It is ||Zed||\n> ||Zed||",
    "| q | a | b | c |\n|-|-|-|-|\n| 1 | ||Zed|| | ||Zed|Zed|| | x |",
    "|q|a|\n|-|-|\n|1|||Zed|||",
    "| q | a |\n|-|-|\n| 1 | \\|\\|Zed\\|\\| |\n| 1 | 2 | ||Zed|| |",
    "| q | ||Zed|| |\n|-|-|\n| 1 | 2 |",
    'It is <tg-spoiler>Zed</tg-spoiler>, <span class="tg-spoiler">Zed</span>',
    "It is <span class='tg-spoiler'>Zed</span>",
    ">!Zed!< and >!Zed!<",
]


@pytest.mark.parametrize("markdown", HIDING)
def test_a_spoiler_is_hidden(markdown):
    message = only(markdown)
    assert message.text.count("Z") == markdown.count("Z")
    assert not any(sign in in_the_clear(message) for sign in ("Z", "||", "spoiler", "!"))


@pytest.mark.parametrize("markdown", HIDING)
def test_a_spoiler_is_hidden_while_it_is_written(markdown):
    for length in range(len(markdown) + 1):
        for frame in render(markdown[:length], is_partial=True):
            assert_valid(frame)
            assert "Z" not in in_the_clear(frame), markdown[:length]


def test_only_the_spoiler_is_hidden():
    message = only("2 + 2 = ||4||, pick: ||b||, ||cat||s")
    assert message.text == "2 + 2 = 4, pick: b, cats"
    assert spans(message) == [("spoiler", "4"), ("spoiler", "b"), ("spoiler", "cat")]


@pytest.mark.parametrize(
    "text",
    [
        *["x||y||z", "f()||g()||h()", "x ||= 1; y ||= 2", "'a'||name||'b'", "use (||) or (||)"],
        *["ok ||\nfail ||\nend", "||v|| = 1", "the norm ||x|| of ||a - b||", "||Ax||² is small"],
        *["||||", "a·b = ||a|| ||b|| cos θ", "a ||b", "||a||b||"],
        "SELECT first ||' '|| last ||', '|| town",
    ],
)
def test_other_bars_stay(text):
    assert only(text) == Formatted(text)


@pytest.mark.parametrize(
    "markdown",
    ["`||ab||`", "```\n||ab||\n```", "|甲|乙|丙|丁|戊|\n|-|-|-|-|-|\n|一||三||五|", "`||` or `||`"],
)
def test_code_and_empty_cells_hide_nothing(markdown):
    assert {kind for kind, _ in spans(only(markdown))} <= {"code", "pre"}


def test_a_long_spoiler_is_hidden_in_every_message():
    messages = rendered(f"Plot: ||{'Zed **runs** far. ' * 900}End||")
    assert len(messages) > 3
    assert "".join(map(in_the_clear, messages)) == "Plot: "
