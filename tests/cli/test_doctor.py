import time

import pytest

from proteus_bot import Bot, Settings, llm
from proteus_bot.cli.doctor_checks import (
    check_agent,
    check_embedder,
    check_models,
    check_store,
    check_telegram,
)
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator, calls
from tests.documents.embedding_host import EmbeddingHost
from tests.kit import COMMAND, ended, free_port
from tests.redis_server import RedisServer

HOOK, OTHER_HOOK = "https://bot.example/secret-path", "https://old.example/secret-path"


async def report(check, variables):
    findings = check(Settings.load(variables))
    return "\n".join([f"{f.level} {f.subject}: {f.text}" async for f in findings])


async def doctor(spawn, env):
    code, out, err = await ended(await spawn(*COMMAND, "doctor", env=env))
    return code, out + err


async def test_a_healthy_bot_passes_and_is_not_disturbed(run_bot, tmp_path, spawn):
    tester = await run_bot(Bot(), "Still here.", store=SQLiteStore(tmp_path / "data/7000000001.db"))
    async with ModelServer(FakeModel(calls("order_status", id=42))) as host:
        await tester.telegram.until(lambda: tester.telegram.is_connected)
        code, output = await doctor(spawn, env=tester.telegram.env | host.env())
    assert code == 0, output
    assert [line.split()[0] for line in output.splitlines()] == ["ok"] * 5
    assert "7000000001.db answers" in output
    assert len(tester.telegram.calls_to("getUpdates")) == 1
    assert (await tester.say("Hello")).text == "Still here."


async def test_failures_have_remedies_and_show_no_secret(tmp_path, spawn):
    refusal = llm.AuthError("Wrong key fake-model-key\x1b[2J")
    async with TelegramSimulator() as telegram, ModelServer(FakeModel(refusal)) as host:
        env = telegram.env | host.env() | {"TELEGRAM_BOT_TOKEN": "1:a-revoked-token"}
        code, output = await doctor(spawn, env=env)
    assert code == 1
    assert "Copy it again from @BotFather" in output
    assert "Check the API key" in output
    assert not any(text in output for text in ("a-revoked-token", "fake-model-key", "\x1b"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("wanted", "actual", "expected"),
    [
        ("", OTHER_HOOK, "FAIL Webhook: Telegram posts to old.example. A webhook is set"),
        (HOOK, OTHER_HOOK, "FAIL Webhook: Telegram posts to an address at old.example"),
        (HOOK, "", "warn Webhook: Telegram has none yet"),
        (HOOK, HOOK, "ok Webhook"),
    ],
)
async def test_webhook_conflicts(wanted, actual, expected):
    async with TelegramSimulator() as telegram:
        telegram.define("getWebhookInfo", lambda _: {"url": actual})
        text = await report(check_telegram, telegram.env | {"WEBHOOK_URL": wanted})
    assert expected in text
    assert "secret-path" not in text


@pytest.mark.parametrize(
    ("error", "age", "waiting", "level", "remedy"),
    [
        ("SSL error {certificate verify failed}", 5, 3, "FAIL", "whole chain"),
        ("Wrong response from the webhook: 404 Not Found", 5, 1, "FAIL", "path of WEBHOOK_URL"),
        ("Connection refused", 5, 0, "warn", "firewall"),
        ("Connection refused", 86400, 0, "ok", ""),
    ],
)
async def test_the_last_webhook_error(error, age, waiting, level, remedy):
    info = {"url": HOOK, "pending_update_count": waiting, "last_error_message": error}
    async with TelegramSimulator() as telegram:
        telegram.define("getWebhookInfo", lambda _: info | {"last_error_date": time.time() - age})
        text = await report(check_telegram, telegram.env | {"WEBHOOK_URL": HOOK})
    assert f"{level} Delivery" in text
    assert error in text
    assert remedy in text


async def test_privacy_mode_is_a_warning():
    async with TelegramSimulator(privacy_mode=True) as telegram:
        assert "warn Groups: Privacy mode is on" in await report(check_telegram, telegram.env)


async def test_a_working_fallback_does_not_hide_a_model_that_calls_no_tools():
    async with ModelServer(FakeModel("It has shipped.", calls("order_status", id=42))) as host:
        fallback = {k.replace("LLM_", "LLM_FALLBACK_"): v for k, v in host.env("anthropic").items()}
        first, second = (await report(check_models, host.env() | fallback)).splitlines()
    assert first.startswith("FAIL Model")
    assert "did not call the tool" in first
    assert second.startswith("ok Fallback")


async def test_the_bots_own_tools_are_sent_and_a_refused_one_is_named():
    def chart(point: tuple[int, int]) -> None:
        """Draw."""

    def step(request):
        if any(tool.name == "chart" for tool in request.tools):
            return llm.BadRequestError("Invalid schema for function 'chart': too odd")
        return calls("order_status", id=42)

    async with ModelServer(FakeModel(default=step)) as host:
        text = await report(
            lambda found: check_agent(Bot(tools=[chart], settings=found)), host.env()
        )
    assert text.startswith("FAIL Model")
    assert "refuses the tool chart" in text
    assert "too odd" in text


async def test_a_redis_that_can_lose_data(tmp_path):
    with RedisServer(tmp_path, "appendonly no", "maxmemory-policy allkeys-lru") as redis:
        text = await report(check_store, {"REDIS_URL": redis.url})
    assert "`appendonly yes`" in text
    assert "`maxmemory-policy noeviction`" in text


async def test_stores_that_cannot_be_used(tmp_path):
    (tmp_path / "local.db").write_text("Not a database, though long enough to pass for one.")
    for variables in [
        {"REDIS_URL": f"redis://:hunter2hunter2@127.0.0.1:{free_port()}"},
        {"PROTEUS_DATA_DIR": str(tmp_path)},
        {"PROTEUS_DATA_DIR": str(tmp_path / "local.db" / "below")},
    ]:
        text = await report(check_store, variables)
        assert text.startswith("FAIL Store")
        assert "hunter2" not in text


@pytest.mark.parametrize(("status", "expected"), [(200, "ok Search: small"), (404, "FAIL Search")])
async def test_the_embedding_host(aiohttp_server, status, expected):
    host = await EmbeddingHost().start(aiohttp_server)
    host.status = status
    assert (await report(check_embedder, host.env)).startswith(expected)
    assert await report(check_embedder, {}) == ""
