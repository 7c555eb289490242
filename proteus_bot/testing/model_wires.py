"""Writes a `Response` in each of the four wire formats, whole or as a stream's events."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from proteus_bot.llm import Response, ToolCall

Json = dict[str, Any]

MODEL = "fake-model"


class Wire(ABC):
    path: ClassVar[str]
    base_path: ClassVar[str] = ""
    """The part of `path` that belongs to the base URL."""
    content_type: ClassVar[str] = "text/event-stream"
    terminator: ClassVar[bytes] = b""

    @abstractmethod
    def whole(self, response: Response) -> Json: ...

    def opening(self) -> list[Json]:
        return []

    @abstractmethod
    def text(self, text: str) -> Json: ...

    @abstractmethod
    def closing(self, response: Response) -> Iterator[Json]: ...

    def frame(self, event: Json) -> bytes:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return b"%bdata: %b\n\n" % (name.encode(), _encode(event))


class Compat(Wire):
    path, base_path = "/v1/chat/completions", "/v1"
    terminator = b"data: [DONE]\n\n"

    def whole(self, response: Response) -> Json:
        message: Json = {"role": "assistant", "content": response.text or None}
        if response.tool_calls:
            message["tool_calls"] = [self._call(call) for call in response.tool_calls]
        return self._envelope("chat.completion", {"message": message}, response)

    def opening(self) -> list[Json]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def text(self, text: str) -> Json:
        return self._chunk({"content": text})

    def closing(self, response: Response) -> Iterator[Json]:
        for index, call in enumerate(response.tool_calls):
            first, second = _halves(call)
            start = self._call(call) | {"function": {"name": call.name, "arguments": first}}
            for fragment in (start, {"function": {"arguments": second}}):
                yield self._chunk({"tool_calls": [{"index": index, **fragment}]})
        yield self._chunk({}, response)

    def _call(self, call: ToolCall) -> Json:
        function = {"name": call.name, "arguments": _arguments(call)}
        return {"id": call.id, "type": "function", "function": function}

    def _chunk(self, delta: Json, response: Response | None = None) -> Json:
        return self._envelope("chat.completion.chunk", {"delta": delta}, response)

    def _envelope(self, kind: str, choice: Json, response: Response | None) -> Json:
        reasons = {"tools": "tool_calls", "truncated": "length", "refused": "content_filter"}
        reason = response and reasons.get(response.finish, "stop")
        body: Json = {"id": "chatcmpl-1", "object": kind, "created": 0, "model": MODEL}
        body["choices"] = [{"index": 0, **choice, "finish_reason": reason}]
        if response:
            body["usage"] = _openai_usage(response, "prompt_tokens", "completion_tokens")
        return body


class Anthropic(Wire):
    path = "/v1/messages"

    def whole(self, response: Response) -> Json:
        text = [{"type": "text", "text": response.text}] if response.text else []
        calls = [self._call(call) | {"input": call.arguments} for call in response.tool_calls]
        return self._message([*text, *calls]) | self._stop(response) | self._usage(response)

    def opening(self) -> list[Json]:
        message = self._message([]) | {"usage": {"input_tokens": 0, "output_tokens": 0}}
        start = self._block("start", 0, content_block={"type": "text", "text": ""})
        return [{"type": "message_start", "message": message}, start]

    def text(self, text: str) -> Json:
        return self._block("delta", 0, delta={"type": "text_delta", "text": text})

    def closing(self, response: Response) -> Iterator[Json]:
        yield self._block("stop", 0)
        for index, call in enumerate(response.tool_calls, 1):
            yield self._block("start", index, content_block=self._call(call))
            for half in _halves(call):
                delta = {"type": "input_json_delta", "partial_json": half}
                yield self._block("delta", index, delta=delta)
            yield self._block("stop", index)
        yield {"type": "message_delta", "delta": self._stop(response)} | self._usage(response)
        yield {"type": "message_stop"}

    def _message(self, content: list[Any]) -> Json:
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
        return head | {"content": content}

    def _block(self, event: str, index: int, **fields: Json) -> Json:
        return {"type": f"content_block_{event}", "index": index, **fields}

    def _call(self, call: ToolCall) -> Json:
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}

    def _stop(self, response: Response) -> Json:
        reasons = {"tools": "tool_use", "truncated": "max_tokens", "refused": "refusal"}
        return {"stop_reason": reasons.get(response.finish, "end_turn")}

    def _usage(self, response: Response) -> Json:
        usage = response.usage
        counts = {
            "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
        }
        return {"usage": counts}


class Responses(Wire):
    path, base_path = "/v1/responses", "/v1"

    def whole(self, response: Response) -> Json:
        kind, field = ("refusal",) * 2 if response.finish == "refused" else ("output_text", "text")
        content = [{"type": kind, field: response.text}]
        said = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
        calls = [
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": _arguments(c)}
            for c in response.tool_calls
        ]
        truncated = response.finish == "truncated"
        return {
            "id": "resp_1",
            "object": "response",
            "model": MODEL,
            "status": "incomplete" if truncated else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if truncated else None,
            "output": [said, *calls] if response.text else calls,
            "usage": _openai_usage(response, "input_tokens", "output_tokens"),
        }

    def text(self, text: str) -> Json:
        return {"type": "response.output_text.delta", "item_id": "msg_1", "delta": text}

    def closing(self, response: Response) -> Iterator[Json]:
        whole = self.whole(response)
        for index, item in enumerate(whole["output"]):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}


class Ollama(Wire):
    path = "/api/chat"
    content_type = "application/x-ndjson"

    def whole(self, response: Response) -> Json:
        body: Json = self.text(response.text) | {
            "done": True,
            "done_reason": "length" if response.finish == "truncated" else "stop",
            "prompt_eval_count": response.usage.input_tokens,
            "prompt_eval_cached_count": response.usage.cache_read_tokens,
            "eval_count": response.usage.output_tokens,
        }
        body["message"]["tool_calls"] = [
            {"function": {"name": call.name, "arguments": call.arguments}}
            for call in response.tool_calls
        ]
        return body

    def text(self, text: str) -> Json:
        return {"model": MODEL, "message": {"role": "assistant", "content": text}, "done": False}

    def closing(self, response: Response) -> Iterator[Json]:
        last = self.whole(response)
        last["message"]["content"] = ""
        yield last

    def frame(self, event: Json) -> bytes:
        return _encode(event) + b"\n"


WIRES = {"compat": Compat(), "anthropic": Anthropic(), "responses": Responses(), "ollama": Ollama()}


def _encode(event: Json) -> bytes:
    # A lone surrogate goes as its JSON escape, as it does from real hosts.
    return json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace")


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments) if call.malformed is None else call.malformed


def _halves(call: ToolCall) -> tuple[str, str]:
    arguments = _arguments(call)
    return arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]


def _openai_usage(response: Response, prompt: str, answer: str) -> Json:
    usage = response.usage
    cache = {
        "cached_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    return {
        prompt: usage.input_tokens,
        answer: usage.output_tokens,
        "total_tokens": usage.total_tokens,
        f"{prompt}_details": cache,
    }
