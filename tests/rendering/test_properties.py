import random
import re
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from proteus_bot.telegram.rendering import render
from tests.rendering.checks import assert_valid, in_the_clear, rendered, spans

MARKUP = [
    *"*_`~[]()<>|\\#&!:-+=\"'$ \n\t\r😀я\u200d\ud83d\x01",
    *["**", "__", "~~", "```", "\n```", "\n```\n", "\n\n", "\n> ", "\n- ", "\n  - ", "\n1. "],
    *["\n# ", "\n    ", "](", "](https://a.io)", "](https://a.io/", "![", "]: ", "[ ] ", "<div>"],
    *["\n|a|b|\n|-|-|\n", " | ", "\n---\n", "&amp;", " **", "** ", " [", "<!--", " " * 9],
    *["$$", "\n$$\n", " $", "$ ", "\\(", "\\)", "\\[", "\\]", "\\frac{", "\\alpha ", "{", "}", "^"],
    *["\\begin{align}", "\\end{align}", "\n```math\n", "||", " ||", "|| ", "<br>", "<spoiler>"],
    *"中あ한「」（）。：“”\u2028",
    "a\u030a",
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
    for frame in render(markdown, is_partial=True):
        assert_valid(frame)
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


PLACES = ["@", "So @ holds.", "- a\n- @", "1. a\n   - @", "> @", "因此@成立。", "**@**", "a ||@||"]
INLINE_PLACES = ["## @", "| f | g |\n|---|---|\n| @ | 1 |"]
INLINE = ["$@$", r"\(@\)", r"\( @ \)", "$$@$$"]
BLOCKS = ["$$\n@\n$$", "\\[\n@\n\\]", "\\begin{align}\n@\n\\end{align}", "```math\n@\n```"]
MARGINS = [("", ""), ("> ", "> "), ("- ", "  "), ("> 1. ", ">    ")]


def test_no_sign_of_a_formula_is_lost_wherever_it_stands():
    operands = ["x", "2", "y^*", "|z|", r"\pi", r"\frac{a}{b}", "u_{k}", r"\odd{q}_1", "[c](d)"]
    for seed in range(1000):
        rng = random.Random(seed)
        is_block = rng.random() < 0.5
        gaps = [" ", "\n", "\n  "] if is_block else [" ", ""]
        latex = r"\pi"
        for _ in range(rng.randint(1, 6)):
            latex += rng.choice(gaps) + rng.choice("+-=<>*") + rng.choice(gaps)
            latex += rng.choice(operands)
        if is_block:
            first, rest = rng.choice(MARGINS)
            markdown = first + rng.choice(BLOCKS).replace("@", latex).replace("\n", f"\n{rest}")
        else:
            formula = rng.choice(INLINE).replace("@", latex)
            markdown = rng.choice(PLACES + INLINE_PLACES).replace("@", formula)
        [message] = rendered(markdown)
        text = re.sub(r"f +\| g\n.*\n| \| 1$", "", message.text)
        assert re.findall(r"[-+=<>*|]", text) == re.findall(r"[-+=<>*|]", latex), markdown


def arithmetic(rng, depth):
    """A term in LaTeX, with its value."""
    if depth == 0:
        number = rng.randint(1, 12)
        return str(number), Fraction(number)
    (a, x), (b, y) = (arithmetic(rng, rng.randrange(depth)) for _ in range(2))
    total = rf"{a} + {b}"
    return rng.choice(
        [
            (rf"\frac{{{total}}}{{{b}}}", (x + y) / y),
            (rf"\frac{{{a}}}{{{total}}}", x / (x + y)),
            (rf"\frac{{{a}}}{{{a} \times {b}}}", 1 / y),
            (rf"{a} \div \frac{{{a}}}{{{b}}}", y),
            (rf"\frac{{{a}}}{{{b}}}^2", (x / y) ** 2),
            (rf"\left({total}\right)^{{-1}}", 1 / (x + y)),
            (rf"{{{a}}}^2", x**2),
            (rf"{a} \cdot {{{total}}}", x * (x + y)),
        ]
    )


def test_a_formula_keeps_its_value():
    for seed in range(500):
        latex, value = arithmetic(random.Random(seed), 3)
        [message] = rendered(rf"\({latex}\)")
        python = re.sub("[0-9]+", r"Fraction(\g<0>)", message.text)
        for sign, operator in {"×": "*", "·": "*", "÷": "/", "²": "**2", "⁻¹": "**-1"}.items():
            python = python.replace(sign, operator)
        assert eval(python) == value, (latex, message.text)


def test_emphasis_and_spoilers_work_in_chinese_japanese_and_korean():
    words = ["天气", "ひらがな", "カード", "한국어", "𠮷田"]
    edges = [
        *zip('「『（《【“"(', '」』）》】”")', strict=True),
        *(("", end) for end in "。：！？、%."),
    ]
    marks = {"**": "bold", "*": "italic", "~~": "strikethrough", "||": "spoiler"}
    for seed in range(1000):
        rng = random.Random(seed)
        markdown, expected = rng.choice(["", "- ", *words]), []
        for _ in range(rng.randint(1, 4)):
            mark = rng.choice(list(marks))
            inside = rng.choice(words).join(rng.choice(edges))
            if mark == "*":  # 长*(宽) is a product
                inside = inside.removeprefix("(")
            markdown += mark + inside + mark + rng.choice(["", "，", " "]) + rng.choice(words)
            markdown += rng.choice(["", "", "。", "：", " "])
            expected.append((marks[mark], inside))
        [message] = rendered(markdown)
        assert spans(message) == expected, markdown
        assert not re.search(r"[*~|]", in_the_clear(message))
