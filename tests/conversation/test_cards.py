"""A card means what it says, whatever changes while it is open."""

import pytest

from proteus_bot import Agent, Approvers, Ask, Bot, Texts, Tool
from proteus_bot.llm import Message, Response, Usage
from proteus_bot.llm.messages import Reasoning
from proteus_bot.testing import calls
from proteus_bot.visible import visible
from tests.conversation.kit import Shop, ask, audited, card_for, card_in, obedient, settled

TEXTS = Texts()
STAFF = -100


async def test_stricter_approvers_are_asked_anew(run, shop, any_store):
    tester = await run(shop, store=any_store, owners={1})
    owner = tester.telegram.private(1)
    await card_for(tester.chat, 7)
    shop.bot.rule(lambda call: Ask(Approvers(owners=True)))
    tester.chat.press("Approve")
    card = await card_in(owner, 7)
    assert shop.refunded == []
    owner.press("Approve", message=card)
    await tester.chat.wait_for("refunded 7")


async def test_a_new_default_gets_a_new_card_and_a_changed_one_does_not_apply(run_bot, any_store):
    async def old(order: int, fee: int = 1) -> str: ...

    async def new(order: int, fee: int = 2, twice: bool = True) -> str:
        return f"fee {fee}"

    def agent(function):
        return Agent(tools=[Tool.of(function, name="refund", confirm=True)])

    tester = await run_bot(Bot(agent=agent(old)), model=obedient(), store=any_store)
    await tester.say("refund 7")
    tester.bot.agent = agent(new)
    await tester.restart()
    assert "Twice: true" in (await tester.press("Approve")).text
    assert (await tester.press("Approve")).text == "Results: fee 1"


async def test_a_call_does_not_run_for_an_asker_who_was_removed(run, any_store):
    shop = Shop(approvers=Approvers(chat=STAFF))
    tester = await run(shop, store=any_store, owners={1})
    staff = tester.telegram.group(STAFF)
    await ask(tester.chat, "refund 7")
    await card_in(staff, 7)
    await ask(tester.telegram.private(1), f"/remove {tester.chat.id}")
    assert (await tester.press("Approve", chat=staff)).text == TEXTS.card_not_run.format(
        tool="refund"
    )
    assert (shop.refunded, (await audited(any_store))[-1].outcome) == ([], "not_run")


@pytest.mark.parametrize("refusal", [403, 400])
async def test_a_card_that_reaches_nobody_is_denied_and_owners_hear(run, any_store, refusal):
    shop = Shop(approvers=Approvers(chat=STAFF))
    tester = await run(shop, store=any_store, owners={1})
    owner, staff = tester.telegram.private(1), tester.telegram.group(STAFF)
    tester.telegram.fail("sendMessage", refusal, times=10, chat=staff)
    tester.chat.send("refund 7")
    await tester.chat.wait_for("could not be delivered")
    assert (await owner.reply()).text == TEXTS.card_undelivered.format(tool="refund", chats=STAFF)


async def test_a_card_that_reaches_one_of_two_stays_open(run, any_store):
    shop = Shop(approvers=Approvers(users=[1, 2]))
    tester = await run(shop, store=any_store)
    tester.telegram.private(1).block()
    second = tester.telegram.private(2)
    await ask(tester.chat, "refund 7")
    await card_in(second, 7)
    await settled(any_store)
    second.press("Approve")
    await tester.chat.wait_for("refunded 7")


async def test_a_staff_group_keeps_working_under_its_new_id(run, any_store):
    shop = Shop(approvers=Approvers(chat=-5))
    tester = await run(shop, store=any_store)
    old = tester.telegram.group(-5, supergroup=False)
    await ask(tester.chat, "refund 1")
    await card_in(old, 1)
    new = old.upgrade()
    for order in (1, 2):
        new.press("Approve", message=await card_in(new, order))
        await tester.chat.wait_for(f"refunded {order}")
        tester.chat.send("refund 2" if order == 1 else "Thanks")
    await settled(any_store)
    assert [message.buttons for message in new.messages] == [[], []]


async def test_one_person_has_twenty_open_cards_over_all_topics(run, any_store):
    shop = Shop(approvers=Approvers(chat=STAFF))
    tester = await run(shop, store=any_store)
    staff = tester.telegram.group(STAFF)
    for topic in (100, 200, 300):
        tester.chat.topic(topic).send(" ".join(f"refund {topic + n}" for n in range(10)))
    await tester.telegram.until(lambda: len(staff.messages) >= 20)
    await settled(any_store)
    assert len(staff.messages) == 20
    assert [entry.outcome for entry in await audited(any_store)].count("waiting") == 20
    assert "too many requests" in await ask(tester.chat.topic(400), "refund 1")
    assert await ask(tester.telegram.private(2), "refund 2") == TEXTS.sent_for_approval
    staff.press("Deny", message=staff.messages[0])
    await staff.wait_for("Denied")
    assert await ask(tester.chat.topic(400), "refund 3") == TEXTS.sent_for_approval


@pytest.mark.parametrize("hidden", "\u200b\u202e\u034f\u17b4\u180b\ufe0f\u3164\U000e0041\U000e0100")
def test_nothing_invisible_goes_unescaped(hidden):
    assert visible(f"é{hidden}猫").removeprefix("é").removesuffix("猫").isascii()


@pytest.mark.parametrize("depth", [60, 195])
async def test_deeply_nested_arguments_block_nothing(run_bot, any_store, depth):
    async def save(settings: dict) -> str:
        return "Saved."

    settings = {}
    for _ in range(depth):
        settings = {"a": settings}
    script = calls("save", settings=settings), "First.", "Second."
    tester = await run_bot(Bot(tools=[save]), *script, store=any_store)
    assert [(await tester.say("Go")).text for _ in range(2)] == ["First.", "Second."]
    assert ("nested" if depth > 64 else "Saved") in tester.tool_results[0]


async def test_a_response_runs_64_calls_and_says_so(run, any_store):
    shop = Shop(confirm=False)
    tester = await run(shop, [calls("find", order=n) for n in range(100)], store=any_store)
    assert "This one and 35 after it were not" in await ask(tester.chat, "go")
    assert sorted(shop.looked_up) == list(range(64))
    assert {entry.outcome for entry in await audited(any_store)} == {"ok", "not_run"}


async def test_a_response_that_was_cut_does_not_go_back_with_its_reasoning(run):
    made = [calls("find", order=n) for n in range(66)]
    thought = Message("assistant", tool_calls=tuple(made), reasoning=Reasoning("host", "", made))
    tester = await run(Shop(confirm=False), Response(thought, "tools", Usage()))
    await ask(tester.chat, "go")
    assert [message.reasoning for message in tester.model.requests[-1].messages] == [None] * 3
