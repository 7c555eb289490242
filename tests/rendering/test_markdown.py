import pytest

from proteus_bot.telegram.rendering import Formatted, render
from tests.rendering.checks import only, rendered, spans


@pytest.mark.parametrize(
    "text",
    [
        "List<int> and a<br>b",
        "<div>\n  <p>hello</p>\n</div>",
        "<details>\n<summary>More</summary>\ntext\n</details>",
        "<think>\nhmm\n</think>\nThe answer.",
        "<!-- note --> <https://example.com> <1@example.com>",
        "2*3*4 and 2**3**4",
        "(a+b)*(c+d)*(e+f), α*β*γ",
        "src/*/lib/*.py",
        "__init__.py calls __main__ and snake_case_names",
        "$HOME/$USER, $5 and $10",
        "a || b || c",
        "~5 or ~x~",
        r"C:\Users\* and C:\* and \\server\share",
        r"\alpha \[x\] \d+\.\d+",
        "make \\\n  install",
        "&amp; &#35; AT&T",
        "[Note]: important",
        "claim[^1]\n\n[^1]: note",
        "handlers[0](event)",
        ">>> print(1)",
        "3. three\n7. seven\n7. again",
        "**unfinished `and [so](on",
        "2*长*宽，长*(宽+高)*2",
        "#",
        "```",
    ],
)
def test_stays_as_written(text):
    assert only(text) == Formatted(text)


@pytest.mark.parametrize(
    ("markdown", "text", "entities"),
    [
        (
            "😀 **b** *i* ~~s~~",
            "😀 b i s",
            [("bold", "b"), ("italic", "i"), ("strikethrough", "s")],
        ),
        ("__two words__", "two words", [("bold", "two words")]),
        ("这是**重点：**内容", "这是重点：内容", [("bold", "重点：")]),
        (r"\*plain\* a\_b", "*plain* a_b", []),
        (r"`\(\alpha\) <b> a|b`", r"\(\alpha\) <b> a|b", [("code", r"\(\alpha\) <b> a|b")]),
        ("<div>\n**a.**<br>", "<div>\na.<br>", [("bold", "a.")]),
        ("# A **b**\ntext", "A b\n\ntext", [("bold", "A b")]),
        ("**a `b` c**", "a b c", [("bold", "a "), ("code", "b"), ("bold", " c")]),
        ("[`a`](https://a.io)", "a", [("text_link", "a")]),
        ("> a\n> > b\n\nc", "a\n\nb\n\nc", [("blockquote", "a\n\nb")]),
        ("- a\n  - b\n-\n- [x] c\n\nd", "• a\n  • b\n• \n• ☑ c\n\nd", []),
        ("- a\n  ```\n  b\n  ```\n  c", "• a\nb\nc", [("pre", "b")]),
        ("a\r\nb\r\n\r\n---\r\nc", "a\nb\n\n———\n\nc", []),
        ("a\u2028b\u2029c\u202ed", "a\nb\n\ncd", []),
        ("**a\u030a** x\u030a y\u0333", "\u00e5 x\u02da y\u0332", [("bold", "\u00e5")]),
        ("a\ud83d b\x00c", "a\ufffd b c", []),
        ("```\nif a:\n\tb\n```", "if a:\n    b", [("pre", "if a:\n    b")]),
        ("```\n  a\nb\n```", "…\n  a\nb", [("pre", "  a\nb")]),
        ("```py app.py\nx\n```", "app.py\nx", [("pre", "x")]),
    ],
)
def test_markup(markdown, text, entities):
    message = only(markdown)
    assert (message.text, spans(message)) == (text, entities)


@pytest.mark.parametrize(
    ("mark", "kind"), [("**", "bold"), ("*", "italic"), ("~~", "strikethrough")]
)
@pytest.mark.parametrize(
    "sentence",
    [
        *[
            "请看@《说明》@第一章",
            "@注意！@Python很慢",
            "点击@【保存】@，再@“退出”@吧",
            "打@8折(80%)@了",
        ],
        *["次は@『設定』@を開く", "@終わり。@次へ", '이것은 @"예시"@입니다', "@서울(Seoul)@에서"],
        *["用API@「接口」@吧", "共@$5@元", "@完成✅@了", "คือ@“ไทย”@นะ"],
    ],
)
def test_emphasis_works_beside_punctuation_with_no_spaces(sentence, mark, kind):
    message = only(sentence.replace("@", mark))
    assert message.text == sentence.replace("@", "")
    assert spans(message) == [(kind, text) for text in sentence.split("@")[1::2]]


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("是~~**「旧」**~~的", "是「旧」的"),
        ("**缓存(Cache)**API", "缓存(Cache)API"),
        ("是***「新」***的", "是「新」的"),
        ("用**`ls`**看**[书](https://a.io)**吧", "用ls看书吧"),
        ("用Python**很快**，1.**标题**", "用Python很快，1.标题"),
    ],
)
def test_nested_markup_works_with_no_spaces(markdown, text):
    assert only(markdown).text == text


@pytest.mark.parametrize("tag", ["<br>", "<br/>", " <BR /> ", "</br>"])
def test_a_break_in_a_cell_starts_a_line(tag):
    message = only(f"|Day|To{tag}do|\n|-|-|\n|Mon|**wash**{tag}dry `<br>`|")
    assert message.text == "Day: Mon\nTo do: wash\ndry <br>"


def test_an_open_fence_is_code_in_its_language():
    assert only("```c++\nint x;").entities == [
        {"type": "pre", "offset": 0, "length": 6, "language": "c++"}
    ]


@pytest.mark.parametrize("blank", ["", " \n\t", "\u200b", "\x00"])
def test_blank_input_gives_no_message(blank):
    assert render(blank) == []


@pytest.mark.parametrize(
    ("markdown", "text"),
    [("[a](URL)", "a"), ("![a](URL)", "a"), ("[](URL)", "URL"), ('[a](URL "b")', "a (b)")],
)
def test_web_links(markdown, text):
    url = "https://example.com:8443/a_(b)?c=1&copy=2"
    message = only(markdown.replace("URL", url))
    assert message.text == text.replace("URL", url)
    assert [entity["url"] for entity in message.entities] == [url]


@pytest.mark.parametrize(
    "target",
    [
        *["foo", "#s", "./x.md", "javascript:alert(1)", "tg://user?id=1", "tg://emoji?id=1"],
        *[
            "http://localhost",
            "http://a.io:99999",
            "https://a.io@b.io",
            "http://a.io/" + "x" * 3000,
        ],
    ],
    ids=lambda target: target[:20],
)
def test_other_targets_are_shown_as_text(target):
    assert only(f"[a]({target})") == Formatted(f"a ({target})")


def test_a_narrow_table_is_an_aligned_grid():
    message = only("| Name | n |\n|---|--:|\n| 日本語 | 1 |\n| `a|b` | 200 |")
    grid = "Name   |   n\n-------+----\n日本語 |   1\na|b    | 200"
    assert spans(message) == [("pre", grid)]


def test_a_table_keeps_surplus_cells():
    assert only("|a|b|\n|-|-|\n|1|2|3|\n|4|").text.endswith("1 | 2 | 3\n4 |")


def test_a_table_with_links_becomes_records():
    message = only("|Site|Use|\n|-|-|\n|[A](https://a.io)|x|\n|B|y|")
    assert message.text == "Site: A\nUse: x\n\nSite: B\nUse: y"
    assert ("text_link", "A") in spans(message)


def test_a_wide_table_becomes_records():
    assert only(f"|a|b|\n|-|-|\n|1|{'x' * 80}|").text == f"a: 1\nb: {'x' * 80}"


@pytest.mark.parametrize(
    "markdown",
    [
        ">" * 20_000 + "end",
        "- " * 10_000 + "end",
        "*a " * 5_000 + "end" + " a*" * 5_000,
        "![" * 5_000 + "end" + "](x)" * 5_000,
        "|a" * 2_000 + "\n" + "|-" * 2_000 + "\n" + "|x\n" * 2_000 + "end",
        "|" + "a" * 10_000 + "|\n|-|\n" + "|x\n" * 2_000 + "end",
    ],
    ids=["quotes", "lists", "emphasis", "images", "columns", "header"],
)
def test_hostile_nesting_does_not_blow_up(markdown):
    text = "".join(message.text for message in rendered(markdown))
    assert "end" in text
    assert len(text) < 10 * len(markdown)


@pytest.mark.parametrize(
    "working", ["x + y = 5\n- x + y = 1", "2x + 3\n=\n7", "12\n+ 30\n----\n42", "a^2 + 1\n> 0"]
)
def test_bare_algebra_keeps_the_signs_that_open_its_lines(working):
    [message] = render(f"So:\n\n{working}")
    assert (message.text, message.entities) == (f"So:\n\n{working}", [])


def test_a_list_of_equations_is_still_a_list():
    assert render("Roots:\n- x = 1\n- x = 2")[0].text.count("•") == 2
