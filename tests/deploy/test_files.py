"""The files that need an engine or an init system, checked as far as their own tools can."""

import asyncio
import json
import re
import shutil
import subprocess
import sys

import pytest

from proteus_bot import Bot
from tests.deploy.programs import DEPLOY, output_of, program


async def test_the_images_health_check_follows_the_bot(run_bot):
    _, *check = json.loads(re.search(r"HEALTHCHECK.*\n +CMD (.*)", _dockerfile())[1])
    tester = await run_bot(Bot(), port=0)
    env = {"PROTEUS_PORT": str(tester.bot.port)}

    async def is_healthy():
        process = await asyncio.create_subprocess_exec(sys.executable, *check, env=env)
        return await process.wait() == 0

    assert await is_healthy()
    await tester.bot.stop()
    assert not await is_healthy()


def test_the_image_copies_files_that_exist():
    for sources in re.findall(r"^COPY (?:--\S+ )?(.+) \S+$", _dockerfile(), re.MULTILINE):
        assert all("*" in name or (DEPLOY.parent / name).exists() for name in sources.split())


def _dockerfile():
    return (DEPLOY / "Dockerfile").read_text()


@pytest.mark.e2e
def test_compose_accepts_the_file_and_keeps_secrets_with_the_replicas(tmp_path):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy")
    (tmp_path / ".env").write_text("LLM_API_KEY=the-key\nPROTEUS_PORT=1234\n")
    (folder / ".env").write_text("DOMAIN=bot.example.com\nAPP=shop.py\n")
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]

    config = output_of(*compose, "config", cwd=folder)

    for_each_replica = ("the-key", "https://bot.example.com/telegram", "- shop.py")
    assert all(config.count(text) >= 2 for text in for_each_replica)
    assert "the-key" not in re.search(r"^  caddy:\n(    .*\n)+", config, re.MULTILINE)[0]
    assert "1234" not in config
    assert re.findall(r"published: \W?(\d+)", config) == ["80", "443"]


@pytest.mark.e2e
@pytest.mark.skipif(sys.platform != "linux", reason="systemd runs only on Linux")
def test_systemd_accepts_the_unit_and_rates_it_well(tmp_path):
    unit = shutil.copy(DEPLOY / "proteus-bot@.service", tmp_path / "proteus-bot@8081.service")
    # A misspelt setting is only a warning, so the exit status would not show it.
    report = output_of(program("systemd-analyze"), "verify", unit, stderr=subprocess.STDOUT)
    assert "proteus-bot@" not in report
    rating = output_of(program("systemd-analyze"), "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rating)[1]) <= 2
