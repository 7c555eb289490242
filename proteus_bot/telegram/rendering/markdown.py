"""Walk the parser's events once and write what each one means in a chat.

Where markup may have been meant literally, or Telegram cannot show it, it stays as written.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from proteus_bot.telegram.rendering.formatted import Formatted, clean
from proteus_bot.telegram.rendering.lifted import Role
from proteus_bot.telegram.rendering.lifting import Lifting, may_have_spoiler
from proteus_bot.telegram.rendering.shielding import (
    PARSER,
    is_spaced_letter,
    is_unspaced,
    shield,
    unshield,
)
from proteus_bot.telegram.rendering.splitting import split_clean
from proteus_bot.telegram.rendering.tables import Row, write_table
from proteus_bot.telegram.rendering.writer import Writer

_Span = dict[str, int]  # "start" and "end", in bytes of the source
_Ending = tuple[Callable[[Any], object], Any]  # what to call at an element's end, and with what

_MAX_INDENT_LEVELS = 8
_MAX_URL_LENGTH = 2048

_WEB_URL = re.compile(r"(?i:https?)://[\w-]++(?:\.[\w-]++)+(?::(?P<port>[0-9]{1,5}))?(?:[/?#]\S*)?")
_LANGUAGE = re.compile(r"[\w+#.-]{1,32}(?!\S)")
_DUNDER = re.compile(rb"__\w{1,64}__")
_LIST_MARKER = re.compile(rb"[0-9]+[.)]|[-*+]")
_CELL_BREAK = re.compile(r" ?</?br ?/?> ?", re.IGNORECASE)
_INDENT = re.compile(rb" *+(?!\{\x03)")  # the later lines of a formula have none


def render(markdown: str, *, is_partial: bool = False) -> list[Formatted]:
    """Turn any Markdown into messages that Telegram accepts; none if it is blank.

    If more is to come, a spoiler that has only begun is hidden already.
    """
    markdown = clean(markdown)
    # Markup with no content, such as a lone "#", is shown as it is.
    return split_clean(_Renderer(markdown, is_partial).run()) or split_clean(Formatted(markdown))


def render_cut_off(markdown: str, notice: str) -> list[Formatted]:
    """For an answer that breaks off with that notice. A spoiler that it was in stays hidden."""
    said = clean(markdown.removesuffix(notice))
    if not (markdown.endswith(notice) and may_have_spoiler(said)):
        return render(markdown)
    out = Writer()
    out.append(_Renderer(said.rstrip(), is_partial=True).run())
    out.gap(2)
    out.append(_Renderer(clean(notice), is_partial=False).run())
    return split_clean(out.finish())


def is_web_url(url: str) -> bool:
    """One address that Telegram cannot parse fails the whole message."""
    found = _WEB_URL.fullmatch(url)
    if found is None or len(url.encode()) > _MAX_URL_LENGTH:
        return False
    return 0 < int(found["port"] or 80) < 65536


def _readable(formula: str) -> str | None:
    from proteus_bot.telegram.rendering.latex import to_unicode  # slow, and most bots need none

    return to_unicode(formula)


class _Renderer:
    """Each element's method writes its start and returns its ending, so nothing recurses."""

    def __init__(self, markdown: str, is_partial: bool) -> None:
        self._lifting = Lifting(markdown, is_partial)
        shielded = shield(self._lifting.text)
        self._events: Iterable[Any] = PARSER.events_with_range(shielded, merge_text=True)
        self._is_shielded = shielded != markdown
        self._as_written: Callable[[str], str] = (
            self._lifting.as_written if self._is_shielded else str
        )
        self._in_cell = self._in_code = False
        self._source = shielded.encode()
        self._out = Writer()
        self._list_depth = 0
        self._rows: list[Row] = []
        self._cell_end = 0

    def run(self) -> Formatted:
        endings: list[_Ending] = []
        for event, span in self._events:
            if type(event) is str:
                self._line_break(event, span)
            elif "Text" in event:
                (self._text if self._is_shielded else self._out.write)(event["Text"])
            elif "End" in event:
                end, argument = endings.pop()
                end(argument)
            elif "Start" in event:
                tag = event["Start"]
                if type(tag) is str:
                    endings.append(_ELEMENTS[tag](self, tag, span))
                else:
                    name, details = tag.popitem()
                    endings.append(_ELEMENTS[name](self, details, span))
            elif "Code" in event:
                self._out.code(self._as_written(event["Code"]))
            else:
                self._out.marker("☑ " if event["TaskListMarker"] else "☐ ")
        return self._out.finish()

    def _text(self, text: str) -> None:
        if self._in_code:
            self._out.write(self._as_written(text))
            return
        text = unshield(text)
        if self._in_cell:
            text = _CELL_BREAK.sub("\n", text)
        for part in self._lifting.parts(text):
            if isinstance(part, str):
                self._out.write(part)
            elif part.role is Role.SPOILER_START:
                self._out.open("spoiler")
            elif part.role is Role.SPOILER_END:
                self._out.close("spoiler")
            elif part.role is Role.TEXT:
                self._out.write(part.text)
            elif formula := _readable(part.text):
                self._out.write(formula)
            else:
                self._out.code(part.text)

    def _line_break(self, kind: str, span: _Span) -> None:
        if kind == "Rule":
            self._gap()
            self._out.write("———")
            self._gap()
        else:
            indent = _INDENT.match(self._source, span["end"])
            self._out.write("\n" + (indent[0].decode() if indent else ""))

    def _gap(self, _: object = None) -> None:
        self._out.gap(1 if self._list_depth else 2)

    def _paragraph(self, _: object, span: _Span) -> _Ending:
        self._out.gap(1)
        return self._out.gap, 2

    def _heading(self, _: object, span: _Span) -> _Ending:
        return self._styled_block("bold")

    def _quote(self, _: object, span: _Span) -> _Ending:
        return self._styled_block("blockquote")

    def _styled_block(self, kind: str) -> _Ending:
        self._gap()
        return (self._end_styled_block if self._out.open(kind) else self._gap), kind

    def _end_styled_block(self, kind: str) -> None:
        self._out.close(kind)
        self._gap()

    def _list(self, _: object, span: _Span) -> _Ending:
        self._list_depth += 1
        return self._end_list, None

    def _end_list(self, _: object) -> None:
        self._list_depth -= 1
        self._gap()

    def _item(self, _: object, span: _Span) -> _Ending:
        found = _LIST_MARKER.search(self._source, span["start"])
        marker = found[0].decode() if found and found[0] not in b"-*" else "•"
        self._out.gap(1)
        self._out.marker(f"{'  ' * min(self._list_depth - 1, _MAX_INDENT_LEVELS)}{marker} ")
        return self._end_item, None

    def _end_item(self, _: object) -> None:
        self._out.gap(1, after_marker=True)

    def _code_block(self, kind: Any, span: _Span) -> _Ending:
        self._gap()
        info = "" if kind == "Indented" else self._as_written(kind["Fenced"])
        self._in_code = True
        return self._end_code_block, (self._divert(), info)

    def _end_code_block(self, opening: tuple[Writer, str]) -> None:
        outer, info = opening
        code = self._resume(outer).text.rstrip().lstrip("\n")
        self._in_code = False
        if info.lower() in ("math", "katex") and (formula := _readable(code)):
            outer.write(formula)
            self._gap()
            return
        language = _LANGUAGE.match(info) if code and not outer.is_hiding else None
        if caption := info[language.end() if language else 0 :].strip():
            outer.write(caption)
            outer.gap(1)
        outer.code(code, "pre", **({"language": language[0]} if language else {}))
        self._gap()

    def _style(self, tag: str, span: _Span) -> _Ending:
        start = span["start"]
        kind, size = _STYLES[tag]
        if tag == "Strikethrough" and not self._source.startswith(b"~~", start):
            size = 1
        elif self._is_emphasis(span, size):
            return (self._out.close, kind) if self._out.open(kind) else (self._out.write, "")
        delimiter = self._source[start : start + size].decode()
        self._out.write(delimiter)
        return self._out.write, delimiter

    def _is_emphasis(self, span: _Span, size: int) -> bool:
        start, end = span["start"], span["end"]
        if _DUNDER.fullmatch(self._source, start, end):
            return False
        if not self._is_glued(start):
            return True
        # In `API**接口**` the stars are no power, though in `2*长*宽` they are a product.
        opening = self._source[start + size : min(start + size + 8, end)].decode(errors="ignore")
        first = unshield(opening).lstrip('*“‘"')[:1]
        return is_unspaced(first) and (size == 2 or not first.isalnum())

    def _is_glued(self, start: int) -> bool:
        """Whether markup continues a word, as in `2*3*4`, `src/*/lib/*` or `handlers[0](x)`."""
        if start == 0 or self._source[start - 1] in b" \n":
            return False
        before = unshield(self._source[max(start - 4, 0) : start].decode(errors="ignore"))[-1:]
        return before in tuple("./\\)]") or is_spaced_letter(before)

    def _link(self, link: dict[str, str], span: _Span) -> _Ending:
        url, title = self._as_written(link["dest_url"]), self._as_written(link["title"])
        if is_web_url(url) and self._out.open("text_link", url=url):
            return self._end_link, (self._out.position, url, title)
        target = f'{url} "{title}"' if title else url
        if self._is_glued(span["start"]):
            self._out.write("![" if self._source.startswith(b"!", span["start"]) else "[")
            return self._out.write, f"]({target})"
        return self._out.write, f" ({target})" if target else ""

    def _end_link(self, opening: tuple[int, str, str]) -> None:
        start, url, title = opening
        if self._out.position == start:
            self._out.write(url)
        self._out.close("text_link")
        if title:
            self._out.write(f" ({title})")

    def _table(self, alignments: tuple[str, ...], span: _Span) -> _Ending:
        self._gap()
        self._rows = []
        return self._end_table, alignments

    def _end_table(self, alignments: tuple[str, ...]) -> None:
        write_table(self._out, self._rows, alignments)
        self._gap()

    def _row(self, _: object, span: _Span) -> _Ending:
        self._rows.append([])
        return self._end_row, span["end"]

    def _end_row(self, end: int) -> None:
        # The parser drops cells beyond the header's width.
        if surplus := self._source[self._cell_end : end].decode().strip("| \n"):
            _, outer = self._cell(None, {"end": end})
            self._out.append(self._rows[-1].pop())
            self._text(f" | {surplus}")
            self._end_cell(outer)

    def _cell(self, _: object, span: _Span) -> _Ending:
        self._cell_end, self._in_cell = span["end"], True
        return self._end_cell, self._divert()

    def _end_cell(self, outer: Writer) -> None:
        self._in_cell = False
        self._rows[-1].append(self._resume(outer))

    def _divert(self) -> Writer:
        """Collect what follows apart, until `_resume` is given the writer that this returns."""
        outer, self._out = self._out, Writer()
        return outer

    def _resume(self, outer: Writer) -> Formatted:
        inner, self._out = self._out, outer
        return inner.finish()


_STYLES = {"Emphasis": ("italic", 1), "Strong": ("bold", 2), "Strikethrough": ("strikethrough", 2)}

_ELEMENTS: dict[str, Callable[[_Renderer, Any, _Span], _Ending]] = {
    "Paragraph": _Renderer._paragraph,
    "Heading": _Renderer._heading,
    "BlockQuote": _Renderer._quote,
    "List": _Renderer._list,
    "Item": _Renderer._item,
    "CodeBlock": _Renderer._code_block,
    "Link": _Renderer._link,
    "Image": _Renderer._link,
    "Table": _Renderer._table,
    "TableHead": _Renderer._row,
    "TableRow": _Renderer._row,
    "TableCell": _Renderer._cell,
    **dict.fromkeys(_STYLES, _Renderer._style),
}
