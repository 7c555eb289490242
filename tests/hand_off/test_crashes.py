"""Whenever the process dies, nothing is lost, the model stays silent, and no line is crossed."""

import asyncio
import itertools
import math

import pytest

from proteus_bot.tasks import cancel
from proteus_bot.testing import calls
from tests.conversation.kit import Tripwire, obey
from tests.hand_off.kit import TEXTS


class WriteTripwire(Tripwire):
    """For the writes that hold no lease: a take-over's, and those of what comes in."""

    def __init__(self, store, lands):
        self._write, self._lands = store.write, lands
        self.set(math.inf)
        store.write = self.write

    async def write(self, writes):
        self._left -= 1
        if not self._left:
            if self._lands:
                await self._write(writes)
            self.is_tripped = True
            await asyncio.Future()
        return await self._write(writes)


def hand_off_when_asked(request):
    return (
        calls("hand_off", summary="Help")
        if "person" in request.messages[-1].text
        else obey(request)
    )


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("lane", ["chat", "hand-off", "outbox", "no lease"])
async def test_a_crash_at_every_write(desk, forum, any_store, lane, lands):
    d = await desk(forum=forum, store=any_store)
    d.model.default = hand_off_when_asked
    is_leased = lane != "no lease"
    tripwire = Tripwire(any_store, lane, lands) if is_leased else WriteTripwire(any_store, lands)

    async def dialogue(chat):
        chat.send(f"a person for {chat.id}!")
        await d.group.wait_for(f"a person for {chat.id}!")
        chat.send(f"from {chat.id}!")
        d.answer(relayed := await d.group.wait_for(f"from {chat.id}!"), f"for {chat.id}!")
        await chat.wait_for(f"for {chat.id}!")
        await d.hand_back(relayed, chat)

    chats = []
    for number in itertools.count(1):
        chats.append(chat := d.telegram.private(100 + number))
        tripwire.set(number)
        talk = asyncio.create_task(dialogue(chat))
        await d.telegram.until(lambda talk=talk: tripwire.is_tripped or talk.done())
        rest = asyncio.create_task(d.rest())  # the last writes come after the last message
        await d.telegram.until(lambda rest=rest: tripwire.is_tripped or rest.done())
        await cancel(rest)
        has_crashed = tripwire.is_tripped
        tripwire.set(math.inf)
        if has_crashed:
            await d.tester.restart(crash=True)
        await talk
        await d.rest()
        history = repr(await d.tester.bot.history(chat.id))
        assert history.count(f'Staff: "for {chat.id}!"') == 1
        assert history.count(f'User: "from {chat.id}!"') == 1
        if not has_crashed:
            break
    assert number > 2
    for chat in chats:
        said = [TEXTS.handed_off, f"for {chat.id}!", TEXTS.handed_back]
        assert list(dict.fromkeys(chat.texts)) == said
        assert len(chat.texts) <= 4  # a send under way is repeated
    for topic in d.group.topics:  # one that was made twice stays empty
        assert len({text.split(" · ")[0] for text in topic.texts}) <= 1
