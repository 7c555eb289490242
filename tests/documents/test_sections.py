from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proteus_bot.documents.sections import headings, split

MANUAL = """\
Welcome.
# Shop
## Returns ##
Within 30 days.
````sh
# a comment
```
# another
````
### C#
Not sold.
## Delivery
#hashtag
"""


def pieces(text):
    return [text[section.start : section.end] for section in split(text)]


def test_headings_leave_out_code_and_hashtags():
    found = list(headings(MANUAL))
    assert [(level, title) for _, level, title in found] == [
        (1, "Shop"),
        (2, "Returns"),
        (3, "C#"),
        (2, "Delivery"),
    ]
    assert MANUAL[found[2][0] :].startswith("### C#")


def test_a_section_knows_the_headings_above_it():
    paths = ["", "Shop > Returns", "Shop > Returns > C#", "Shop > Delivery"]
    assert [section.heading for section in split(MANUAL)] == paths
    assert pieces(MANUAL)[1].startswith("# Shop\n## Returns")


@pytest.mark.parametrize(
    ("unit", "most"),
    [
        ("A line. And more\nof a paragraph.\n\n", 1200),
        ("A line. And more of it\n", 1200),
        ("One more sentence. ", 1200),
        ("Ещё одно предложение. ", 1200),
        ("word ", 1200),
        ("这是一个句子，很短。", 400),
        ("字", 400),
    ],
)
def test_it_cuts_at_the_widest_break_and_leaves_no_scrap(unit, most):
    for piece in pieces(unit * 1001):
        assert not piece.replace(unit, "")
        assert most / 4 < len(piece) <= most


@pytest.mark.parametrize("start", ["", "# ", "```", "`" * 100_000])
def test_one_very_long_line(start):
    sections = list(split(start + "x" * 2_000_000 + "`"))
    assert max(section.end - section.start for section in sections) <= 1200
    assert max(len(section.heading) for section in sections) <= 120


@given(
    st.lists(st.sampled_from(["# a", "## b", "```", "\n", " ", "x" * 700, "字" * 399, "\ud800"]))
)
def test_only_blanks_fall_between_sections(parts):
    text = "".join(parts)
    assert "".join("".join(pieces(text)).split()) == "".join(text.split())
    assert all(first.end <= second.start for first, second in pairwise(split(text)))
