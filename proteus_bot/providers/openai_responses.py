"""OpenAI's Responses API, with nothing stored on the host."""

from collections.abc import Iterator

from proteus_bot.llm import Media, Message, Request, ToolSpec, Usage
from proteus_bot.providers.adapter import Adapter, cache_key_of, forbids_calls, function_of
from proteus_bot.providers.answer import Answer, RawCall, parse_arguments
from proteus_bot.providers.codec import Json, dumps
from proteus_bot.providers.failures import Failure
from proteus_bot.providers.history import PDF, data_uri, instructions
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.schemas import inlined


class _ResponsesAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[str, Json] = {}
        self._in_message = False  # whether the message under way has given text

    def _read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._say(event["delta"])
            case "response.output_item.added":
                self._in_message = False
            case "response.output_item.done":
                self._add(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end({"status": event["type"].partition(".")[2]} | event["response"])
            case "error":
                raise Failure(event)
            case None if "output" in event:
                self._end(event)

    def _say(self, text: str) -> None:
        if self._has_text and not self._in_message:
            self._fresh.append("\n\n")
        self._fresh.append(text)
        self._in_message = True

    def _add(self, item: Json) -> None:
        self._items[_identity(item)] = item
        if item["type"] == "message":
            self._in_message = False

    def _end(self, response: Json) -> None:
        if response.get("error") or response.get("status") in ("failed", "cancelled"):
            raise Failure(response.get("error") or "the host gave up on the answer")
        # Either the events or the final list may lack items. The list has their order.
        final = {_identity(item): item for item in response.get("output") or ()}
        if len(final) >= len(self._items):
            self._items = {key: self._items.get(key, item) for key, item in final.items()}
        else:
            self._items |= {key: item for key, item in final.items() if key not in self._items}
        if text := "\n\n".join(filter(None, map(_text_of, self._items.values()))):
            self._settle_text(text)
        self.usage = _usage(response.get("usage") or {})
        self.finish, self.ended = "done", True
        parts = (part for item in self._items.values() for part in item.get("content") or ())
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter" or any(part.get("type") == "refusal" for part in parts):
            self.finish = "refused"
        elif response.get("status") == "incomplete":
            self.finish = "truncated"

    def _calls(self) -> Iterator[RawCall]:
        for item in self._items.values():
            if item["type"] == "function_call":
                yield item.get("call_id"), item.get("name"), item.get("arguments")

    def reasoning(self) -> list[Json] | None:
        """All the items, since reasoning must go back with the items that followed it."""
        items = list(self._items.values())
        thoughts = [item for item in items if item["type"] == "reasoning"]
        if thoughts and all(one.get("encrypted_content") or one.get("content") for one in thoughts):
            return items
        return _phased(items)  # a bare id refers to something that the host did not keep


class OpenAIResponses(Adapter):
    """Any host with `/responses`. `base_url` ends in `/v1`."""

    _path = "/responses"
    _answer = _ResponsesAnswer
    _history_field = "input"

    def _tool(self, spec: ToolSpec) -> Json:
        return {"type": "function", **function_of(spec), "strict": False}

    def _unbound(self, data: list[Json]) -> list[Json] | None:
        return _phased(data)

    def _opening(self, request: Request, quirks: Quirks) -> list[Json]:
        if system := instructions(request):  # the `instructions` field would not be cached
            return [{"role": "system" if quirks.system_role else "user", "content": system}]
        return []

    def _write(self, messages: list[Message], quirks: Quirks) -> list[Json]:
        return [item for message in messages for item in _items(message)]

    def _body(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        return {
            "store": False,
            "include": ["reasoning.encrypted_content"] if quirks.encrypted_reasoning else None,
            "stream": stream or None,
            "max_output_tokens": request.max_tokens or self.max_tokens,
            "temperature": request.temperature if quirks.temperature else None,
            "tool_choice": "none" if forbids_calls(request, quirks) else None,
            "text": _text_format(request.schema) if quirks.schema == "native" else None,
            "prompt_cache_key": cache_key_of(request, quirks),
        }


def _identity(item: Json) -> str:
    """A call is told by its own fields, as some proxies give it a new `id` in each event."""
    if item["type"] == "function_call" and item.get("call_id"):
        written = item.get("arguments")  # its spacing may change from one event to the next
        parsed = parse_arguments(written) if isinstance(written, str) else None
        return f"{item['call_id']} {item.get('name')} {written if parsed is None else parsed}"
    return str(item.get("id") or item)


def _text_of(item: Json) -> str:
    content = item.get("content") if item["type"] == "message" else None
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content or ())


def _phased(items: list[Json]) -> list[Json] | None:
    """The messages and calls, with no id that ties them to reasoning. None if none has a phase."""
    if not any(item.get("phase") for item in items):
        return None
    fields = ("type", "role", "phase", "call_id", "name", "arguments")
    return [
        {name: item[name] for name in fields if item.get(name)}
        | ({"content": _text_of(item)} if item["type"] == "message" else {})
        for item in items
        if item["type"] == "function_call" or _text_of(item)
    ]


def _items(message: Message) -> list[Json]:
    if message.results:
        return [
            {"type": "function_call_output", "call_id": result.call_id, "output": result.text}
            for result in message.results
        ]
    if message.media:
        text = [{"type": "input_text", "text": message.text}] if message.text else []
        return [{"role": "user", "content": [*text, *map(_part, message.media)]}]
    calls = [{"call_id": call.id, "name": call.name} for call in message.tool_calls]
    if message.reasoning:
        ours = iter(calls)
        return [
            i | next(ours) if i["type"] == "function_call" else i for i in message.reasoning.data
        ]
    said = {"type": "message", "role": message.role, "content": message.text}
    return ([said] if message.text else []) + [
        {"type": "function_call", **named, "arguments": dumps(call.arguments).decode()}
        for named, call in zip(calls, message.tool_calls, strict=True)
    ]


def _part(media: Media) -> Json:
    uri = data_uri(media)
    if media.mime_type == PDF:
        return {"type": "input_file", "filename": media.name or "document.pdf", "file_data": uri}
    return {"type": "input_image", "image_url": uri, "detail": "auto"}


def _text_format(schema: Json | None) -> Json | None:
    if schema is None:
        return None
    named = {"type": "json_schema", "name": "answer", "strict": False}
    return {"format": named | {"schema": inlined(schema)}}


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )
