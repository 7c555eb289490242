"""Build text and entities from left to right, within Telegram's rules of nesting."""

from proteus_bot.telegram.rendering.formatted import Entity, Formatted, utf16_length


class Writer:
    """Entities never nest in their own type, and code overlaps nothing but a quote.

    Code can be neither a link nor hidden, so within those it is plain text.
    """

    def __init__(self) -> None:
        self.position = 0
        self._parts: list[str] = []
        self._entities: list[Entity] = []
        self._open: dict[str, Entity] = {}
        self._gap_end = 0  # where the latest run of line breaks ends
        self._gap_size = 0
        self._block_start = 0  # a block that starts here needs no line break

    @property
    def is_hiding(self) -> bool:
        return "spoiler" in self._open

    def write(self, text: str) -> None:
        self._parts.append(text)
        self.position += len(text) if text.isascii() else utf16_length(text)

    def append(self, formatted: Formatted) -> None:
        barred = ("code", "spoiler") if self.is_hiding else ()
        self._entities += (
            {**entity, "offset": entity["offset"] + self.position}
            for entity in formatted.entities
            if entity["type"] not in barred
        )
        self.write(formatted.text)

    def code(self, text: str, kind: str = "code", **fields: str) -> None:
        if "text_link" in self._open or self.is_hiding:
            self.write(text)
            return
        styles = [style for style in self._open if style != "blockquote"] if self._open else ()
        for style in reversed(styles):
            self.close(style)
        start = self.position
        self.write(text)
        self._entities.append(
            {"type": kind, "offset": start, "length": self.position - start, **fields}
        )
        for style in styles:
            self.open(style)

    def open(self, kind: str, **fields: str) -> bool:
        """Start an entity here, unless one of its kind is open already."""
        if kind in self._open:
            return False
        self._open[kind] = entity = {"type": kind, "offset": self.position, "length": 0, **fields}
        self._entities.append(entity)
        return True

    def close(self, kind: str) -> None:
        """End an entity, if it is open. Any that began within it go on as new ones."""
        within: list[Entity] = []
        while kind in self._open:
            _, entity = self._open.popitem()
            entity["length"] = self.position - self._trailing_gap() - entity["offset"]
            within.append(entity)
        for entity in reversed(within[:-1]):
            self._open[entity["type"]] = rest = {**entity, "offset": self.position, "length": 0}
            self._entities.append(rest)

    def marker(self, text: str) -> None:
        """Write a list marker, whose line the item's first block shares."""
        self.write(text)
        self._block_start = self.position

    def gap(self, size: int, *, after_marker: bool = False) -> None:
        """Make the text end in at least `size` line breaks."""
        if self.position == self._block_start and not after_marker:
            return
        missing = size - self._trailing_gap()
        if missing > 0:
            self._parts.append("\n" * missing)
            self.position += missing
            self._gap_end, self._gap_size = self.position, size

    def finish(self) -> Formatted:
        self.close("spoiler")
        text = "".join(self._parts)
        entities = [entity for entity in self._entities if entity["length"] > 0]
        return Formatted(text[: len(text) - self._trailing_gap()], entities)

    def _trailing_gap(self) -> int:
        return self._gap_size if self.position == self._gap_end else 0
