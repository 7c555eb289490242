"""The set-up of tracing."""

import io
from functools import partial

from opentelemetry.sdk.trace import export

from proteus_bot.testing import BotTester
from tests.docs.scenarios import scenario
from tests.tracing.kit import forget_provider


@scenario("operations.md", "Tracing")
async def test_spans_are_printed_by_the_time_the_bot_has_stopped(example, monkeypatch):
    forget_provider(monkeypatch)
    console = partial(export.ConsoleSpanExporter, out=(printed := io.StringIO()))
    monkeypatch.setattr(export, "ConsoleSpanExporter", console)
    async with BotTester(example.load().bot, "Hello.") as tester:
        await tester.say("Hi")
    for name in ("invoke_agent turn", "chat FakeModel", "send"):
        assert f'"name": "{name}"' in printed.getvalue()
