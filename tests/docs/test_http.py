"""The examples of a bot inside another web application."""

from tests.docs.scenarios import scenario


@scenario("http.md", "In your own app")
async def test_a_mounted_bot_answers(example, host, aiohttp_client, monkeypatch):
    token = "a-token-that-is-long-enough-for-the-test"
    monkeypatch.setenv("PROTEUS_API_TOKEN", token)
    host.model.queue("Hello, Ada.")
    client = await aiohttp_client(example.load().app)
    body = {"session_id": "ada", "message": "Hi"}
    assert (await client.post("/chat", json=body)).status == 401
    response = await client.post("/chat", json=body, headers={"Authorization": f"Bearer {token}"})
    assert await response.json() == {"status": "reply", "text": "Hello, Ada."}


@scenario("http.md", "In your own app", 2)
async def test_any_framework_gets_a_status_and_a_body(example, run_bot):
    docs = example.load()
    await run_bot(docs.bot, "Hello, Ada.")
    assert await docs.answer("ada", "Hi") == (200, {"status": "reply", "text": "Hello, Ada."})
    status, body = await docs.answer("", "Hi")
    assert status == 400
    assert "session_id" in body["error"]
