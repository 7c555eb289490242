"""An `/embeddings` server whose model knows a few synonyms."""

import asyncio

from aiohttp import web

TOPICS = [("refund", "money"), ("parcel", "shipment"), ("open", "visit")]


class EmbeddingHost:
    def __init__(self):
        self.requests, self.keys = [], set()
        self.status, self.padding = 200, 0
        self.refuses = lambda texts: False
        self.answering = asyncio.Event()
        self.answering.set()

    async def start(self, aiohttp_server):
        app = web.Application()
        app.router.add_post("/v1/embeddings", self._embed)
        self.base_url = str((await aiohttp_server(app)).make_url("/v1"))
        self.env = {"LLM_EMBED_MODEL": "small", "LLM_EMBED_BASE_URL": self.base_url}
        return self

    @property
    def texts(self):
        return [text for request in self.requests for text in request]

    async def _embed(self, request):
        texts = (await request.json())["input"]
        self.requests.append(texts)
        self.keys.add(request.headers.get("authorization"))
        await self.answering.wait()
        if (status := 400 if self.refuses(texts) else self.status) != 200:
            return web.json_response({"error": {"message": "Not now"}}, status=status)
        data = [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(texts)]
        return web.json_response({"data": data[::-1]})

    def _vector(self, text):
        topics = [9 * any(word in text.lower() for word in topic) for topic in TOPICS]
        return [*topics, 1, *[0] * self.padding]
