"""`TurnReport.calls` can serve as a ledger: it has what the audit has."""

import pytest

from proteus_bot import Texts
from proteus_bot.testing import Hold, calls
from tests.conversation.kit import REFUND_IS_DONE, Shop, audited, card_for, card_in, settled


def ledger_of(shop):
    reports = []

    @shop.bot.after_turn
    async def keep(ctx, report):
        reports.append(report)

    return reports


def entries_in(reports):
    return [entry for report in reports for entry in report.calls]


@pytest.mark.parametrize(
    ("move", "outcome", "decided_by", "stop_reason"),
    [
        ("Approve", "ok", "1001", "done"),
        ("Deny", "denied", "1001", "done"),
        ("wait", "denied", "expiry", "done"),
        ("/new", "denied", "withdrawal", "stopped"),
    ],
)
async def test_every_end_of_a_card(run, shop, any_store, move, outcome, decided_by, stop_reason):
    reports = ledger_of(shop)
    tester = await run(shop, store=any_store)
    await card_for(tester.chat, 7)
    await settled(any_store)
    if move == "wait":
        await tester.advance(25 * 3600)
    elif move == "/new":
        tester.chat.send(move)
    else:
        tester.chat.press(move)
    await tester.telegram.until(lambda: len(reports) == 2)
    assert [report.stop_reason for report in reports] == ["pending", stop_reason]
    ends = [(entry.outcome, entry.decided_by) for entry in entries_in(reports)]
    assert ends == [("waiting", None), (outcome, decided_by)]
    assert entries_in(reports) == await audited(any_store)


async def test_a_denial_while_another_card_is_open(run, shop):
    reports = ledger_of(shop)
    tester = await run(shop)
    tester.chat.send("refund 1 and refund 2")
    tester.chat.press("Deny", message=await card_in(tester.chat, 1))
    await tester.telegram.until(lambda: len(reports) == 2)
    assert [entry.outcome for entry in entries_in(reports)] == ["waiting", "waiting", "denied"]


async def test_cards_that_are_withdrawn_together_are_one_report(run, shop):
    reports = ledger_of(shop)
    tester = await run(shop)
    tester.chat.send("refund 1, refund 2 and refund 3")
    await card_in(tester.chat, 3)
    await tester.say("/new")
    await settled(tester.store)
    assert [(one.stop_reason, len(one.calls)) for one in reports] == [
        ("pending", 3),
        ("stopped", 3),
    ]


async def test_a_call_from_before_a_crash(run):
    shop, held = Shop(confirm=False), Hold("never finished")
    reports = ledger_of(shop)
    tester = await run(shop, calls("refund", order=7), held)
    tester.chat.send("go")
    await held.reached()
    await tester.restart(crash=True)
    await tester.telegram.until(lambda: reports)
    assert [entry.outcome for entry in entries_in(reports)] == ["ok"]


async def test_a_call_of_a_turn_that_is_set_aside(run):
    shop = Shop(confirm=False)
    reports = ledger_of(shop)
    tester = await run(shop, calls("refund", order=7), *[ValueError("a bug")] * 3)
    tester.chat.send("go")
    [report] = await tester.telegram.until(lambda: reports)
    assert (report.text, report.stop_reason) == (f"{Texts().set_aside}\n{REFUND_IS_DONE}", "failed")
    assert [entry.outcome for entry in report.calls] == ["ok"]
