"""A host that sends exactly the bytes that a test gives it, and shorthand for those bytes."""

import json

from aiohttp import web

from proteus_bot.llm import Message, Request, Restarted
from proteus_bot.providers import Anthropic, Ollama, OpenAICompat, OpenAIResponses

ADAPTERS = {
    "compat": OpenAICompat,
    "anthropic": Anthropic,
    "responses": OpenAIResponses,
    "ollama": Ollama,
}
HI = Request([Message.user("hi")])
KEY = "sk-very-secret"


class Host:
    """A reply is bytes, JSON, a (status, body, headers) tuple or an aiohttp handler."""

    def __init__(self):
        self.replies, self.bodies, self.requests, self.peers = [], [], [], []
        self.url = ""

    async def serve(self, request):
        self.requests.append(request)
        self.peers.append(request.transport.get_extra_info("peername"))
        is_json = request.content_type == "application/json"
        self.bodies.append(await (request.json() if is_json else request.post()))
        reply = self.replies.pop(0)
        if callable(reply):
            return await reply(request)
        status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
        body = body if isinstance(body, bytes) else json.dumps(body, indent=1).encode()
        return web.Response(status=status, body=body, headers=dict(*headers))


def sse(*events):
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {line}\n\n" for line in lines).encode()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def said(content="ok", **fields):
    return {"choices": [{"message": {"content": content, **fields}}]}


def refused(message, status=400, **fields):
    return status, {"error": {"message": message, **fields}}


async def ask(provider, request=HI, streamed=True):
    if not streamed:
        return await provider.complete(request)
    *events, last = [event async for event in provider.stream(request)]
    shown = ""
    for event in events:
        shown = "" if isinstance(event, Restarted) else shown + event.text
    assert shown == last.response.text
    return last.response
