"""The examples that are programs, run as `python examples/NAME.py` runs them."""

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

    async def run(name, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        await asyncio.to_thread(runpy.run_path, str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("one_tool.py", "(looking up Paris)\nIt is 21 C and sunny in Paris.\n"),
        ("parallel_tools.py", "(searching for flights)\n(searching for hotels)\n(found a "),
        ("streaming.py", "Let me look.\n\n(get_weather {'city': 'Oslo'})\nOslo has 3 C and snow."),
        ("triage.py", "invoice 12)\n(shipping tracks parcel 34)\nInvoice 12 is paid, and parcel"),
        ("http_chat.py", "{'status': 'reply', 'text': 'Paris.'}\n{'type': 'text', 'text': 'About"),
        ("hello_goal.py", "goal.done: The fern is watered."),
        ("ci_watch.py", "and it passed."),
    ],
)
async def test_it_runs_with_no_key(run, tmp_path, name, printed):
    assert printed in await run(name)
    assert not list(tmp_path.iterdir())


async def test_confirmation_takes_a_no_and_a_yes(run):
    assert (await run("confirmation.py", typed="n\ny\n")).splitlines() == [
        "Run refund {'order_id': 7}? [y/N] The call was not run. It was denied.",
        "Run refund {'order_id': 8}? [y/N] Order 8 is refunded.",
    ]


async def test_a_host_in_dot_env_takes_the_place_of_the_script(run, tmp_path):
    async with ModelServer(FakeModel(calls("get_weather", city="Nice"), "Warm.")) as host:
        write_env_file(tmp_path, host.env("anthropic"))
        assert await run("one_tool.py") == "(looking up Nice)\nWarm.\n"


def test_a_half_named_host_is_an_error_and_not_the_script(run, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "some-model")
    with pytest.raises(ConfigError, match="LLM_BASE_URL"):
        provider_from_env(default=FakeModel())
