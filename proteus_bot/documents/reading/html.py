"""A web page as Markdown."""

import re

_PAGE = re.compile(
    r"(?is)(?>\s*<!--.*?-->|\s*<\?xml.*?>)*+\s*<(!doctype\s+html|html|head|body)[\s>]"
)
_TAG = re.compile(r"(?i)<[a-z][a-z0-9]*[\s/>]")
_HEAD_CHARS = 8192


def is_html(text: str, name: str) -> bool:
    """A fragment needs its name to say so, as Markdown and source hold tags too."""
    is_named_so = name.lower().endswith((".html", ".htm", ".xhtml"))
    head = text[:_HEAD_CHARS]
    return bool(_PAGE.match(head) or (is_named_so and _TAG.search(head)))


def html_to_markdown(html: str) -> str:
    from turbohtml import Markdown, parse

    style = Markdown(
        images=Markdown.Images(mode="alt"),
        escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
        tables=Markdown.Tables(cell_blocks="text"),
    )
    return parse(html, positions=False).to_markdown(style)
