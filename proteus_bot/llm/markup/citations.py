"""The markers with which models cite sources, which only their vendors' own apps can show."""

_SOURCE = r"turn\d{1,4}[a-z]{1,12}\d{1,4}"

MARKER = "|".join(
    [
        # OpenAI, between private-use characters, and after something has stripped those
        r"\ue200(?P<kind>\w{0,24})(?P<payload>[^\ue200\ue201\n]{0,600})\ue201",
        r"\ue200[a-z0-9_\ue202]{0,600}",
        r"[\ue201-\ue206]",
        rf"(?:file)?cite(?:{_SOURCE}){{1,40}}",
        r"【[^【】\n†]{0,80}†[^【】\n]{0,200}】",
        rf"【(?:{_SOURCE}|oaicite:\d{{1,4}})】",
        r":?contentReference\[oaicite:\d{1,4}\](?:\{index=\d{1,4}\})?",
        r"\[oaicite:\d{1,4}\]",
        # Gemini
        r"\[cite_(?:start|end)\]|\[cite: ?\d[\d, -]{0,80}\]",
        # Grok, and Perplexity
        r"\[web:\d{1,4}\]",
        r"<grok:render\b(?s:.{0,300}?)</grok:render>",
        r"\{render_inline_citation[^{}\n]{0,80}\}",
        # Claude and Cohere put these around the words that a source supports
        r'<cite index="[\d,: -]{1,80}">|<co(?:: ?[\d,]{1,40})?>|</co(?:: ?[\d,:\[\] ]{1,80})?>',
    ]
)
CLOSING = "</cite>"
"""Ordinary HTML, unless a marker has opened it."""

UNFINISHED = "|".join(
    [
        r"\ue200[^\ue200\ue201\n]{0,624}",
        r"(?:file)?citet[a-z\d]{0,960}",
        r"【[^【】\n]{0,281}",
        r":?contentReference\[[\w:]{0,12}(?:\](?:\{[\w=]{0,10})?)?",
        r"\[cite:[\d, -]{0,82}",
        r"<grok:render\b(?s:(?!</grok:render>).){0,314}",
        r"\{render_inline_citation[^{}\n]{0,80}",
    ]
)
WORDS = ("citeturn", "fileciteturn", ":contentReference[", "contentReference[")
"""How those markers begin that do not begin with a bracket."""


def words_in(kind: str | None, payload: str | None) -> str:
    """An `entity` marker stands for a name, which is the second string of its payload."""
    parts = (payload or "").split('"')
    return parts[3] if kind == "entity" and len(parts) > 4 else ""
