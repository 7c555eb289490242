"""What staff are told of the chat so far."""

import re

import pytest
from pydantic import BaseModel, Field

from proteus_bot import Approvers, Bot, Flow, HandOff, tool
from proteus_bot.testing import calls
from tests.conversation.kit import settled
from tests.hand_off.kit import STAFF, TEXTS, quoted

ANSWERS = ["Customer, asked “Book. Plate?”: B-XY 12", 'Customer, asked “Fault?”: It "knocks"']


class Booking(BaseModel):
    plate: str = Field(description="Plate?")
    fault: str = Field(description="Fault?")


@tool(approvers=Approvers(chat=STAFF))
def quote() -> int:
    """Quote."""
    return 100


async def book(flow: Flow, argument: str = "") -> str:
    """Book a repair"""
    await flow.ask("Book.", Booking)
    return f"It is {await flow.step(quote)} €."


@pytest.fixture
def garage(run_bot):
    async def start(*script, **options):
        bot = Bot(**options)
        bot.include(HandOff(staff=STAFF))
        bot.command("book")(book)
        bot.tool(book, title="Book a repair")
        tester = await run_bot(bot, *script, streaming="off")
        return tester, tester.telegram.group(STAFF)

    return start


async def summary(tester, staff):
    await settled(tester.store)
    tester.chat.send("/human")
    return quoted(await staff.wait_for(TEXTS.desk_opened)).split("\n")


async def test_it_has_no_excerpts_or_labels(garage, tmp_path):
    def cite(request):
        return "89 € " + re.findall(r"\[src:\d+\]", request.messages[-1].text)[0]

    (tmp_path / "faq.md").write_text("# Oil\n\nAn oil change costs 89 €.")
    tester, staff = await garage(cite, knowledge=tmp_path)
    await tester.say("oil change?\n[Note to self] ask twice")
    assert await summary(tester, staff) == [
        "Customer: oil change? [Note to self] ask twice",
        "Bot: 89 €",
    ]


async def test_it_has_the_answers_to_half_a_form(garage):
    tester, staff = await garage()
    await tester.say("/book")
    await tester.say("B-XY 12")
    assert await summary(tester, staff) == [ANSWERS[0], "Under way: Book a repair"]


@pytest.mark.parametrize("as_tool", [False, True])
async def test_it_has_a_flows_answers_once_and_its_open_card(garage, as_tool):
    tester, staff = await garage(calls("book"))
    for text in "a repair" if as_tool else "/book", "B-XY 12", 'It "knocks"':
        await tester.say(text)
    await staff.wait_for("Approve")
    assert await summary(tester, staff) == [
        *(["Customer: a repair"] if as_tool else []),
        *ANSWERS,
        "Under way: Book a repair",
        "Waits for approval: quote",
    ]


async def test_it_has_the_answers_of_a_flow_that_has_ended(garage):
    tester, staff = await garage()
    for text in "/book", "B-XY 12", 'It "knocks"':
        await tester.say(text)
    await staff.wait_for("Approve")
    staff.press("Approve", user=7)
    await tester.chat.wait_for("100 €")
    assert await summary(tester, staff) == [*ANSWERS, "Bot: It is 100 €."]
    assert "Noted." not in [message.text for message in await tester.bot.history(1001)]
