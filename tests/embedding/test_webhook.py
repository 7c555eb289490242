import asyncio
import json
import math
import signal
import sys
from types import MappingProxyType

import pytest
from aiohttp import web
from starlette.datastructures import Headers

from proteus_bot import ConfigError
from proteus_bot.settings import Settings
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.telegram.webhook import MAX_BODY
from tests.embedding.kit import HEADER, outage, point_at, update_of
from tests.kit import ROOT, end, free_port, until

BODY = json.dumps(update_of("Héllo"), ensure_ascii=False)
SIGNED = {HEADER: "secret"}
URL = "https://bot.example/telegram"


@pytest.mark.parametrize("body", [BODY, BODY.encode(), bytearray(BODY.encode())], ids=type)
async def test_any_headers_and_any_body_store_it_once(body, start, bot, telegram, model):
    await start(webhook_secret="secret")
    for headers in [
        SIGNED,
        {HEADER.upper(): "secret"},
        {HEADER.lower().encode(): b"secret"},
        MappingProxyType({"Host": "bot.example", HEADER.lower(): "secret"}),
        Headers(SIGNED),
    ]:
        status = await bot.webhook(body, headers)
        assert (type(status), status) == (int, 200)
    await telegram.private().reply()
    await bot.stop()
    assert str(model.requests[-1].messages).count("Héllo") == 1


async def test_each_refusal_has_its_status(start, bot, telegram, any_store):
    assert await bot.webhook(BODY, SIGNED) == 503
    await start(any_store, webhook_secret="secret")
    for headers in [{}, {HEADER: ""}, {HEADER: "é"}, {HEADER: None}]:
        assert await bot.webhook(BODY, headers) == 401
    assert await bot.webhook(" " * (MAX_BODY + 1), SIGNED) == 413
    assert await bot.webhook("Not JSON", SIGNED) == 200
    with pytest.raises(TypeError, match="bytes or text, and got dict"):
        await bot.webhook(json.loads(BODY), SIGNED)
    with outage(any_store):
        assert await bot.webhook(BODY, SIGNED) == 503
    await bot.stop()
    assert await bot.webhook(BODY, SIGNED) == 503
    assert not telegram.private().messages


async def test_with_no_webhook_set_the_log_says_what_to_do_once(start, bot, caplog):
    await start(receive=True)
    assert [await bot.webhook(BODY, SIGNED) for _ in range(2)] == [401, 401]
    assert caplog.text.count("Set WEBHOOK_URL") == 1


async def test_posts_during_a_stop_are_stored_or_refused(start, bot, telegram, any_store):
    await start(any_store, webhook_secret="secret")
    stop, posts = asyncio.create_task(bot.stop()), {}
    while not stop.done() and len(posts) < 200:
        chat = telegram.private(2000 + len(posts))
        body = json.dumps(update_of("Hello", user=chat.id))
        posts[chat] = asyncio.create_task(bot.webhook(body, SIGNED))
        await asyncio.sleep(0)
    await stop
    assert set(await asyncio.gather(*posts.values())) <= {200, 503}
    await bot.start(receive=False)
    stored = [chat for chat, post in posts.items() if post.result() == 200]
    assert stored
    await telegram.until(lambda: all(chat.messages for chat in stored), timeout=60)


async def test_it_can_be_called_from_another_threads_loop(start, bot, telegram):
    await start(webhook_secret="secret")
    assert await asyncio.to_thread(asyncio.run, bot.webhook(BODY, SIGNED)) == 200
    assert (await telegram.private().reply()).text == "OK"


async def test_the_aiohttp_route_of_a_stopped_bot_gives_503(bot, aiohttp_client):
    bot.settings = Settings(webhook_url=URL)
    app = web.Application()
    app.add_routes(bot.routes())
    assert (await (await aiohttp_client(app)).post("/telegram", data=BODY)).status == 503


async def test_a_plain_script_still_serves_its_own_webhook(bot, telegram, model):
    point_at(telegram, bot, model, SQLiteStore(None), webhook_url=URL)
    vars(bot.settings)["port"] = 0  # in place of the default, which may be taken here
    async with bot:
        telegram.webhook.replicas = [f"http://127.0.0.1:{bot.port}/telegram"]
        telegram.private().send("Hello")
        assert (await telegram.private().reply()).text == "OK"


async def test_a_worker_starts_if_the_others_have_set_the_webhook(start, bot, telegram):
    telegram.fail("setWebhook", 429, retry_after=0, times=math.inf)
    with pytest.raises(ConfigError, match="Too Many Requests"):
        await start(receive=True, webhook_url=URL, port=0)
    telegram.webhook.set({"url": URL})
    await start(receive=True, webhook_url=URL, port=0)
    assert await bot.webhook(BODY, {HEADER: bot.settings.webhook_token}) == 200


async def test_uvicorns_workers_share_the_work_and_open_no_port(
    spawn, telegram, redis_url, tmp_path
):
    port = free_port()
    env = telegram.env | {
        "WEBHOOK_URL": f"http://127.0.0.1:{port}/telegram",
        "REDIS_URL": redis_url,
        "PROTEUS_NAME": tmp_path.name,
        "PROTEUS_ALLOWED_USERS": "*",
        "PYTHONPATH": str(ROOT),
    }
    options = ["--port", str(port), "--workers", "2", "--timeout-worker-healthcheck", "60"]
    server = await spawn(
        sys.executable, "-m", "uvicorn", "tests.embedding.app:app", *options, env=env
    )
    try:
        await until(lambda: len(list(tmp_path.glob("*.port"))) == 2)
        telegram.webhook.duplicates = 1
        chats = [telegram.private(2000 + number) for number in range(10)]
        for chat in chats:
            chat.send("Hello")
        await telegram.until(
            lambda: all(chat.messages for chat in chats) and not telegram.pending_updates, 60
        )
    finally:
        code = await end(server, signal.SIGTERM)
    assert code == 0
    assert [chat.texts for chat in chats] == [["OK"]] * 10
    assert [path.read_text() for path in tmp_path.glob("*.port")] == ["None", "None"]
