import os
from functools import partialmethod

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from proteus_bot import Bot, ConfigError, Settings, TelegramError
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.telegram.api import BotApi
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from tests.telegram.kit import JPEG, pictures
from tests.telegram.proxies import Proxy


@pytest.fixture(autouse=True)
def _no_proxy_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
@pytest.mark.parametrize("variable", ["ALL_PROXY", "TELEGRAM_PROXY"])
async def test_calls_downloads_and_the_model_go_through_a_proxy(monkeypatch, scheme, variable):
    model = FakeModel("Through")
    async with Proxy(scheme) as proxy, TelegramSimulator() as telegram, ModelServer(model) as host:
        proxy.ports = {"telegram.invalid": URL(telegram.url).port}
        variables = telegram.env | host.env() | {"PROTEUS_ALLOWED_USERS": "*", variable: proxy.url}
        variables["TELEGRAM_API_URL"] = "http://telegram.invalid"
        if variable == "ALL_PROXY":  # TELEGRAM_PROXY leaves the model's host alone
            monkeypatch.setenv(variable, proxy.url)
            proxy.ports["model.invalid"] = host.port
            variables["LLM_BASE_URL"] = "http://model.invalid/v1"
        async with Bot(settings=Settings.load(variables), store=SQLiteStore(None)):
            chat = telegram.private()
            chat.send_document(b"Notes", "a.txt")
            assert (await chat.reply()).text == "Through"
    assert "Notes" in model.requests[0].messages[0].text


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_refuses_is_named_and_no_secret_is(start, scheme):
    async with Proxy(scheme) as proxy:
        with pytest.raises(ConfigError, match="TELEGRAM_PROXY") as raised:
            await start(
                telegram_proxy=proxy.url.replace("proxy-password", "wrong-password"),
                telegram_api_url="http://telegram.invalid",
            )
    assert "wrong-password" not in str(raised.value)
    assert "simulated-token" not in str(raised.value)


async def test_a_local_server_hands_over_files_on_disk(start):
    tester = await start(telegram=TelegramSimulator(local=True))
    tester.chat.send_photo(JPEG)
    await tester.chat.reply()
    assert pictures(tester) == [JPEG]
    assert not tester.telegram.calls_to("download")


async def test_a_local_server_whose_folder_is_not_shared_is_explained(start, tmp_path, caplog):
    tester = await start()
    path = tmp_path / tester.telegram.token / "photo.jpg"
    tester.telegram.define("getFile", lambda params: {"file_path": str(path)})
    tester.chat.send_photo(JPEG)
    assert "could not download" in (await tester.chat.reply()).text
    assert "at the same path" in caplog.text
    assert tester.telegram.token not in caplog.text


@pytest.mark.parametrize(("status", "is_transient"), [(413, False), (403, True), (200, True)])
async def test_a_gateway_page_is_retried_unless_it_says_too_large(
    aiohttp_raw_server, status, is_transient
):
    async def gateway(request):
        return web.Response(status=status, text="<html></html>")

    api = BotApi("1:token", str((await aiohttp_raw_server(gateway)).make_url("")))
    with pytest.raises(TelegramError) as raised:
        await api.call("sendDocument")
    await api.close()
    assert raised.value.is_transient == is_transient


async def test_instrumentation_of_aiohttp_never_sees_the_token(run_bot, monkeypatch):
    seen, make, watcher = [], aiohttp.ClientSession.__init__, aiohttp.TraceConfig()

    async def note(session, context, request):
        seen.append(request.url)

    watcher.on_request_start.append(note)
    monkeypatch.setattr(
        aiohttp.ClientSession, "__init__", partialmethod(make, trace_configs=[watcher])
    )
    tester = await run_bot(Bot(), "Hello.")
    assert (await tester.say("Hi")).text == "Hello."
    assert not seen
