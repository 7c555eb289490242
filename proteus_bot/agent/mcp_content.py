"""An MCP server's tools and results, in the forms that a Python tool has."""

import base64
import json
import re
from typing import Any

from mcp import types

from proteus_bot.chat import File
from proteus_bot.llm import ToolSpec

_WORTH_OMITTING = 100  # characters


def spec_of(tool: types.Tool) -> ToolSpec:
    """Hosts have no field for a title, so one that says anything new leads the description."""
    title = tool.title or (tool.annotations and tool.annotations.title) or ""
    description = tool.description or ""
    if not any(_letters(title) in _letters(said) for said in (tool.name, description)):
        description = f"{title}\n\n{description}".rstrip()
    return ToolSpec(tool.name, description, tool.input_schema)


def value_of(result: types.CallToolResult) -> str | list[str | File]:
    parts = _parts(result)
    return parts if any(isinstance(part, File) for part in parts) else _text(parts)


def error_of(result: types.CallToolResult) -> str:
    return _text(_parts(result))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _text(parts: list[str | File]) -> str:
    return "\n".join(p if isinstance(p, str) else f"[Left out: {p.name}.]" for p in parts)


def _parts(result: types.CallToolResult) -> list[str | File]:
    parts = [_part(block) for block in result.content]
    texts, data = [part for part in parts if isinstance(part, str)], result.structured_content
    if data is not None and not (parts and _is_said(data, texts)):
        pictures = [block.data for block in result.content if isinstance(block, types.ImageContent)]
        parts.append(json.dumps(_without(data, {*texts, *pictures}), ensure_ascii=False))
    return parts


def _part(block: types.ContentBlock) -> str | File:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=blob, uri=uri)):
            return _file(str(uri)[:200], blob, is_photo=False)
        case types.ImageContent(data=data, mime_type=mime_type):
            return _file(mime_type, data, is_photo=True)
        case types.ResourceLink(name=name, uri=uri, description=description):
            return f"[{name}: {uri}] {description or ''}".rstrip()
    return f"[Left out: content of the type {block.type}.]"


def _file(name: str, encoded: str, *, is_photo: bool) -> str | File:
    try:
        # Some servers send a data URI, the alphabet for URLs, or no padding.
        data = base64.urlsafe_b64decode(encoded.rpartition(",")[2] + "==")
    except ValueError:
        return f"[Left out: {name}, which is not valid base64.]"
    return File(name, data, is_photo)


def _is_said(data: Any, texts: list[str]) -> bool:
    """Servers are asked to repeat the data as text, and SDKs wrap a plain value in `result`."""
    parsed = [_parsed(text) for text in texts]
    if data == {} or data in parsed:
        return True
    is_wrapped = isinstance(data, dict) and list(data) in (["result"], ["content"])
    return is_wrapped and next(iter(data.values())) in (texts, parsed, *texts, *parsed)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _without(data: Any, shown: set[str]) -> Any:
    match data:
        case dict():
            return {key: _without(member, shown) for key, member in data.items()}
        case list():
            return [_without(item, shown) for item in data]
        case str() if len(data) > _WORTH_OMITTING and data in shown:
            return "[As above]"
    return data
