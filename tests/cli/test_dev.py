import asyncio
import sys

import pytest

from proteus_bot.cli.dev import has_screen
from proteus_bot.testing import FakeModel, ModelServer, TelegramSimulator
from tests.kit import free_port, write_env_file
from tests.playground.kit import BOB, command, page_at, playground

APP = """\
from shop.words import VERSION

from proteus_bot import Bot

bot = Bot()


@bot.tool(confirm=True)
def version() -> str:
    return VERSION


bot.run()
"""


async def test_with_no_token_run_or_dev_opens_the_playground(tmp_path):
    async with command(tmp_path, "run", "--or-dev") as (process, said, url), page_at(url) as page:
        assert "@BotFather" in said
        await page.phase("running")
        assert page.view["about"]["model"] is None
        group = page.view["chats"][-1]["id"]

        await page.act("send", chat=group, user=BOB, text="@playground_bot Order a pizza")
        card = await page.message("Approve order_pizza?", group)
        assert await page.approve(card, chat=group)  # Ada is told that it is not hers to decide
        await page.approve(card, chat=group, user=BOB)
        [turn] = await page.until(lambda v: [t for t in v["turns"] if t["status"] == "done"])
        [call] = turn["calls"]
        assert (call["policy"], call["decided_by"], call["outcome"]) == ("ask", str(BOB), "ok")
        assert turn["usage"]["output_tokens"]

        await page.act("send", text="Tell a long story")
        await page.until(lambda view: view["chats"][0]["draft"])
        await page.act("stop")
        await page.until(lambda view: view["turns"][-1]["status"] == "stopped")
    assert process.returncode == 0
    assert not list(tmp_path.iterdir())


async def test_a_card_outlives_a_broken_save_and_a_reload(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "shop").mkdir()
    words = tmp_path / "shop" / "words.py"
    words.write_text("VERSION = 'first'")
    async with playground(tmp_path, "app.py") as page:
        await page.phase("running")
        await page.act("send", text=page.view["about"]["tools"]["version"])
        card = await page.message("Approve version?")

        words.write_text("VERSION = ")
        await page.phase("stale")
        assert "SyntaxError" in page.view["error"]
        await page.act("send", chat=BOB, text="Still there?")
        await page.message("scripted stand-in", BOB)

        words.write_text("VERSION = 'second'")
        await page.phase("running")
        assert page.view["error"] is None
        await page.approve(card)
        await page.message("second")


async def test_of_the_real_settings_it_uses_only_the_model(tmp_path):
    async with TelegramSimulator() as real, ModelServer(FakeModel("A real answer.")) as host:
        settings = real.env | host.env()
        settings |= {
            "WEBHOOK_URL": f"{real.url}/hook",
            "REDIS_URL": f"redis://127.0.0.1:{free_port()}",
            "PROTEUS_DATA_DIR": "precious",
            "PROTEUS_ALLOWED_USERS": "5",
        }
        write_env_file(tmp_path, settings)
        async with playground(tmp_path) as page:
            await page.act("send", text="Hello")
            await page.message("A real answer.")
            assert page.view["about"]["model"] == settings["LLM_MODEL"]
    assert (real.calls, real.refusals) == ([], [])
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


async def test_a_self_starting_app_is_refused_and_no_bot_outlives_a_kill(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed playground cannot clear its store away
    app = tmp_path / "app.py"
    app.write_text("import asyncio, proteus_bot\nasyncio.run(proteus_bot.Bot().start())")
    async with command(tmp_path, "dev", "--port=0", "app.py") as (process, _, url):
        async with page_at(url) as page:
            await page.phase("down")
            assert "__main__" in page.view["error"]
            app.write_text("import proteus_bot\nbot = proteus_bot.Bot()")
            await page.phase("running")
        process.kill()
        # The bot's process shares this pipe, which therefore ends only when that has gone too.
        await asyncio.wait_for(process.stdout.read(), 60)


@pytest.mark.parametrize(
    ("is_terminal", "display", "opens"),
    [(True, ":0", True), (True, "", False), (False, ":0", False)],
)
def test_a_browser_needs_a_terminal_and_a_display(monkeypatch, is_terminal, display, opens):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert has_screen() is opens
