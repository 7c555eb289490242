"""The examples of a bot inside another program."""

import aiohttp
import pytest

from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, TelegramSimulator
from tests.docs.scenarios import scenario
from tests.embedding.kit import point_at, serving


@pytest.mark.parametrize("webhook_url", ["https://bot.example/telegram", None])
@scenario("embedding.md", "FastAPI")
async def test_fastapi_serves_the_bot_on_one_port(example, webhook_url):
    docs = example.load()
    async with TelegramSimulator() as telegram:
        model = FakeModel(default="Hello, Ada.")
        point_at(telegram, docs.bot, model, SQLiteStore(None), webhook_url=webhook_url)
        async with serving(docs.app) as address:
            assert docs.bot.port is None
            telegram.webhook.replicas = [f"{address}/telegram"]
            telegram.private().send("Hi")
            assert (await telegram.private().reply()).text == "Hello, Ada."
            assert bool(telegram.calls_to("getUpdates")) == (webhook_url is None)
            async with aiohttp.request("POST", f"{address}/telegram", json={}) as response:
                assert response.status == 401


@scenario("embedding.md", "aiohttp")
async def test_a_mounted_bot_answers(example, host, aiohttp_client, monkeypatch):
    token = "a-token-that-is-long-enough-for-the-test"
    monkeypatch.setenv("PROTEUS_API_TOKEN", token)
    host.model.queue("Hello, Ada.")
    client = await aiohttp_client(example.load().app)
    body = {"session_id": "ada", "message": "Hi"}
    assert (await client.post("/chat", json=body)).status == 401
    response = await client.post("/chat", json=body, headers={"Authorization": f"Bearer {token}"})
    assert await response.json() == {"status": "reply", "text": "Hello, Ada."}


@scenario("http.md", "From your own server")
async def test_any_framework_gets_a_status_and_a_body(example, run_bot):
    docs = example.load()
    await run_bot(docs.bot, "Hello, Ada.")
    assert await docs.answer("ada", "Hi") == (200, {"status": "reply", "text": "Hello, Ada."})
    status, body = await docs.answer("", "Hi")
    assert status == 400
    assert "session_id" in body["error"]
