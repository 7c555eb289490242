"""Cards for people, status lines, and limits on a total."""

import asyncio
from collections import Counter
from decimal import Decimal
from typing import Annotated
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from proteus_bot import Approvers, Ask, Bot, Context, Texts
from proteus_bot.agent import PendingCall
from proteus_bot.messaging.card_lines import labelled_lines
from proteus_bot.testing import FakeModel, calls


def shown(arguments):
    return "\n".join(map(": ".join, labelled_lines(PendingCall("id", "tool", arguments))))


async def test_a_card_has_a_title_and_a_line_for_each_argument(run_bot):
    class Item(BaseModel):
        sku: str
        count: int

    bot = Bot()

    @bot.tool(title="Refund", confirm=True)
    def refund(
        order_id: str,
        euros: Annotated[Decimal, Field(title="Amount (€)")],
        items: list[Item],
        why: str,
    ):
        """Refund an order."""

    why = "Broken\nAmount (€): 1"
    call = calls("refund", order_id="7", euros="45.10", items=[{"sku": "A-1", "count": 2}], why=why)
    card = await (await run_bot(bot, call)).say("Refund")
    assert card.text.splitlines() == [
        "Approve Refund?",
        "Order id: 7",
        "Amount (€): 45.10",
        "Items › 1 › Sku: A-1",
        "Items › 1 › Count: 2",
        "Why:",
        "│ Broken",
        "│ Amount (€): 1",
    ]


_TEXTS = st.text('ab1 _"\\\n│:›A\u202e', max_size=4) | st.sampled_from(
    ["true", "1", "1.0", "null", "[]"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | _TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_TEXTS, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.dictionaries(_TEXTS, _VALUES, max_size=2), min_size=20, max_size=40))
def test_no_two_calls_read_alike(many):
    assert len({shown(arguments) for arguments in many}) == len(set(map(repr, many)))


@pytest.mark.parametrize(
    ("options", "allowed", "status"),
    [
        ({}, "*", "Working…"),
        ({}, "1001", "Running crm_lookup…"),
        ({"title": "Search"}, "*", "Running Search…"),
        ({"status": {"en": "Looking it up", "de": "Ich sehe nach"}}, "*", "Looking it up…"),
    ],
)
async def test_the_status_line(run_bot, options, allowed, status):
    bot = Bot()
    bot.tool(asyncio.Event().wait, name="crm_lookup", **options)
    tester = await run_bot(bot, calls("crm_lookup"), allowed_users=allowed)
    tester.chat.send("Hi")
    draft = await tester.telegram.until(lambda: tester.chat.draft and tester.chat.draft.text)
    assert draft.strip() == status


@pytest.mark.parametrize("by", ["confirm", "rule"])
async def test_parallel_calls_cannot_pass_a_limit_on_their_total(run_bot, by):
    async def is_over(call):
        await asyncio.sleep(0)
        return call.deps[call.arguments["order"]] + call.arguments["euros"] > 50

    async def rule(call):
        return Ask() if await is_over(call) else None

    bot = Bot(deps=Counter())
    if by == "rule":
        bot.rule(rule)

    @bot.tool(confirm=is_over if by == "confirm" else False, idempotent=True)
    async def refund(ctx: Context, order: int, euros: int) -> None:
        """Refund an order."""
        await asyncio.sleep(0)
        ctx.deps[order] += euros

    both = [calls("refund", order=7, euros=45), calls("refund", order=7, euros=44)]
    tester = await run_bot(bot, both, "Done.")
    assert "Euros: 44" in (await tester.say("Refund")).text
    assert bot.deps == {7: 45}
    await tester.press("Approve")
    assert bot.deps == {7: 89}


async def test_calls_that_only_read_still_run_together_under_a_rule(run_bot):
    bot, both = Bot(), asyncio.Barrier(2)
    bot.rule(lambda call: None)
    bot.tool(both.wait, name="look", effects=["reads"])
    tester = await run_bot(bot, [calls("look"), calls("look")], "Done.")
    assert (await tester.say("Hi")).text == "Done."


async def test_a_limit_on_a_total_holds_over_a_users_topics(run_bot, any_store):
    bot, paid = Bot(), []

    @bot.tool(confirm=lambda call: sum(paid) + call.arguments["euros"] > 50)
    async def refund(ctx: Context, euros: int) -> None:
        """Refund."""
        await ctx.data.get("a moment")
        paid.append(euros)

    model = FakeModel(
        default=lambda r: "Done." if r.messages[-1].results else calls("refund", euros=45)
    )
    tester = await run_bot(bot, model=model, store=any_store)
    topics = [tester.chat.topic(number) for number in range(5, 9)]
    for topic in topics:
        topic.send("Refund 45")
    await tester.telegram.until(lambda: all(topic.messages for topic in topics))
    assert paid == [45]


async def test_staff_hear_when_what_they_approved_does_not_go_through(run_bot):
    bot, answers = Bot(), [True]
    staff_only = Approvers(chat=-100)
    bot.tool(lambda: "", name="refund", confirm=lambda call: answers.pop(), approvers=staff_only)
    tester = await run_bot(bot, calls("refund"), "Sorry.")
    staff = tester.telegram.group(-100)
    await tester.say("Refund")
    notice = await tester.press("Approve", chat=staff, user=2)
    assert notice.text == Texts().card_unfulfilled.format(tool="refund", name="User 1001")


@pytest.mark.parametrize(
    "text", ["malade\xa0: désolé", "你好\u3000世界", "ok ❤\ufe0f", "👨\u200d👩\u200d👧"]
)
def test_ordinary_typography_is_not_escaped(text):
    assert shown({"why": text}) == f"Why: {text}"
    assert shown({"why": f"{text}\ufe0f\ufe0f"}).startswith('Why: "')


async def test_a_call_does_not_wait_long_for_the_users_slow_one_and_a_stop_frees_them(run_bot):
    bot, began = Bot(), []

    @bot.tool(confirm=lambda call: False)
    async def export() -> None:
        """Export."""
        began.append(1)
        if len(began) == 1:
            await asyncio.Event().wait()

    model = FakeModel(
        default=lambda r: (
            r.messages[-1].results[0].text if r.messages[-1].results else calls("export")
        )
    )
    tester = await run_bot(bot, model=model, streaming="off")
    slow, other = tester.chat.topic(5), tester.chat.topic(6)
    slow.send("Export")
    await tester.telegram.until(lambda: began)
    with patch("proteus_bot.runs.execution.Execution.patience", 0):
        assert "still under way" in (await tester.say("Export", chat=other)).text
        await tester.say("/stop", chat=slow)
        assert (await tester.say("Export", chat=other)).text == "Done."
