"""Tells a tool call that a model wrote as text from an answer that quotes one.

A wrong guess must never run a tool, so nothing here reads a call's arguments. The model is asked
again instead.
"""

import json
import re
from collections.abc import Collection

SENTENCE_ENDS = "\n.!?…。！？"
HEAD = 120
"""How much of a JSON object or a code block is read to tell whether it may be a call."""

_WRAPPER = r"(?:\w{1,12}[:_])?(?:tool|function)[_-]?(?:calls?|use|code|request)"
TAG = "(?i)" + "|".join(
    [
        rf"<{_WRAPPER}(?:>| (?:name|id)=)|\[{_WRAPPER}\]|<TOOLCALL>",
        r"<function=|<(?:\w{1,12}:)?(?:function|invoke) name=",
        r"<[|｜]{1,2}(?:DSML|(?:tool|function)[_▁]call|python_(?:tag|start))",
        r"<\|(?:START_ACTION|action_start)",
        r"(?:(?:<\|channel\|>|assistant)(?:commentary|analysis) |(?<![?&]))to=functions\.",
        r"```tool_(?:code|call|use)",
    ]
)
"""What begins a call in some model's chat template, whichever tool it is for."""

WORDS = ("to=functions.", "assistantcommentary to=functions.")
_PREFIXES = (
    *("tool_code\n", "print(", "Tool call: ", 'tool name="', "function>"),
    *("functions.", "default_api.", "call:", "Action: ", "Called "),
)
"""What may stand before the tool's name in a call that has no tag, in this order."""

JSON_FENCE = r"(?i)``` ?(?:json)?[ \r]*\n"
_JSON_LEADS = ("<tools>", "<json>", "functools")
FIRST_WORDS = frozenset(lead.partition(" ")[0] for lead in (*_PREFIXES, *_JSON_LEADS))
"""Has each plain word, besides a tool's name, with which a call's line can begin before a space."""

_NAMED = (
    rf"(?:\[|(?P<xml><))?{''.join(f'(?:{re.escape(prefix)})?' for prefix in _PREFIXES)}"
    r"(?P<name>[\w-]{1,64})"
    r"(?:\(\s*(?:\w+\s*=|[{)\"'])|(?::\d+|\[ARGS\]| with|</function>)?\s?\{|\"?>\s*[<{]"
    r"|(?(xml) \w+=\"|(?!))|\s+Action Input:)"
)
_LEAD = rf"(?P<lead>(?:(?:{'|'.join(_JSON_LEADS)})\s*)?)"
_JSON = rf"{_LEAD}(?:\[\s*)?\{{\s*[\"'](?P<key>[\w-]+)[\"']"
_ARGUMENTS = r'"(?:arguments|parameters|args|params|input|action_input|tool_input)"\s*:'
_NAME = r'"(name|tool|tool_name|recipient_name|function|action)"\s*:\s*"(?:functions\.)?([\w-]+)"'
_CLOSING = r"</[^<>\s]{1,40}>|<[^<>\s]{0,40}[|｜]>|\[(?:/|END_)\w{1,24}\]|```"
_STRING = r'"(?:[^"\\]|\\.)*+"?|' + r"(?<!\w)'(?:[^'\\\n]|\\.|'(?=\w)){0,2000}+'"
_WHOLE_TAG = r"[<\[][^<>\]\n]{0,80}[>\]]"
_BODY = r"(?a)\s*(?:[{\[<]|\w[\w.:-]*\s*[{<]|\w[\w.:-]*[(\[])|\n?\w[\w.:-]*(?:\n|\Z| to=)"


def may_begin(head: str, tools: Collection[str]) -> bool:
    """Whether a call with no tag may begin like this."""
    if start := re.match(_JSON, head):
        words = re.findall(r'"(?:functions\.)?([\w-]+)"', head.partition("}")[0].replace("'", '"'))
        has_tool = any(word in tools for word in words)
        return has_tool or bool(re.match(_ARGUMENTS, f'"{start["key"]}":'))
    named = re.match(_NAMED, head)
    return named is not None and named["name"] in tools


def may_grow(head: str, tools: Collection[str]) -> bool:
    """Whether more text could turn this into the beginning of a call."""
    if re.match(rf"{_LEAD}(?:\[\s*)?(?:\{{\s*(?:[\"'][^}}]*)?)?\Z", head):
        return True
    if any(lead.startswith(head) for lead in _JSON_LEADS):
        return True
    rest = head[1:] if head.startswith(("[", "<")) else head
    for prefix in _PREFIXES:
        if prefix.startswith(rest):
            return True
        rest = rest.removeprefix(prefix)
    if not (parts := re.fullmatch(r"([\w-]+)([\W\d]>?\s*[\w\[\] /]{0,24}[=>]?\s?)?", rest)):
        return False
    name, has_ended = parts[1], parts[2] is not None
    return name in tools if has_ended else any(tool.startswith(name) for tool in tools)


def is_only_named(head: str) -> bool:
    """Whether the tag that `head` begins with is followed by prose, whatever comes after that."""
    return re.match(rf"{_WHOLE_TAG}(?:[.,;)]| [^\W\d_]+ [^\W\d_]+ )", head) is not None


def is_call(before: str, text: str, tools: Collection[str]) -> bool:
    """Whether `text`, the rest of an answer, begins with a call that is made and not spoken of."""
    is_tagged = re.match(TAG, text) is not None
    if is_tagged and (tag := re.match(_WHOLE_TAG, text)):
        body = text[tag.end() :]
        if not (re.match(_BODY, body) if body.strip() else _begins_sentence(before)):
            return False
    if text.startswith("```") and not is_tagged:  # a code block quotes, unless it ends the answer
        code, _, after = text.partition("\n")[2].partition("```")
        if after.strip() or (before.strip() and not _is_fenced_call(text, tools)):
            return False
        return is_call("", code.strip(), tools)
    end = _end_of_tagged(text) if is_tagged else _end_of_bare(text, tools)
    if end is None:
        return False
    after, lead = text[end:], before.rstrip()[-1:]
    if re.match(r"[.,;:)\"'”]| +[a-z]", after) or before.endswith(('"', "'", "“", "(")):
        return False  # it is part of a sentence
    is_json = re.match(_JSON, text) is not None
    if not (is_tagged or is_json) and after.partition("\n")[0].strip():
        return False  # as in a list of tools, with what each does
    if not lead:
        return True
    if after.strip():
        return lead != ":" if is_tagged else is_json and lead not in ":>"
    return is_tagged or lead == ":" or _begins_sentence(before)


def _is_fenced_call(text: str, tools: Collection[str]) -> bool:
    """After a sentence a code block is mostly data, so it must have both parts of a call."""
    text = text.replace("'", '"')
    has_tool = any(name in tools for _, name in re.findall(_NAME, text))
    return has_tool and bool(re.match(JSON_FENCE, text) and re.search(_ARGUMENTS, text))


def _begins_sentence(before: str) -> bool:
    return before.rstrip(" \t")[-1:] in SENTENCE_ENDS


def _end_of_tagged(text: str) -> int:
    ends = [found.end() for found in re.compile(_CLOSING).finditer(text, 3)]
    if ends and not text[ends[-1] :].lstrip().startswith(("{", "[")):
        return ends[-1]
    return text.rfind("}") + 1 or len(text)


def _end_of_bare(text: str, tools: Collection[str]) -> int | None:
    if not may_begin(text[:HEAD], tools):
        return None
    if not (start := re.match(_JSON, text)):
        return _end_of_named(text)
    begin = start.end("lead")
    try:
        end = json.JSONDecoder().raw_decode(text, begin)[1]
    except (ValueError, RecursionError):  # broken or cut off, and a call all the same
        end = text.rfind("}") + 1 if text.count("{") <= text.count("}") else len(text)
    if not _is_json_call(text[:end].replace("'", '"'), start["key"], tools):
        return None
    if begin and text.startswith("<"):
        return _end_of_tagged(text)
    return text.rfind("}") + 1 if re.match(r"[\s,;]*\{", text[end:]) else end


def _end_of_named(text: str) -> int:
    """After the bracket that closes the first, and those of any other calls on its line."""
    if text.startswith("<"):
        return max(map(text.rfind, "}>")) + 1 or len(text)
    depth = 0
    for found in re.finditer(rf"{_STRING}|[(\[{{]|[)\]}}](?P<more>[,; ]*[\w.]*[({{])?", text):
        if found[0][0] in "([{":
            depth += 1
        elif found[0][0] in ")]}" and not found["more"] and (depth := depth - 1) == 0:
            return found.end()
    return len(text)


def _is_json_call(written: str, first_key: str, tools: Collection[str]) -> bool:
    if re.search(r'"properties"\s*:|"description"\s*:.*"parameters"', written[:600], re.S):
        return False  # a tool's definition
    keys = {key for key, name in re.findall(_NAME, written) if name in tools}
    if keys == {"name"}:  # a row of data has a name too, beside other fields
        return bool(re.search(_ARGUMENTS, written)) or written.count('":') == 1
    return bool(keys) or (first_key in tools and bool(re.match(r"[^:]*:\s*\{", written)))
