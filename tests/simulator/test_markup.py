import random

import pytest

from proteus_bot.testing.telegram import markup
from proteus_bot.testing.telegram.records import Refusal
from tests.telegram.kit import styled

V2 = "MarkdownV2"


@pytest.mark.parametrize(
    ("mode", "source", "text", "styles"),
    [
        (V2, r"😀 *a _b_* 1\.5", "😀 a b 1.5", [("bold", "a b"), ("italic", "b")]),
        (
            V2,
            "__a__ ~b~ ||c||",
            "a b c",
            [("underline", "a"), ("strikethrough", "b"), ("spoiler", "c")],
        ),
        (V2, r"`a.*\`` ```py" "\nx = 1```", "a.*` x = 1", [("code", "a.*`"), ("pre", "x = 1")]),
        (V2, r"[a](https://e.com/\)) [b](nowhere)", "a b", [("text_link", "a")]),
        (
            V2,
            "[a](tg://user?id=5) ![b](tg://emoji?id=7)",
            "a b",
            [("text_mention", "a"), ("custom_emoji", "b")],
        ),
        (
            V2,
            ">a\n>b\n**>c||\nd",
            "a\nb\nc\nd",
            [("blockquote", "a\nb"), ("expandable_blockquote", "c")],
        ),
        (
            "markdown",
            r"*a_b* 1.5 \_ [c](e.com)",
            "a_b 1.5 _ c",
            [("bold", "a_b"), ("text_link", "c")],
        ),
        (
            "HTML",
            "<B>a <i>&lt;&#x1F600;</i></b> & >",
            "a <😀 & >",
            [("bold", "a <😀"), ("italic", "<😀")],
        ),
        ("HTML", "<pre><code class='language-py'>x</code></pre>&nbsp;", "x&nbsp;", [("pre", "x")]),
        (
            "HTML",
            '<a href="https://e.com/?a>b">a</a><span class="tg-spoiler">b</span>',
            "ab",
            [("text_link", "a"), ("spoiler", "b")],
        ),
        ("HTML", "<blockquote expandable>a</blockquote>", "a", [("expandable_blockquote", "a")]),
        ("HTML", f"<b>{'x' * 4096}</b>", "x" * 4096, [("bold", "x" * 4096)]),
        ("none", "*a.", "*a.", []),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
async def test_markup_becomes_text_with_entities(api, chat, mode, source, text, styles):
    await api.result("sendMessage", chat_id=5, text=source, parse_mode=mode)
    message = await chat.reply()
    assert (message.text, styled(message)) == (text, styles)


@pytest.mark.parametrize(
    ("mode", "source", "reason"),
    [
        (V2, "Done.", "can't parse entities: Character '.' is reserved and must be escaped"),
        (V2, "a > b", "Character '>' is reserved"),
        (V2, "a | b", "Character '|' is reserved"),
        (V2, "я *a", "Can't find end of Bold entity at byte offset 3"),
        (V2, ">*a\nb*", "Can't find end of Bold entity"),
        (V2, "[a](https://e", "Can't find end of a URL"),
        (V2, "**", "text must be non-empty"),
        ("Markdown", "snake_case", "Can't find end of the entity starting at byte offset 5"),
        ("HTML", "a<br>b", 'Unsupported start tag "br" at byte offset 1'),
        ("HTML", "1 < 2", 'Unsupported start tag ""'),
        ("HTML", "<b>a", 'Can\'t find end tag corresponding to start tag "b"'),
        ("HTML", "<b><i>a</b></i>", 'expected "</i>", found "</b>"'),
        ("HTML", "a</b>", "Unexpected end tag"),
        ("HTML", "<span>a</span>", 'must have class "tg-spoiler"'),
        ("HTML", "&#xD83D;", "unmatched surrogate"),
        ("GitHub", "a", "unsupported parse_mode"),
    ],
)
async def test_wrong_markup_is_refused(api, chat, mode, source, reason):
    assert reason in await api.error("sendMessage", chat_id=5, text=source, parse_mode=mode)


async def test_edits_captions_and_drafts_are_parsed_too(api, chat):
    sent = await api.result("sendMessage", chat_id=5, text="a")
    wrong = {"chat_id": 5, "text": "1.", "caption": "1.", "parse_mode": V2}
    for method, params in [
        ("editMessageText", {"message_id": sent["message_id"]}),
        ("sendPhoto", {"photo": "https://example.com/a.png"}),
        ("sendMessageDraft", {"draft_id": 1}),
    ]:
        assert "is reserved" in await api.error(method, **wrong, **params)


@pytest.mark.parametrize("mode", [V2, "Markdown", "HTML"])
def test_any_markup_is_refused_or_has_its_entities_within_the_text(mode):
    pieces = [*"*_`[]()>|!~\\\n<&a😀 ", "```", "||", "<b>", "</b>", "<a href=", "</", "&#65;"]
    rng, accepted = random.Random(14), 0
    for _ in range(3000):
        try:
            text, entities = markup.parse("".join(rng.choices(pieces, k=5)), mode, [])
        except Refusal:
            continue
        accepted += 1
        assert all(
            2 * (e["offset"] + e["length"]) <= len(text.encode("utf-16-le")) for e in entities
        )
    assert accepted > 20
