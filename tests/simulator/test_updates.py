import asyncio

from aiohttp import web


async def test_an_offset_confirms_what_is_below_it(telegram, api, chat):
    for text in "abc":
        chat.send(text)
    _, second = await api.result("getUpdates", limit=2)
    [third] = await api.result("getUpdates", offset=second["update_id"] + 1)
    offset = third["update_id"] + 1
    assert await api.result("getUpdates", offset=offset) == []
    await telegram.restart_update_ids()
    chat.send("d")
    assert [update["update_id"] for update in await api.result("getUpdates", offset=offset)] == [1]


async def test_the_older_poll_loses(telegram, api, chat):
    older = asyncio.create_task(api.error("getUpdates", timeout=30))
    await telegram.until(lambda: telegram.is_connected)
    newer = asyncio.create_task(api.result("getUpdates", timeout=30))
    assert "terminated by other getUpdates" in await older
    chat.send("hi")
    assert len(await newer) == 1


async def test_allowed_updates_persist_and_updates_expire(telegram, api, chat, clock):
    await api.result("getUpdates", allowed_updates=["message", "callback_query"])
    message = chat.send("a")
    chat.edit(message, "b")
    chat.press_data("x", message=message)
    clock.time += 151
    [update] = await api.result("getUpdates")
    assert update["message"]["text"] == "a"


async def test_the_bot_can_answer_a_pushed_message(telegram, api):
    chat = {"id": 9, "type": "private"}
    telegram.push({"message": {"message_id": 4, "from": {"id": 9}, "chat": chat}})
    telegram.push({"message": "nonsense"})
    assert len(await api.updates()) == 2
    await api.result("sendMessage", chat_id=9, text="a", reply_parameters={"message_id": 4})
    assert telegram.chat(9).texts == ["a"]


async def test_a_webhook_gets_each_update_in_order_until_it_confirms(
    telegram, api, chat, aiohttp_raw_server
):
    posts = []

    async def receive(request):
        assert request.headers["X-Telegram-Bot-Api-Secret-Token"] == "s3"
        posts.append(request.path + (await request.json())["message"]["text"])
        return web.Response(status=503 if len(posts) < 3 else 200)

    server = await aiohttp_raw_server(receive)
    telegram.webhook.replicas = [str(server.make_url(path)) for path in ("/1", "/2")]
    telegram.webhook.duplicates = 1
    chat.send("a")
    await api.result("setWebhook", url=str(server.make_url("/")), secret_token="s3")
    chat.send("b")
    await telegram.until(lambda: not telegram.pending_updates)
    assert posts == ["/1a", "/2a", "/1a", "/2a", "/1b", "/2b"]
    assert "503 Service Unavailable" in (await api.result("getWebhookInfo"))["last_error_message"]
    assert "webhook is active" in await api.error("getUpdates")
    await api.result("deleteWebhook")
    chat.send("c")
    assert [message["text"] for message in await api.updates()] == ["c"]
