"""The example that is a program, run as `python examples/agent_alone.py` runs it."""

import asyncio
import io
import runpy

import pytest

from proteus_bot import ConfigError, provider_from_env
from proteus_bot.testing import FakeModel, ModelServer, calls
from tests.kit import EXAMPLES, write_env_file


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    async def run(typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        await asyncio.to_thread(
            runpy.run_path, str(EXAMPLES / "agent_alone.py"), run_name="__main__"
        )
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("typed", "said"), [("y", "2 nights in Lisbon are booked."), ("n", "It was denied.")]
)
async def test_it_runs_with_no_key(run, tmp_path, typed, said):
    printed = await run(typed)
    assert "Run book_hotel {'city': 'Lisbon', 'nights': 2}? [y/N]" in printed
    assert "A flight to Lisbon costs 120 EUR." in printed
    assert said in printed
    assert not list(tmp_path.iterdir())


async def test_a_host_in_dot_env_takes_the_place_of_the_script(run, tmp_path):
    async with ModelServer(FakeModel(calls("find_flight", city="Nice"), "Cheap.")) as host:
        write_env_file(tmp_path, host.env("anthropic"))
        assert (await run()).startswith("(running find_flight)\nCheap.\n")


def test_a_half_named_host_is_an_error_and_not_the_script(run, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "some-model")
    with pytest.raises(ConfigError, match="LLM_BASE_URL"):
        provider_from_env(default=FakeModel())
