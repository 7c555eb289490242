"""The lock that makes one user's judged calls run one by one."""

import pytest

from proteus_bot import Texts
from proteus_bot.store import Put, Writes
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, settled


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
