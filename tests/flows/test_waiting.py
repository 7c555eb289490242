"""A flow that waits for a person or a card, through a `/stop` and through a deploy."""

import pytest

from proteus_bot import Approvers, Attachment, Bot, Flow, tool
from proteus_bot.features import flows as feature
from proteus_bot.messaging import flows
from proteus_bot.store import Writes
from tests.conversation.kit import put_off, settled
from tests.flows.kit import TEXTS
from tests.kit import until

STAFF = -100
CHANGED = TEXTS.flow_changed.format(title="Book")


class Garage:
    """A deploy changes `first`."""

    def __init__(self):
        self.bot, self.first = Bot(), lambda: "Plate?"

        @tool(approvers=Approvers(chat=STAFF))
        def quote() -> int:
            """Quote."""
            return 100

        @self.bot.command("book")
        async def book(flow: Flow, argument):
            """Book"""
            await flow.ask(self.first())
            await flow.ask("Km?", int | None)
            return f"{await flow.step(quote)} €"


@pytest.fixture
def garage():
    return Garage()


async def up_to_the_card(run, garage):
    tester = await run(garage.bot)
    staff = tester.telegram.group(STAFF)
    for text in "/book", "B-XY 12", "5":
        await tester.say(text)
    await staff.wait_for("Approve")
    await settled(tester.store)
    return tester, staff


async def test_stop_says_what_waits_for_staff_and_how_to_cancel_it(run, garage):
    tester, _ = await up_to_the_card(run, garage)
    heading, line = (await tester.say("/stop")).text.split("\n")
    name, title = line.split(": ")
    assert (heading, title) == (TEXTS.flows, "Book")
    assert (await tester.say(f"/cancel {name}")).text == "Cancelled: Book"
    await settled(tester.store)
    assert (await tester.say("/stop")).text == TEXTS.nothing_to_stop


@pytest.mark.parametrize(
    ("kind", "has_note"), [(int | None, True), (bool | int, True), (bool, False)]
)
async def test_in_a_group_a_question_that_takes_typing_says_to_reply(run, kind, has_note):
    bot = Bot()

    @bot.command("go")
    async def go(flow: Flow, argument):
        await flow.ask("Well?", kind)

    tester = await run(bot)
    question = await tester.say("/go@proteus_test_bot", chat=tester.telegram.group(-5))
    assert (TEXTS.flow_reply in question.text) == has_note


@pytest.mark.parametrize("first", [lambda: "Number?", lambda: 1 / 0], ids=["changed", "broken"])
async def test_the_answer_to_a_flow_that_cannot_go_on_does_not_reach_the_model(run, garage, first):
    tester = await run(garage.bot)
    await tester.say("/book")
    await tester.say("B-XY 12")
    garage.first = first
    assert (await tester.say("5")).text in (CHANGED, TEXTS.flow_failed.format(title="Book"))
    await settled(tester.store)
    assert not tester.model.requests
    assert not any(message.buttons for message in tester.chat.messages)


@pytest.mark.parametrize("first", [lambda: "Number?", lambda: 1 / 0], ids=["changed", "broken"])
@pytest.mark.parametrize("is_rolled_back", [False, True])
async def test_a_deploy_withdraws_a_useless_card_unless_it_is_rolled_back(
    run, garage, first, is_rolled_back, caplog
):
    tester, staff = await up_to_the_card(run, garage)
    old, garage.first = garage.first, first
    await tester.restart()
    await settled(tester.store)
    assert "will end with this code" in caplog.text
    if is_rolled_back:
        garage.first = old
        await tester.restart()
    await put_off(tester.store, "flow:", 200)
    await tester.advance(301)
    if is_rolled_back:
        staff.press("Approve", user=7)
        await tester.chat.wait_for("100 €")
        assert tester.chat.texts.count(TEXTS.sent_for_approval) == 1
    else:
        await tester.chat.wait_for(CHANGED)
        await tester.telegram.until(lambda: not any(m.buttons for m in staff.messages))


async def test_a_replica_that_fits_gets_its_turn_before_a_card_is_withdrawn(
    run, garage, monkeypatch
):
    """As in a slow rolling deploy, where other code has the first two claims."""
    monkeypatch.setattr("proteus_bot.features.flows.progress._DEPLOY_SECONDS", 3)
    tester, staff = await up_to_the_card(run, garage)
    others = ["Number?"] * 2
    garage.first = lambda: others.pop() if others else "Plate?"
    await tester.restart()
    await settled(tester.store)
    await put_off(tester.store, "flow:", 200)
    await tester.advance(301)
    await put_off(tester.store, "flow:", 1000)
    staff.press("Approve", user=7)
    await tester.chat.wait_for("100 €")


async def test_mail_that_answers_nothing_leaves_the_time_for_a_rollback(run, garage):
    tester, _ = await up_to_the_card(run, garage)
    garage.first = lambda: 1 / 0
    [session] = await tester.store.sessions("flow:")
    await tester.store.write(Writes.of(flows.post(session.partition(":")[2], flows.AskAgain(0))))
    await settled(tester.store)
    await put_off(tester.store, "flow:", 200)


async def test_a_start_checks_only_a_few_cards_at_a_time(run, garage, monkeypatch):
    tester, staff = await up_to_the_card(run, garage)
    other = tester.telegram.private(9)
    for text in "/book", "B-XY 13", "6":
        await tester.say(text, chat=other)
    await tester.telegram.until(lambda: len(staff.messages) == 2)
    await settled(tester.store)
    replays = []
    garage.first = lambda: replays.append(1) or "Plate?"
    monkeypatch.setattr(feature, "_CHECKS_AT_ONCE", 1)
    monkeypatch.setattr(feature, "_CHECK_PAUSE_SECONDS", 3600)
    await tester.restart()
    await settled(tester.store)
    assert len(replays) == 1
    monkeypatch.setattr(feature, "_CHECK_PAUSE_SECONDS", 0.01)
    await tester.restart()
    await until(lambda: len(replays) == 3)


async def test_no_file_for_a_flow_that_cannot_go_on_reaches_the_model(run):
    bot, questions = Bot(), ["Files?"]

    @bot.command("book")
    async def book(flow: Flow, argument):
        """Book"""
        await flow.ask(questions[-1], list[Attachment])

    tester = await run(bot)
    await tester.say("/book")
    await settled(tester.store)
    questions.append("Photos?")
    for name in "one.txt", "two.txt":
        tester.chat.send_document(b"private", name)
    await tester.chat.wait_for(CHANGED)
    await settled(tester.store)
    assert not tester.model.requests


async def test_a_question_in_several_languages_names_the_remedy(run, garage):
    errors, garage.first = [], lambda: {"en": "Plate?", "de": "Kennzeichen?"}
    garage.bot.on_error(lambda ctx, error: errors.append(error))
    await (await run(garage.bot)).say("/book")
    [error] = errors
    assert "not a dict" in str(error)
    assert "flow.user.language" in str(error)
