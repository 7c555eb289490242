"""Ollama's own API. Unlike its `/v1`, it lets the caller size the context window."""

from collections.abc import Iterator
from dataclasses import dataclass

from proteus_bot.llm import Message, Request, ToolSpec, Usage
from proteus_bot.providers.adapter import Adapter
from proteus_bot.providers.answer import Answer, RawCall
from proteus_bot.providers.codec import Json
from proteus_bot.providers.history import IMAGES, base64_of, instructions
from proteus_bot.providers.quirks import Quirks
from proteus_bot.providers.schemas import inlined
from proteus_bot.providers.tool_schemas import limited_to, portable

_ROOM_FOR_ANSWER = 4096
# Of a parameter's schema, Ollama drops every other keyword without a word.
_KEPT = frozenset({"anyOf", "type", "items", "description", "enum", "properties", "required"})


class _OllamaAnswer(Answer):
    def __init__(self) -> None:
        super().__init__()
        self._tool_calls: list[Json] = []
        self._thinking: list[str] = []

    def _read(self, event: Json) -> None:
        message = event.get("message") or {}
        if text := message.get("content"):
            self._fresh.append(text)
        if thinking := message.get("thinking"):
            self._thinking.append(thinking)
        for call in message.get("tool_calls") or ():
            if not (
                call.get("id") and call in self._tool_calls
            ):  # a proxy may repeat it at the end
                self._tool_calls.append(call)
        if event.get("done"):
            self.finish = "truncated" if event.get("done_reason") == "length" else "done"
            counts = ("prompt_eval_count", "eval_count", "prompt_eval_cached_count")
            self.usage = Usage(*(event.get(name) or 0 for name in counts))
            self.ended = True

    def _calls(self) -> Iterator[RawCall]:
        for call in self._tool_calls:
            yield call.get("id"), call["function"].get("name"), call["function"].get("arguments")

    def reasoning(self) -> str:
        return "".join(self._thinking)


@dataclass(kw_only=True, eq=False)
class Ollama(Adapter):
    """`base_url` has no `/v1`."""

    context_tokens: int = 32_000
    """The budget for the prompt. The window is this plus room for the answer."""

    provider_name = "ollama"
    _path = "/api/chat"
    _answer = _OllamaAnswer
    _media = IMAGES

    def _tool(self, spec: ToolSpec) -> Json:
        parameters = limited_to(_KEPT, portable(spec.parameters))
        description = f"{spec.description}\n{parameters.pop('description', '')}".strip()
        function = {"name": spec.name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def _opening(self, request: Request, quirks: Quirks) -> list[Json]:
        return [{"role": "system", "content": system}] if (system := instructions(request)) else []

    def _write(self, messages: list[Message], quirks: Quirks) -> list[Json]:
        return [part for message in messages for part in _write(message)]

    def _body(self, request: Request, quirks: Quirks, stream: bool) -> Json:
        options = {
            # The same for every request, because a change makes Ollama load the model again.
            "num_ctx": self.context_tokens + (self.max_tokens or _ROOM_FOR_ANSWER),
            "num_predict": request.max_tokens or self.max_tokens,
            "temperature": request.temperature,
        }
        native = request.schema if quirks.schema == "native" else None
        return {
            "stream": stream,
            "options": {name: value for name, value in options.items() if value is not None},
            # Otherwise a prompt that is too long loses its oldest messages without a word.
            "truncate": False,
            "shift": False,
            "format": native and inlined(native),
        }


def _write(message: Message) -> list[Json]:
    if message.results:
        return [
            {"role": "tool", "tool_call_id": r.call_id, "tool_name": r.name, "content": r.text}
            for r in message.results
        ]
    written: Json = {"role": message.role, "content": message.text}
    if message.media:
        written["images"] = [base64_of(media) for media in message.media]
    if message.reasoning:
        written["thinking"] = message.reasoning.data
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return [written]
