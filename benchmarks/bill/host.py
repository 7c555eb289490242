"""The model's host: it plays the answers, bills each request, and notes what was forgotten."""

import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from aiohttp import web
from aiohttp.test_utils import TestServer

from benchmarks.bill.prices import PRICES, Cache, Json, blocks_of, tokens_in
from benchmarks.bill.week import Exchange, filler, open_case
from proteus_bot.llm import Message, Response, ToolCall, Usage
from proteus_bot.testing.model_wires import WIRES

_WIRE = WIRES["anthropic"]
_REMEMBERED_TURNS = 10
_SUMMARY_TOKENS = 500  # the 400 words that the bot allows


@dataclass
class Bill:
    turns: int = 0
    cost: Counter[str] = field(default_factory=Counter)
    """By the names in `PRICES`, but for summaries, whose whole cost is under "summaries"."""
    needed: int = 0
    kept: int = 0


class Host:
    """Set `now` as the clock moves, and call `expect` before each question."""

    def __init__(self) -> None:
        self.now, self.bill = 0.0, Bill()
        self._cache = Cache()
        self._chats: dict[int, list[Exchange]] = defaultdict(list)
        self._chat: list[Exchange] = []

    def expect(self, exchange: Exchange) -> None:
        self._chat = self._chats[exchange.chat]
        self._chat.append(exchange)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application(client_max_size=1 << 25)
        app.router.add_post(_WIRE.path, self._serve)
        async with TestServer(app) as server:
            yield f"http://{server.host}:{server.port}"

    async def _serve(self, request: web.Request) -> web.Response:
        body = await request.json()
        message = await self._reply_to(body["messages"])
        said = message or Message.assistant(filler(f"summary {self.now}", _SUMMARY_TOKENS))
        response = Response(said, finish="tools" if said.tool_calls else "done")
        tokens = self._cache.charge(body, self.now)
        output = sum(map(tokens_in, _WIRE.whole(response)["content"]))
        usage = Usage(tokens.total(), output, tokens["read"], tokens["5m"] + tokens["1h"])
        for name, count in {**tokens, "output": output}.items():
            self.bill.cost[name if message else "summaries"] += round(count * PRICES[name])
        response = replace(response, usage=usage)
        if not body.get("stream"):
            return web.json_response(_WIRE.whole(response))
        events = [*_WIRE.opening(), _WIRE.text(response.text), *_WIRE.closing(response)]
        return web.Response(
            body=b"".join(map(_WIRE.frame, events)), content_type=_WIRE.content_type
        )

    async def _reply_to(self, messages: list[Json]) -> Message | None:
        """None for a request that is no part of the exchange, and so asks for a summary."""
        exchange, last = self._chat[-1], json.dumps(messages[-1])
        if exchange.question in last:
            await self._note_context(messages)
            if exchange.result_tokens:
                arguments = {"number": exchange.number, "tokens": exchange.result_tokens}
                call = ToolCall(f"toolu_{exchange.number}", open_case.__name__, arguments)
                return Message("assistant", "", tool_calls=(call,))
        elif f"(case {exchange.number})" not in last:
            return None
        return Message.assistant(exchange.answer)

    async def _note_context(self, messages: list[Json]) -> None:
        """A turn needs the ten before it, and its sitting's results and photos, word for word."""
        chat, prompt = self._chat, json.dumps(messages)
        sitting = chat[max(at for at, one in enumerate(chat) if one.is_after_pause) :]
        texts = [
            *(text for x in chat[:-1][-_REMEMBERED_TURNS:] for text in (x.question, x.answer)),
            *[await open_case(x.number, x.result_tokens) for x in sitting[:-1] if x.result_tokens],
        ]
        illustrated = [json.dumps(m) for m in messages if _has_photo(m)]
        found = [text in prompt for text in texts] + [
            any(x.question in message for message in illustrated) for x in sitting if x.has_photo
        ]
        self.bill.turns += 1
        self.bill.needed += len(found)
        self.bill.kept += sum(found)


def _has_photo(message: Json) -> bool:
    return any(block["type"] == "image" for block in blocks_of(message["content"]))
