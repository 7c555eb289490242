"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterator

from proteus_bot.llm import Finish, Media, Message, Request, ToolResult, ToolSpec, Usage
from proteus_bot.providers.adapter import Adapter, forbids_calls, function_of
from proteus_bot.providers.answer import Answer, RawCall, parse_arguments
from proteus_bot.providers.codec import Json
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.history import PDF, base64_of
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.schemas import closed

_CACHED = {"cache_control": {"type": "ephemeral"}}
_CACHED_FOR_AN_HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
_FINISH: dict[str, Finish] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",  # if it is still paused when we stop resending
    "refusal": "refused",
}
_DELTA_FIELD = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class _MessagesAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []  # each start, and its deltas
        self._deltas_at: dict[int, dict[str, list[str]]] = {}
        self._counts: dict[str, int] = {}
        self._before_pause = Usage()
        self._paused = False

    def _read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                if name := _DELTA_FIELD.get(delta.get("type")):
                    self._deltas_at[event["index"]][name].append(delta[name])
                    if name == "text":
                        self._fresh.append(delta[name])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "message_start":
                self._read_message(event["message"])
            case "message_delta":
                self._read_message({"usage": event.get("usage")} | (event.get("delta") or {}))
            case "message_stop":
                self.finish, self.ended = self.finish or "done", True
            case "message" | None if "content" in event:
                self._read_message(event)
                self.finish = self.finish or "done"

    def _start(self, index: int, block: Json) -> None:
        self._deltas_at[index] = deltas = defaultdict[str, list[str]](list)
        self._blocks.append((block, deltas))
        if block["type"] == "text":
            self._fresh.append(block.get("text") or "")

    def _read_message(self, message: Json) -> None:
        for index, block in enumerate(message.get("content") or ()):
            self._start(index, block)
        self._count(message.get("usage") or {})
        if reason := message.get("stop_reason"):
            if reason == "schema_enforcement_failed":
                raise Failure("the host could not keep the answer to its schema")
            self.finish, self._paused = _FINISH.get(reason, "done"), reason == "pause_turn"
        if reason == "refusal" and not any(block.get("text") for block in self._content()):
            self._fresh.append((message.get("stop_details") or {}).get("explanation") or "")

    def _count(self, usage: Json) -> None:
        counts = self._counts  # a later event gives some of them again, as totals
        given = usage | (usage.get("cache_creation") or {})
        counts |= {name: count for name, count in given.items() if isinstance(count, int)}
        read = counts.get("cache_read_input_tokens", 0)
        written = counts.get("cache_creation_input_tokens", 0)
        prompt = counts.get("input_tokens", 0) + read + written
        output, long = counts.get("output_tokens", 0), counts.get("ephemeral_1h_input_tokens", 0)
        self.usage = self._before_pause + Usage(prompt, output, read, written, long)

    def resume(self) -> bool:
        if not self._paused:
            return False
        self.finish, self.ended, self._paused = None, False, False
        self._before_pause, self._counts = self.usage, {}
        return True

    def _content(self) -> Iterator[Json]:
        for start, deltas in self._blocks:
            yield start | {name: (start.get(name) or "") + "".join(d) for name, d in deltas.items()}

    def _calls(self) -> Iterator[RawCall]:
        for block in self._content():
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or block.get("input")
                yield block.get("id"), block.get("name"), arguments

    def reasoning(self) -> list[Json] | None:
        """All the blocks, since thinking must go back in its place among the others."""
        if all(start["type"] in ("text", "tool_use") for start, _ in self._blocks):
            return None
        blocks = list(self._content())
        for block in blocks:
            if written := block.pop("partial_json", None):
                block["input"] = parse_arguments(written) or {}
        return [block for block in blocks if _is_sendable(block)]


class Anthropic(Adapter):
    """Any host with `/v1/messages`. `base_url` has no `/v1`."""

    provider_name = "anthropic"
    _path = "/v1/messages"
    _answer = _MessagesAnswer

    def _own_headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def _tool(self, spec: ToolSpec) -> Json:
        return function_of(spec, "input_schema")

    def _prefix_mark(self, request: Request, quirks: Quirks) -> Json:
        """All chats share the prefix, so an hour pays. For a history it only may."""
        if not (request.cache and quirks.cache_control):
            return {}
        return _CACHED_FOR_AN_HOUR if request.cache_key and quirks.cache_lifetimes else _CACHED

    def _write(self, messages: list[Message], quirks: Quirks) -> list[Json]:
        return _turns(messages)

    def _mark_end(self, latest: list[Json], request: Request, quirks: Quirks) -> None:
        mark = self._prefix_mark(request, quirks)
        # The history's cache is bound to `tool_choice`, so no turn could read such an entry.
        if mark and latest and latest[-1]["role"] == "user" and not forbids_calls(request, quirks):
            latest[-1]["content"][-1] |= mark if request.caches_long else _CACHED

    def _body(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        # Four marks are allowed: the tools, the two parts of the system prompt, and the history.
        mark = self._prefix_mark(request, quirks)
        system = [_text(part) | mark for part in (request.system, request.role) if part.strip()]
        schema = closed(request.schema) if request.schema and quirks.schema == "native" else None
        return {
            "max_tokens": request.max_tokens or self.max_tokens or quirks.default_max_tokens,
            "system": system or None,
            "stream": stream or None,
            "temperature": request.temperature if quirks.temperature else None,
            "tool_choice": {"type": "none"} if forbids_calls(request, quirks) else None,
            "output_config": schema and {"format": {"type": "json_schema", "schema": schema}},
        }


def _turns(messages: list[Message]) -> list[Json]:
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    return turns


def _blocks(message: Message) -> list[Json]:
    if message.results:
        return [_result(result) for result in message.results]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in message.tool_calls
    ]
    if message.reasoning:
        ours = iter(calls)
        return [next(ours) if b["type"] == "tool_use" else b for b in message.reasoning.data]
    text = [_text(message.text)] if message.text.strip() else []
    return [*map(_attachment, message.media), *text, *calls]


def _is_sendable(block: Json) -> bool:
    """The host refuses blank text, and thinking that was cut off before its signature."""
    needed = {"text": "text", "thinking": "signature"}.get(block["type"])
    return needed is None or bool((block.get(needed) or "").strip())


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _result(result: ToolResult) -> Json:
    block = {"type": "tool_result", "tool_use_id": result.call_id}
    error = {"is_error": True} if result.is_error else {}
    return {**block, "content": result.text or "(no output)", **error}


def _attachment(media: Media) -> Json:
    source = {"type": "base64", "media_type": media.mime_type, "data": base64_of(media)}
    return {"type": "document" if media.mime_type == PDF else "image", "source": source}
