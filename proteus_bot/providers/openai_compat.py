"""OpenAI's Chat Completions, as most hosts speak it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from proteus_bot.llm import Finish, Media, Message, Request, Usage
from proteus_bot.providers.adapter import Adapter, cache_key_of, forbids_calls
from proteus_bot.providers.answer import Answer, RawCall, parse_arguments
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.frames import DONE
from proteus_bot.providers.history import PDF, data_uri, instructions
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.schemas import inlined

_FINISH: dict[str, Finish] = {
    "length": "truncated",
    "model_length": "truncated",
    "content_filter": "refused",
}
_ABORTED = ("error", "abort", "insufficient_system_resource")
_THINKING_FIELDS = ("reasoning_content", "reasoning")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass(slots=True)
class _Call:
    id: str | None = None
    name: str | None = None
    fragments: list[str] = field(default_factory=list)
    extra_content: Any = None

    def is_followed_by(self, call_id: str | None, name: str | None, arguments: str) -> bool:
        """Whether a fragment is another call. Some hosts give all calls one index, or none."""
        if call_id and self.id:
            return call_id != self.id
        begins = name and self.name and arguments.startswith("{")
        return bool(
            begins and self.fragments and parse_arguments("".join(self.fragments)) is not None
        )

    def is_repeated_by(self, arguments: str) -> bool:
        """Some hosts send a call again, whole, after its fragments."""
        is_object = arguments.startswith("{") and parse_arguments(arguments) is not None
        return is_object and arguments == "".join(self.fragments)


class _ChatAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._tool_calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._thinking: dict[str, list[str]] = {name: [] for name in _THINKING_FIELDS}
        self._details: list[list[Json]] = []  # the fragments of each reasoning detail
        self._extra_content: Any = None
        self._refused = False

    def _read(self, event: Json) -> None:
        if choices := event.get("choices"):
            choice = choices[0]
            if delta := choice.get("delta"):
                text = delta.get("content")
                if type(text) is str and len(delta) == 1:  # nearly every event
                    self._fresh.append(text)
                else:
                    self._read_message(delta, whole=False)
            elif "delta" not in choice and (message := choice.get("message")) is not None:
                self._read_message(self._unread_in(message), whole=True)
                self._stop("stop")
            if choice.get("error"):
                raise Failure(choice)
            if reason := choice.get("finish_reason"):
                self._stop(reason)
        elif event is DONE:
            self.ended = True
            self._stop("stop")
        elif event.get("object") == "error" or event.get("message"):
            raise Failure(event)
        if usage := event.get("usage") or (
            "x_groq" in event and (event["x_groq"] or {}).get("usage")
        ):
            self.usage = _usage(usage)

    def _unread_in(self, message: Json) -> Json:
        """Some hosts end a stream with the whole message, of which the deltas have given part."""
        read = self._thinking | {
            "content": self._has_text,
            "tool_calls": self._tool_calls,
            "reasoning_details": self._details,
        }
        return {name: value for name, value in message.items() if not read.get(name)}

    def _stop(self, reason: str) -> None:
        if reason in _ABORTED:
            raise Failure(f"the host gave up on the answer ({reason})")
        self.finish = "refused" if self._refused else _FINISH.get(reason, self.finish or "done")

    def _read_message(self, message: Json, *, whole: bool) -> None:
        content = message.get("content")
        if isinstance(content, list):
            self._fresh += (part["text"] for part in content if part.get("type") == "text")
        elif content:
            self._fresh.append(str(content))
        if refusal := message.get("refusal"):
            self._refused = self._refused or not refusal.isspace()
            self._fresh.append(refusal)
        for name, pieces in self._thinking.items():
            if (thinking := message.get(name)) and isinstance(thinking, str):
                pieces.append(thinking)
        self._extra_content = message.get("extra_content") or self._extra_content
        for detail in message.get("reasoning_details") or ():
            if not whole and self._details and _continues(self._details[-1][-1], detail):
                self._details[-1].append(detail)
            else:
                self._details.append([detail])
        for fragment in message.get("tool_calls") or ():
            self._read_call(fragment, whole=whole)

    def _read_call(self, fragment: Json, *, whole: bool) -> None:
        function, index = fragment.get("function") or {}, fragment.get("index")
        call_id, name = fragment.get("id"), function.get("name")
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = dumps(arguments).decode()
        call = self._call_at.get(index)
        if whole or call is None or call.is_followed_by(call_id, name, arguments):
            call = _Call()
            self._tool_calls.append(call)
        self._call_at[index] = self._call_at[None] = call
        call.id, call.name = call.id or call_id, call.name or name
        call.extra_content = fragment.get("extra_content") or call.extra_content
        if arguments and not (call_id and call.is_repeated_by(arguments)):
            call.fragments.append(arguments)

    def _calls(self) -> Iterator[RawCall]:
        return ((call.id, call.name, "".join(call.fragments)) for call in self._tool_calls)

    def reasoning(self) -> Json:
        signatures = [call.extra_content for call in self._tool_calls]
        state = {
            # Between calls, a model goes on from the reasoning that it wrote into its text.
            "content": self._text_with_thoughts() if self._tool_calls else None,
            "reasoning_content": "".join(self._thinking["reasoning_content"]),
            # Beside the details, it is only a copy of them for people to read.
            "reasoning": None if self._details else "".join(self._thinking["reasoning"]),
            "reasoning_details": [_joined(fragments) for fragments in self._details],
            "extra_content": self._extra_content,
            "calls": signatures if any(signatures) else None,
        }
        return {name: value for name, value in state.items() if value}


class OpenAICompat(Adapter):
    """Any host with `/chat/completions`. `base_url` usually ends in `/v1`."""

    _path = "/chat/completions"
    _answer = _ChatAnswer

    def _opening(self, request: Request, quirks: Quirks) -> list[Json]:
        return _write_system(system, quirks) if (system := instructions(request)) else []

    def _write(self, messages: list[Message], quirks: Quirks) -> list[Json]:
        return [part for message in messages for part in _write(message, quirks)]

    def _body(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        no_reasoning = request.tools and not quirks.reasoning_with_tools
        return {
            "stream": stream or None,
            "stream_options": {"include_usage": True} if stream and quirks.stream_options else None,
            quirks.max_tokens_field: request.max_tokens or self.max_tokens,
            "temperature": request.temperature if quirks.temperature else None,
            "tool_choice": "none" if forbids_calls(request, quirks) else None,
            "response_format": _response_format(request.schema, quirks),
            "reasoning_effort": "none" if no_reasoning else None,
            "prompt_cache_key": cache_key_of(request, quirks),
        }


def _write_system(system: str, quirks: Quirks) -> list[Json]:
    if quirks.system_role:
        return [{"role": "system", "content": system}]
    return [{"role": "user", "content": system}, {"role": "assistant", "content": "Understood."}]


def _write(message: Message, quirks: Quirks) -> list[Json]:
    if message.role == "tool":
        return [
            {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
            for result in message.results
        ]
    if message.role == "assistant":
        return [_write_assistant(message, quirks)]
    if not message.media:
        return [{"role": "user", "content": message.text}]
    text = [{"type": "text", "text": message.text}] if message.text else []
    return [{"role": "user", "content": [*text, *(_part(m, quirks) for m in message.media)]}]


def _write_assistant(message: Message, quirks: Quirks) -> Json:
    written: Json = {"role": "assistant"}
    if message.text:
        written["content"] = message.text
    if message.reasoning:
        written |= message.reasoning.data
    signatures = written.pop("calls", None)
    if quirks.reasoning_content == "always":
        written.setdefault("reasoning_content", "")
    elif quirks.reasoning_content == "never":
        written.pop("reasoning_content", None)
    if not quirks.reasoning_field:
        written.pop("reasoning", None)
    if message.tool_calls:
        calls: list[Json] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": dumps(call.arguments).decode()},
            }
            for call in message.tool_calls
        ]
        if not signatures and quirks.signed_calls:
            signatures = [written.get("extra_content", _UNSIGNED)]
        for call, signature in zip(calls, signatures or (), strict=False):
            if signature:
                call["extra_content"] = signature
        written["tool_calls"] = calls
    return written


def _part(media: Media, quirks: Quirks) -> Json:
    uri = data_uri(media)
    if media.mime_type != PDF:
        return {"type": "image_url", "image_url": {"url": uri}}
    if quirks.pdf_part == "document_url":
        return {"type": "document_url", "document_url": uri}
    return {"type": "file", "file": {"filename": media.name or "document.pdf", "file_data": uri}}


def _response_format(schema: Json | None, quirks: Quirks) -> Json | None:
    if schema is None or quirks.schema == "prompt":
        return None
    if quirks.schema == "json":
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": inlined(schema)}}


def _continues(previous: Json, detail: Json) -> bool:
    same = all(previous.get(key) == detail.get(key) for key in ("type", "index"))
    return same and "data" not in detail  # encrypted details come whole


def _joined(fragments: list[Json]) -> Json:
    detail = dict(fragments[0])
    for fragment in fragments[1:]:
        detail |= {key: value for key, value in fragment.items() if value}
    for key in detail.keys() & {"text", "summary"}:
        detail[key] = "".join(fragment.get(key) or "" for fragment in fragments)
    return detail


def _usage(usage: Json) -> Usage:
    details, prompt = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
    spellings = ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens")
    cached = details.get("cached_tokens") or max(usage.get(name) or 0 for name in spellings)
    # Some hosts count reasoning only in the total.
    output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt)
    return Usage(prompt, output, cached, details.get("cache_write_tokens") or 0)
