"""A web page as Markdown."""

import re

_PROLOGUE = r"(?>\s*<!--.*?-->|\s*<\?xml.*?>)*+"
_PAGE = re.compile(rf"(?is){_PROLOGUE}\s*<(!doctype\s+html|html|head|body)[\s>]")
_TAG = re.compile(r"(?i)<[a-z][a-z0-9]*[\s/>]")
_HEAD_CHARS = 8192

_NOT_CONTENT = "nav, svg"  # the library leaves out scripts and styles
_DEAD_LINKS = "a:not([href^=http], [href^=mailto])"  # from a file, they lead nowhere
_LAYOUT = "table:has(h1, h2, h3, table)"  # a Markdown cell can hold none of these
_LAYOUT_CELLS = ":scope > caption, :scope > * > tr > *"


def is_html(text: str, name: str) -> bool:
    """A fragment needs its name to say so, as Markdown and source hold tags too."""
    is_named_so = name.lower().endswith((".html", ".htm", ".xhtml"))
    head = text[:_HEAD_CHARS]
    return bool(_PAGE.match(head) or (is_named_so and _TAG.search(head)))


def html_to_markdown(html: str) -> str:
    from turbohtml import Element, Markdown, parse

    page = parse(html, positions=False)
    for element in page.select(_NOT_CONTENT):
        element.extract()
    for link in page.select(_DEAD_LINKS):
        link.unwrap()
    for table in page.select(_LAYOUT):
        cells = table.select(_LAYOUT_CELLS)
        table.replace_with(*[Element("div", children=list(cell.children)) for cell in cells])
    style = Markdown(
        images=Markdown.Images(mode="alt"),
        escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
        tables=Markdown.Tables(cell_blocks="text"),
    )
    return page.to_markdown(style)
