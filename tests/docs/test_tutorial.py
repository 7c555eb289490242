"""The tutorial. Its files, commands and chats all come from the page."""

import ssl
from functools import partial

import pytest

from proteus_bot.testing import TelegramSimulator, calls
from tests.deploy import programs
from tests.docs.reader import PlaygroundChat, Reader, TelegramChat, press_ctrl_c, printed
from tests.kit import PATIENCE, ROOT, end, eventually, free_port, is_listening, write_env_file
from tests.playground.kit import page_at

CLONE = "/path/to/the/clone"


def echo(request):
    return request.messages[-1].results[0].text


@pytest.fixture
async def telegram():
    async with TelegramSimulator(timeout=PATIENCE, privacy_mode=True) as simulator:
        yield simulator


@pytest.fixture
async def reader(tmp_path, spawn, telegram, model_host):
    reader, model = Reader(tmp_path, spawn), model_host.env()
    # No step can reach Telegram itself, whatever the page comes to say.
    write_env_file(tmp_path, {"TELEGRAM_API_URL": telegram.url})
    reader.own_values = {
        CLONE: str(ROOT),
        "https://models.example/v1": model["LLM_BASE_URL"],
        "YOUR_KEY": model["LLM_API_KEY"],
        "YOUR_MODEL": model["LLM_MODEL"],
        "YOUR_TOKEN": telegram.token,
    }
    return reader


async def test_from_the_playground_to_telegram(reader, telegram, model_host):
    reader.commands()  # step 1 needs a package index
    await build_in_the_playground(reader, model_host.model)
    await go_to_telegram(reader, telegram, model_host.model)
    assert {block.heading for block in reader.unread} == {"9. Run two replicas"}


@pytest.mark.e2e
@pytest.mark.timeout(600)
async def test_from_nothing_to_deployed(reader, telegram, model_host, tmp_path):
    await reader.run(*reader.commands())
    assert str(tmp_path) in await reader.run("command -v proteus-bot")
    await build_in_the_playground(reader, model_host.model)
    await go_to_telegram(reader, telegram, model_host.model)
    await run_two_replicas(reader, telegram, model_host.model, tmp_path / "proxy")
    assert not reader.unread


async def build_in_the_playground(reader, model):
    reader.add_to("bot.py")
    playground = await reader.start(*reader.commands())
    async with page_at((await printed(playground, r"http://\S+"))[0]) as page:

        async def has_reloaded(condition):
            await page.until(lambda view: view["phase"] == "running" and condition(view))

        chat = PlaygroundChat(page)
        await page.phase("running")
        await reader.talk(chat)

        for tool in "find_order", "refund":
            reader.add_to("bot.py")
            await has_reloaded(lambda view, tool=tool: tool in view["about"]["tools"])
            await reader.talk(chat)

        reader.add_to("bot.py")
        await has_reloaded(lambda view: "Return an order" in str(view))
        await reader.talk(chat)

        reader.add_to("test_bot.py")
        reader.add_to("pytest.ini")
        report = await reader.run(*(f"{command} 2>&1" for command in reader.commands()))
        assert "1 passed" in report
        assert "Warning" not in report

        model.queue(calls("find_order", order_id=2), echo)
        reader.add_to(".env")
        await has_reloaded(lambda view: view["about"]["model"])
        await reader.talk(chat)
    await press_ctrl_c(playground)


async def go_to_telegram(reader, telegram, model):
    reader.add_to(".env")
    doctor, run = reader.commands()
    model.queue(calls("order_status", id=42))
    assert "Privacy mode is on" in await reader.run(doctor)

    bot, chat = await reader.start(run), telegram.private()
    link = await printed(bot, r"https://t\.me/\w+\?start=([\w-]+)")
    chat.send(f"/start {link[1]}")
    assert "own" in (await chat.reply()).text
    model.queue(calls("refund", order_id=1, reason="It leaks"))
    await reader.talk(TelegramChat(chat))
    await press_ctrl_c(bot)


async def run_two_replicas(reader, telegram, model, folder):
    redis, first, second, proxy = (free_port() for _ in range(4))
    folder.mkdir()
    programs.make_certificate(folder)
    telegram.webhook.ssl = ssl.create_default_context(cafile=folder / "fullchain.pem")
    # This wraps the shipped Caddyfile, and checks that it then stays on loopback.
    local = programs.caddy(
        folder, folder, proxy, [f"127.0.0.1:{first}", f"127.0.0.1:{second}"], serves_api=False
    )
    reader.own_values = {
        f"{CLONE}/deploy/Caddyfile": str(folder / "Caddyfile.test"),
        "bot.example.com": f"localhost:{proxy}",
        "6379": str(redis),
        "8081": str(first),
        "8082": str(second),
    }

    await printed(await reader.start(*reader.commands()), "eady to accept connections")
    await reader.run(*reader.commands())
    reader.add_to(".env")
    *replicas, caddy = reader.commands()
    doomed, _ = [await reader.start(command) for command in replicas]
    for port in first, second:
        await eventually(partial(is_listening, port))
    await reader.start(caddy, **local.options["env"])
    await eventually(local.is_ready)
    await telegram.until(lambda: telegram.webhook.url)

    model.queue(calls("order_status", id=42), echo)
    report = await reader.run(*reader.commands())
    assert "Telegram posts to localhost" in report
    assert "Redis answers, with AOF on and no eviction" in report

    await end(doomed)
    await reader.talk(TelegramChat(telegram.private()))
