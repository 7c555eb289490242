"""What the tests of the shelf, of files and of the thinned prompt share."""

import re

from proteus_bot.testing import FakeModel, calls
from tests.conversation.kit import ask, kept, settled

HOUR = 3600
SUMMARY = "They counted sheep."


def lines(count, name="row"):
    return "\n".join(f"{name} {n}: the parcel left the depot in good order" for n in range(count))


def is_summary(request):
    return not request.allow_calls


def asked(tester):
    return [request for request in tester.model.requests if not is_summary(request)]


def prompt(tester):
    """All the text of the latest turn's last request."""
    messages = asked(tester)[-1].messages
    return "\n".join(text for m in messages for text in (m.text, *(r.text for r in m.results)))


def stubs(tester):
    return re.findall(r"on the shelf as (\w+)", prompt(tester))


def agreeable(summary=SUMMARY):
    return FakeModel(default=lambda request: summary if is_summary(request) else "Fine. " * 30)


async def result_of(tester, tool, chat=None, **options):
    """Has the model make that call, and gives what it is told."""
    user = options.pop("user", None)
    tester.model.queue(calls(tool, **options), "Looked.")
    assert await ask(chat or tester.chat, "@proteus_test_bot look", user=user) == "Looked."
    return asked(tester)[-1].messages[-1].results[0].text


async def talk(tester, numbers):
    for number in numbers:
        await ask(tester.chat, f"Sheep number {number}.")
    await settled(tester.store)


async def pause(tester, seconds=3 * HOUR):
    await settled(tester.store)
    await tester.advance(seconds)


async def shelved(store):
    await settled(store)
    records = [entry for entry in await kept(store) if entry.kind == "record"]
    return [record for record in records if record.key.startswith(("shelf/", "summary/"))]
