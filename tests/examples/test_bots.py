"""The examples that are bots, in a simulated Telegram. `test_stories.py` has them in a browser."""

import runpy

import pytest

from proteus_bot.testing.playground.scripted import StandIn
from tests.kit import EXAMPLES

ASKER, OTHER_ADMIN, MEMBER = 1, 2, 3
RESTART = 'restart {"service": "worker"}'


@pytest.fixture
def start(run_bot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def start(name, **settings):
        example = runpy.run_path(str(EXAMPLES / name))
        own = example["bot"].settings.model_dump(exclude_unset=True)
        model = StandIn(example["bot"], pace=0).model
        return await run_bot(example["bot"], model=model, **own | settings), example

    return start


async def test_the_bot_with_a_gate(start):
    tester, _ = await start("telegram_gate.py")
    tester.chat.send('book_table {"people": 2, "time": "19:30"}')
    assert "19:30" in (await tester.chat.wait_for("Approve book_table?")).text
    await tester.restart()
    tester.chat.press("Approve")
    await tester.chat.wait_for(f"is booked for {tester.chat.user.name}.")


async def test_only_another_admin_approves_a_restart(start):
    tester, example = await start("ops_bot.py")
    topic = tester.telegram.group(forum=True, admins=[ASKER, OTHER_ADMIN]).topic(7)
    topic.send(f"@{tester.telegram.username}\n{RESTART}", user=ASKER)
    await topic.wait_for("Approve restart?")

    for user in (ASKER, MEMBER):
        assert "not for you" in await topic.press("Approve", user=user).answer()
    assert example["services"]["worker"] == "stuck"

    topic.press("Approve", user=OTHER_ADMIN)
    await topic.wait_for("worker is running again.")
    assert example["services"]["worker"] == "running"


async def test_no_restart_in_private(start):
    tester, example = await start("ops_bot.py")
    tester.chat.send(RESTART)
    await tester.chat.wait_for("Ask for that in the team's group.")
    assert example["services"]["worker"] == "stuck"


async def test_staff_approve_a_strangers_refund(start):
    tester, example = await start("support_bot.py")
    staff, customer = tester.telegram.group(example["STAFF_CHAT"]), tester.telegram.private(555)
    customer.send('refund {"order_id": "A-1", "euros": 30}')
    await staff.wait_for("Refund 30.00 EUR")
    assert not (await customer.wait_for("I have asked for approval")).buttons

    staff.press("Approve", user=MEMBER)
    await customer.wait_for("30.00 EUR for order A-1 are on their way back.")
    assert example["paid"] == {555: {"A-1": 0}}


async def test_the_spend_cap_stops_a_customer(start):
    tester, _ = await start("support_bot.py", context_tokens=1_000_000)
    words = "words " * 100_000
    tester.chat.send_document(words.encode(), "complaint.txt")
    await tester.chat.wait_for("today's limit")
    assert not tester.model.requests


async def test_a_long_job_shows_progress_and_outlives_a_restart(run_bot):
    job = runpy.run_path(str(EXAMPLES / "long_job.py"))
    job["sales_in"].__globals__["SECONDS_A_MONTH"] = 0.02
    tester = await run_bot(job["bot"])
    await tester.say("/report")
    assert (await tester.press("2026")).text == "Adding up month 1 of 12"
    await tester.restart()
    await tester.chat.wait_for("Sales in 2026: 36,500 €")
    assert tester.chat.texts[1:-1] == ["Adding up month 12 of 12"]


async def test_only_an_owner_fails_a_build_and_an_admin_approves_its_rerun(start):
    tester, example = await start("ci_watch.py", owners=str(ASKER))
    team = tester.telegram.group(example["TEAM"], admins=[OTHER_ADMIN])
    assert (await tester.say("/fail")).text == "Only an owner may do that."
    tester.telegram.private(ASKER).send("/fail")
    await team.wait_for("Approve rerun?")
    team.press("Approve", user=OTHER_ADMIN)
    await team.wait_for("Run 41 was started again, and passed.")
