"""Keeps inline reasoning, `<think>...</think>` before the answer, from the user.

A tag later in the answer is left alone: there the model is writing about the tag.
"""

_TAGS = {f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought")}


class ThoughtFilter:
    def __init__(self) -> None:
        self._answering = False
        self._closing = ""  # the tag that ends the thought under way
        self._held = ""  # what may be the start of a tag

    def feed(self, text: str) -> str:
        """The part of `text` that is sure to be answer."""
        if self._answering:
            return text
        text, self._held = self._held + text, ""
        while text:
            if self._closing:
                _, closed, after = text.partition(self._closing)
                if not closed:
                    self._held = text[-len(self._closing) :]
                    break
                text, self._closing = after, ""
            text = text.lstrip()
            if tag := next((tag for tag in _TAGS if text.startswith(tag)), None):
                text, self._closing = text[len(tag) :], _TAGS[tag]
            elif any(tag.startswith(text) for tag in _TAGS):
                self._held = text
                break
            else:
                self._answering = True
                return text
        return ""

    @property
    def rest(self) -> str:
        """What was held back, and is answer if nothing follows."""
        return "" if self._closing else self._held


def without_unopened_thought(text: str) -> str:
    """Drops reasoning whose opening tag was in the host's chat template, not in the answer."""
    thought, closed, answer = text.partition("\n</think>")
    quoted = "<think>" in thought or thought.count("```") % 2
    return answer.lstrip() if closed and not quoted else text
