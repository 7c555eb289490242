"""Reads a request in any of the four wire formats back into a `Request`."""

import json
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from proteus_bot.llm import Media, Message, Request, ToolCall, ToolResult, ToolSpec

Json = dict[str, Any]


def read_request(body: Json) -> Request:
    """The formats use different names for nearly everything, so one reader can take them all."""
    turns = body["messages"] if "messages" in body else body["input"]
    system = [block["text"] for block in _blocks(body.get("system"))]
    system += [turn["content"] for turn in turns if turn.get("role") == "system"]
    options = body | body.get("options", {})
    caps = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
    return Request(
        messages=_messages([turn for turn in turns if turn.get("role") != "system"]),
        system="\n\n".join(system),
        tools=tuple(_tool(tool.get("function", tool)) for tool in body.get("tools", ())),
        allow_calls=body.get("tool_choice") not in ("none", {"type": "none"}),
        max_tokens=next((options[name] for name in caps if name in options), None),
        temperature=options.get("temperature"),
        schema=_schema(body),
    )


def _tool(tool: Json) -> ToolSpec:
    parameters = tool["parameters" if "parameters" in tool else "input_schema"]
    return ToolSpec(tool["name"], tool.get("description", ""), parameters)


def _schema(body: Json) -> Json | None:
    holder = body.get("output_config") or body.get("text") or {}
    form = holder.get("format") or body.get("response_format", {}).get("json_schema") or {}
    schema: Json | None = form.get("schema") or body.get("format")
    return schema


def _messages(turns: list[Json]) -> list[Message]:
    messages: list[Message] = []
    names: dict[str, str] = {}
    for message in (message for turn in turns for message in _read_turn(turn)):
        names |= {call.id: call.name for call in message.tool_calls}
        results = tuple(replace(r, name=names.get(r.call_id, "")) for r in message.results)
        last = messages[-1] if messages else None
        if last and last.role == message.role and (results or message.tool_calls):
            tool_calls = last.tool_calls + message.tool_calls
            messages[-1] = replace(last, tool_calls=tool_calls, results=last.results + results)
        else:
            messages.append(replace(message, results=results))
    return messages


def _read_turn(turn: Json) -> Iterator[Message]:
    match turn:
        case {"type": "function_call", "call_id": call_id}:
            yield Message.assistant("", _call(call_id, turn))
        case {"type": "function_call_output", "call_id": call_id, "output": text} | {
            "role": "tool",
            "tool_call_id": call_id,
            "content": text,
        }:
            yield Message.tool(ToolResult(call_id, "", text))
        case {"role": role}:
            blocks = _blocks(turn.get("content"))
            for block in blocks:
                if block["type"] == "tool_result":
                    is_error = block.get("is_error", False)
                    yield Message.tool(
                        ToolResult(block["tool_use_id"], "", block["content"], is_error)
                    )
            text = "".join(block.get("text", "") for block in blocks)
            media = [found for block in blocks if (found := _media(block))]
            media += [Media("image/jpeg", b64decode(image)) for image in turn.get("images", ())]
            calls = [_call(call["id"], call["function"]) for call in turn.get("tool_calls", ())]
            calls += [_call(block["id"], block) for block in blocks if block["type"] == "tool_use"]
            if text or media or calls:
                yield Message(role, text, tuple(media), tuple(calls))


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _call(call_id: str, call: Json) -> ToolCall:
    arguments = call["input"] if "input" in call else call["arguments"]
    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    return ToolCall(call_id, call["name"], parsed)


def _media(block: Json) -> Media | None:
    match block.get("file", block):
        case {"source": {"media_type": mime_type, "data": data}}:
            return Media(mime_type, b64decode(data))
        case {"image_url": {"url": uri} | uri} | {"file_data": uri} as part:
            mime_type, _, data = uri.removeprefix("data:").partition(";base64,")
            return Media(mime_type, b64decode(data), name=part.get("filename"))
    return None
