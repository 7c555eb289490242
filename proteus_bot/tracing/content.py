"""What is said to and by a model, as attributes in the JSON of the GenAI conventions."""

import json
from typing import Any

from proteus_bot.llm import Message, Request, Response, ToolCall
from proteus_bot.redaction import redact

MAX_CHARS, MAX_MESSAGES = 8000, 20
FINISH_REASONS = {
    "done": "stop",
    "tools": "tool_call",
    "truncated": "length",
    "refused": "content_filter",
}


def shown(text: str) -> str:
    """Masked before it is cut, or half a secret would pass. An exporter needs valid UTF-8."""
    text = redact(text)
    cut = text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS - 1]}…"
    return cut.encode(errors="replace").decode()


def arguments_of(call: ToolCall) -> str:
    return shown(call.malformed or _json(call.arguments))


def of_request(request: Request) -> dict[str, str]:
    system = [_text(text) for text in (request.system, request.role) if text]
    messages = [_message(message) for message in request.messages[-MAX_MESSAGES:]]
    return {"gen_ai.system_instructions": _json(system), "gen_ai.input.messages": _json(messages)}


def of_response(response: Response) -> dict[str, str]:
    message = _message(response.message) | {"finish_reason": FINISH_REASONS[response.finish]}
    return {"gen_ai.output.messages": _json([message])}


def _message(message: Message) -> dict[str, Any]:
    parts = [_text(message.text)] if message.text else []
    parts += [{"type": "media", "mime_type": media.mime_type} for media in message.media]
    parts += [
        {"type": "tool_call", "id": one.id, "name": shown(one.name), "arguments": arguments_of(one)}
        for one in message.tool_calls
    ]
    parts += [
        {"type": "tool_call_response", "id": result.call_id, "response": shown(result.text)}
        for result in message.results
    ]
    return {"role": message.role, "parts": parts}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "content": shown(text)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
