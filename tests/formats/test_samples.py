from decimal import Decimal

import pytest

from proteus_bot.sent import FILE_NAME
from proteus_bot.sessions.records import scan_all
from proteus_bot.store.backup import import_from
from proteus_bot.store.base import FORMAT_VERSION
from proteus_bot.telegram.buttons import Decision
from proteus_bot.testing import FakeModel, calls
from tests.formats import story


def echo(request):
    last = request.messages[-1]
    return last.results[0].text if last.results else " / ".join(m.text for m in request.messages)


async def files_and_values_are_there(tester):
    reader, collector, confider = map(
        tester.telegram.private, (story.READER, story.COLLECTOR, story.CONFIDER)
    )
    [name] = FILE_NAME.findall((await tester.bot.history(reader.id))[0].text)
    tester.model.queue(calls("weigh", file=name))
    reader.send("How large is it?")
    assert await reader.wait_for("list.txt has 160007 bytes.")

    collector.send_document(b"4.00", "second.txt")
    await collector.wait_for("Files so far: 2")
    collector.send("Done")
    assert await collector.wait_for("Got first.txt, second.txt.")

    stand_in = confider.send("It has the number of the one that was taken")
    await confider.reply()
    confider.send("Did you get it?", reply_to=stand_in)
    assert await confider.wait_for("a message that you are not shown")
    assert (await tester.say("PIN 5678", chat=confider)).text == "It was PIN 1234."


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_what_a_release_stored_goes_on_where_it_left_off(run_bot, any_store, version):
    store = story.at_the_time_of_saving(any_store)
    await store.open()
    await import_from(store, story.SAMPLES / f"version-{version}.jsonl")
    approvals = [key async for key, _ in scan_all(store, "approvals")]
    await store.close()

    bot = story.make_bot(deposit=Decimal(99))  # so that it shows if a step is run again
    tester = await run_bot(bot, model=FakeModel(default=echo), store=store)
    chat = tester.telegram.private
    await tester.advance(30)
    assert await chat(story.CUT_OFF).wait_for("The outcome is unknown")
    assert (await tester.bot.world.get("order:9"))["status"] == "lost"

    chat(story.TALKER).send("/memory")
    assert await chat(story.TALKER).wait_for("Likes tea")
    chat(story.TALKER).send("What did you say?")
    assert await chat(story.TALKER).wait_for("Noted, in 日本語 too.")

    if version >= 2:
        tester.model.queue(calls("search_shelf", query="quince"))
        chat(story.READER).send("Any quinces?")
        assert await chat(story.READER).wait_for("nothing\nquinces")
        chat(story.RETURNER).send("3")
        assert (await chat(story.RETURNER).reply()).text == "For the Pan you get 7.50 back."
        await files_and_values_are_there(tester)
        staff = tester.telegram.group(story.STAFF)
        chat(story.COMPLAINER).send("It still leaks")
        assert await staff.wait_for("It still leaks")
        assert (await (await tester.bot.find_broadcast("sale")).counts()).sent == 1

    for user, order in [(story.ASKER, 7), (story.WATCHER, 9)]:
        await tester.bot.send(user, "Stands in for the card.")
        card = await chat(user).reply()
        for approval in approvals:
            chat(user).press_data(Decision(approval, "approved").data, message=card)
        assert await chat(user).wait_for(f"Order {order} of user")

    await tester.advance(3600)
    assert await chat(story.BARRED).wait_for("A late answer.")
    assert await chat(story.TALKER).wait_for("Call back")
