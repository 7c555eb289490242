"""Passes on a model's text as it comes, without its reasoning, citation markers and written calls.

Text is held back only from a sign that may begin one of those, and only until it is clear what the
sign is. So where the stream is cut makes no difference, and ordinary text costs one search. What
stands in code is a quotation, and is left alone.
"""

import re
from collections.abc import Collection
from functools import cache

from proteus_bot.llm.markup import calls, citations, thoughts
from proteus_bot.llm.provider import Restarted, StreamEvent, TextDelta

_WORDS = (*citations.WORDS, *calls.WORDS)
_WORD_STARTS = frozenset(word[:end] for word in _WORDS for end in range(1, len(word)))
_CONTEXT = 40  # characters of what has been shown, which bear on what a sign means
_MAX_QUOTED_CALLS = 16  # each is judged by the whole rest of the answer

_MARKS = r"`~<\[{【◁\ue200-\ue206"
_SIGN = re.compile(
    rf"""
    [{_MARKS}\n:acft]           # a search that begins with a set passes over the rest quickly
    (?: (?<=[{_MARKS}])
      | (?<=\n)(?=[A-Za-z_])    # the sign is the word that begins the line
      | (?<=:)(?=c|\Z)
      | (?<![A-Za-z].)(?<=[acft])(?:ilecitet|itet|ontentR|o=|ssistantc|[a-z]{{0,8}}\Z)  # _WORDS
    )""",
    re.VERBOSE,
)
_CODE_SPAN = re.compile(r"`[^`\n]+`(?=[^`])")
_WORD = re.compile(r"(?!analysis[A-Z])([A-Za-z]{1,11})[ ,]")
_UNFINISHED = (
    rf"(?:{citations.UNFINISHED}|`{{1,40}}|~{{1,40}}|```\w{{0,9}}|◁/?\w{{0,5}}|[\[{{]/?\w{{0,24}}"
    r"|\[(?:oaicite|web):\d{0,4}|<(?:[^\s<>][^<>\n]{0,96})?"
    r"|<\|(?:start|channel)\|?>[a-z]{0,10}(?: [a-z=]{0,12})?)\Z"
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """When it is first needed, and not as the bot starts."""
    return re.compile(pattern)


class _Undecided(Exception):
    """More text is needed to tell what a sign is."""


class Screen:
    """One answer's filter. It looks for written calls only if it is given the tools' names."""

    def __init__(self, tools: Collection[str] | None = None) -> None:
        self.had_thought = False
        self.had_unopened_thought = False
        """If so, what `feed` has given is void, and it gives no more."""
        self.wrote_call = False
        """If so, the text ends where the call began. Known after `finish`."""
        self._tools = tools
        self._shown: list[str] = []
        self._before = "\n"  # the end of what has been shown
        self._held = ""
        self._deferred: list[str] = []  # all from a likely call on, which only the end can settle
        self._is_whole = False
        self._code = ""  # the backticks or tildes that opened the code under way
        self._closing: re.Pattern[str] | None = None  # of the thought under way
        self._doubtful: list[str] = []  # that thought, if it is answer should it never close
        self._trims = True  # whether white space is dropped: at the start, and after a thought
        self._is_framed = False
        self._frame_closing = ""
        self._mentions_thought = False
        self._open_citations = 0
        self._quoted_calls = 0

    def feed(self, text: str, *, is_last: bool = False) -> str:
        """The part of the text so far that is newly sure to be answer."""
        is_amid = self._held or self._closing or self._trims or self._code or self._deferred
        if not (is_amid or is_last or self._next_sign(self._before[-1] + text, 1)):
            self._show(text, 0, len(text))
            return "" if self.had_unopened_thought else text
        if self._deferred:
            self._deferred.append(text)
            if not is_last:
                return ""
            text, self._deferred = "".join(self._deferred), []
        count, self._is_whole = len(self._shown), is_last
        self._scan(text)
        return "" if self.had_unopened_thought else "".join(self._shown[count:])

    def finish(self) -> str:
        """The whole answer, once the model has ended. If it only paused, more can be fed."""
        self.feed("", is_last=True)
        text = "".join(self._shown)
        return text.rstrip() if self.wrote_call else text

    def _scan(self, fresh: str) -> None:
        text, at, self._held = self._before[-1] + self._held + fresh, 1, ""
        try:
            while at < len(text):
                if self._closing:
                    at = self._skip_thought(self._closing, text, at)
                elif self._trims:
                    is_blank = text[at].isspace() or text[at] in "\ufeff\u200b"
                    if is_blank:
                        at += 1
                    elif end := self._end_of_plain_word(text, at):
                        at = self._show(text, at, end)
                    else:
                        at = self._read_sign(text, at)
                elif not (sign := self._next_sign(text, at)):
                    at = self._show(text, at, len(text))
                else:
                    at = self._show(text, at, sign)
                    at = self._read_sign(text, at)
        except _Undecided:
            self._held = text[at:]
        if self._is_whole and self._doubtful:
            unclosed, self._doubtful, self._closing = "".join(self._doubtful), [], None
            self._show(unclosed, 0, len(unclosed))

    def _next_sign(self, text: str, at: int) -> int | None:
        """It passes over the two that ordinary answers are full of: code spans and new lines."""
        while found := _SIGN.search(text, at - (text[at - 1] == "\n")):
            sign = found.start() + (found[0] == "\n")
            if self._code:
                return sign
            if span := _CODE_SPAN.match(text, sign):
                at = span.end()
            elif end := self._end_of_plain_word(text, sign):
                at = end
            else:
                return sign
        return None

    def _end_of_plain_word(self, text: str, at: int) -> int | None:
        word = _WORD.match(text, at)
        if not word or word[1] in calls.FIRST_WORDS or word[1] in (self._tools or ()):
            return None
        return word.end()

    def _show(self, text: str, start: int, end: int) -> int:
        if shown := text[start:end]:
            self._shown.append(shown)
            self._before, self._trims = (self._before + shown)[-_CONTEXT:], False
            if 0 < len(self._code) < 3 and "\n" in shown:
                self._code = ""  # a stray backtick must not switch the screen off for good
        return end

    def _skip_thought(self, closing: re.Pattern[str], text: str, at: int) -> int:
        if found := closing.search(text, at):
            self._closing, self._doubtful, self._trims = None, [], self._before[-1].isspace()
            return found.end()
        end = len(text) if self._is_whole else max(at, len(text) - thoughts.LONGEST_CLOSING)
        self._held = text[end:]
        if self._doubtful:
            self._doubtful.append(text[at:end])
        return len(text)

    def _read_sign(self, text: str, at: int) -> int:
        """Deals with what begins at `at`, and says where to go on."""
        if self._code and text[at] not in "`~":
            return self._show(text, at, at + 1)
        self._wait_if(
            _compiled(_UNFINISHED).match(text, at) is not None
            or (len(text) - at < _CONTEXT and text[at:] in _WORD_STARTS)
        )
        readers = (self._opening, self._unopened, self._citation, self._call, self._frame)
        for read in () if self._code else readers:
            if (end := read(text, at)) is not None:
                return end
        quote = _compiled(r"`{1,40}|~{1,40}").match(text, at)
        if quote and self._code:
            is_fence = len(self._code) > 2 and quote[0].startswith(self._code)
            self._code = "" if is_fence or quote[0] == self._code else self._code
        elif quote and (text[at] == "`" or (len(quote[0]) > 2 and self._is_after("\n"))):
            self._code = quote[0]
        return self._show(text, at, quote.end() if quote else at + 1)

    def _wait_if(self, is_unclear: bool) -> None:
        if is_unclear and not self._is_whole:
            raise _Undecided

    def _opening(self, text: str, at: int) -> int | None:
        if text[at] == "a":  # the one opening that is a plain word
            if self._shown:
                return None
            self._wait_if("analysis".startswith(text[at : at + 9]))
        if not (opening := _compiled(thoughts.OPENING).match(text, at)):
            return None
        end = opening.end()
        if self._shown:
            self._wait_if(len(text) < end + 2)
            is_example = self._before.rstrip().endswith(":") or thoughts.is_mention(text, end)
            if is_example or not self._is_after(calls.SENTENCE_ENDS):
                self._mentions_thought = True
                return None
            self._doubtful = [] if text.startswith("\n", end) else [opening[0]]
        self._closing = _compiled(thoughts.CLOSINGS[(opening.lastindex or 1) - 1])
        self.had_thought = self._is_framed = True
        return end

    def _unopened(self, text: str, at: int) -> int | None:
        closing = _compiled(thoughts.UNOPENED).match(text, at)
        if not closing or self._mentions_thought:
            return None
        self._wait_if(len(text) < closing.end() + 2)
        # All before it would be lost, so in mid-sentence it counts only if another one begins.
        following = text[closing.end() : closing.end() + 1]
        is_break = self._before[-1] not in " (" and (following == "\n" or following.isupper())
        if not (is_break or self._is_after(calls.SENTENCE_ENDS)):
            return None
        if self._shown and thoughts.is_mention(text, closing.end()):
            return None
        if self._shown and not self.had_thought:
            self._shown, self._before, self.had_unopened_thought = [], "\n", True
        self.had_thought = self._is_framed = True
        self._trims = self._before[-1].isspace()
        return closing.end()

    def _frame(self, text: str, at: int) -> int | None:
        self._is_framed |= not self._shown and bool(_compiled(thoughts.TOKEN).match(text, at))
        if not (found := self._is_framed and _compiled(thoughts.FRAMING).match(text, at)):
            return None
        if name := found["name"]:  # ordinary XML, unless the answer begins with it
            if not self._shown:
                self._frame_closing = f"</{name}>"
            elif found[0] != self._frame_closing:
                return None
        return found.end()

    def _citation(self, text: str, at: int) -> int | None:
        if self._open_citations and text.startswith(citations.CLOSING, at):
            self._open_citations -= 1
            return at + len(citations.CLOSING)
        if not (marker := _compiled(citations.MARKER).match(text, at)):
            return None
        self._open_citations += marker[0].startswith("<cite")
        words = citations.words_in(marker["kind"], marker["payload"])
        self._show(words, 0, len(words))
        return marker.end()

    def _call(self, text: str, at: int) -> int | None:
        tools = self._tools
        if tools is None or self._quoted_calls >= _MAX_QUOTED_CALLS:
            return None
        if _compiled(calls.TAG).match(text, at):
            if calls.is_only_named(head := text[at : at + calls.HEAD]):
                return None
            self._wait_if(len(head) < calls.HEAD)
        elif not self._may_be_bare_call(text, at, tools):
            return None
        if not self._is_whole:
            self._deferred.append(text[at:])
        elif calls.is_call(self._before, text[at:], tools):
            self.wrote_call = True
        else:
            self._quoted_calls += 1
            return None
        return len(text)

    def _may_be_bare_call(self, text: str, at: int, tools: Collection[str]) -> bool:
        ends = "\n" if text[at].isalpha() else calls.SENTENCE_ENDS
        if not tools or not self._is_after(f"{ends}:" if text[at] == "{" else ends):
            return False
        head = text[at : at + calls.HEAD]
        if head.startswith("```"):
            if self._shown and self._before.rstrip()[-1:] not in calls.SENTENCE_ENDS:
                return False  # as after a colon, it is an example
            self._wait_if("\n" not in head and len(head) < calls.HEAD)
            if self._shown and not re.match(calls.JSON_FENCE, head):
                return False
            head = head.partition("\n")[2].lstrip()
            if _compiled(calls.TAG).match(head):
                return True
            self._wait_if(
                _compiled(_UNFINISHED).match(head) is not None and len(text) - at < calls.HEAD
            )
        if calls.may_begin(head, tools):
            return True
        self._wait_if(len(text) - at < calls.HEAD and calls.may_grow(head, tools))
        return False

    def _is_after(self, ends: str) -> bool:
        return self._before.rstrip(" \t")[-1:] in ends


def corrections(shown: str, final: str) -> list[StreamEvent]:
    """The events that turn the text streamed so far into the final text."""
    if not final.startswith(shown):
        return [Restarted(is_new_call=False), *corrections("", final)]
    return [TextDelta(final[len(shown) :])] if final != shown else []
