"""The lock that makes one user's judged calls run one by one."""

import asyncio

import pytest

from proteus_bot import Bot, Deny, Texts
from proteus_bot.store import Put, Writes
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, card_for, obedient, settled


@pytest.mark.parametrize("is_taken_over", [False, True])
async def test_a_stopped_call_frees_its_own_lock_and_no_other(run_bot, any_store, is_taken_over):
    shop = Shop(confirm=lambda call: False)
    shop.working.clear()
    tester = await run_bot(shop.bot, calls("refund", order=1), store=any_store)
    tester.chat.send("Refund it")
    await tester.telegram.until(lambda: shop.refunded)
    [(key, _)] = await any_store.scan("call-locks")
    if is_taken_over:  # as when its lifetime has run out
        await any_store.write(Writes.of(Put("call-locks", key, b"another")))
    tester.chat.send("/stop")
    await tester.chat.wait_for(Texts().stopped)
    await settled(any_store)
    assert await any_store.scan("call-locks") == ([(key, b"another")] if is_taken_over else [])


async def test_an_approved_call_is_judged_by_what_a_slow_one_has_done(run_bot, monkeypatch):
    monkeypatch.setattr("proteus_bot.runs.execution.Execution.patience", 0)
    bot, began, paid, go_on = Bot(), [], [], asyncio.Event()
    bot.rule(lambda call: Deny("Only one refund.") if paid else None)

    @bot.tool(confirm=True)
    async def refund(order: int) -> None:
        """Refund an order."""
        began.append(order)
        await go_on.wait()
        paid.append(order)

    tester = await run_bot(bot, model=obedient(), streaming="off")
    first, second = tester.chat.topic(5), tester.chat.topic(6)
    await card_for(first, 1)
    await card_for(second, 2)
    first.press("Approve")
    await tester.telegram.until(lambda: began)
    get, looks = tester.store.get, []

    async def counting(scope, *keys):
        looks.append(scope)
        if looks.count("call-locks") == 3:
            go_on.set()
        return await get(scope, *keys)

    tester.store.get = counting
    second.press("Approve")
    await second.wait_for("Only one refund.")
    assert began == [1]


async def test_a_call_that_is_stopped_while_it_takes_the_lock_frees_it(run_bot, any_store):
    shop = Shop(confirm=lambda call: False)
    tester = await run_bot(shop.bot, calls("refund", order=1), store=any_store)
    commit, has_landed = any_store.commit, asyncio.Event()

    async def slow_to_answer(lease, number, changes):
        await commit(lease, number, changes)
        if any(put.scope == "call-locks" for put in changes.puts) and not has_landed.is_set():
            has_landed.set()
            await asyncio.Event().wait()

    any_store.commit = slow_to_answer
    tester.chat.send("Refund it")
    await has_landed.wait()
    tester.chat.send("/stop")
    await tester.chat.wait_for(Texts().stopped)
    await settled(any_store)
    assert await any_store.scan("call-locks") == []
