"""An approval inside each mode, with a crash at the gate and another after it."""

from collections import Counter

import pytest

from proteus_bot import Bot, Evaluator, Orchestrator, Specialist, tool
from proteus_bot.testing import FakeModel, Hold, calls
from tests.agent.kit import echo, routing


class Desk:
    """Plays every part, and counts each model call and tool call that is carried to its end."""

    def __init__(self, route, crash_in=None, evaluator=None):
        self.route, self.crash_in = route, crash_in
        self.done, self.hold = Counter(), Hold("Never finished.", after=0)
        specialists = [
            Specialist("orders", "Orders", "orders", [self.look]),
            Specialist("billing", "Money", "billing", [self.refund]),
            Specialist("shipping", "Parcels", "shipping", [self.recall]),
        ]
        self.bot = Bot(agent=Orchestrator(specialists, evaluator=evaluator))
        self.model = FakeModel(default=self.play)

    async def look(self) -> str:
        self.done["look"] += 1
        return "Found."

    @tool(confirm=True)
    async def refund(self) -> str:
        self.done["refund"] += 1
        return "Refunded."

    @tool(confirm=True)
    async def recall(self) -> str:
        self.done["recall"] += 1
        return "Recalled."

    def play(self, request):
        last = request.messages[-1]
        if request.system.startswith("Route"):
            part, answer = "router", self.route
        elif request.system.startswith("Judge"):
            part, answer = "judge", '{"passed": false}'
        elif last.results:
            part, answer = f"{request.role} answers", echo(request)
        elif request.tools:
            part, answer = f"{request.role} calls", calls(request.tools[0].name)
        else:
            part, answer = "writer", f"In all: {last.text.partition('[From')[2] or 'rewritten'}"
        if part == self.crash_in:
            self.crash_in = None
            return self.hold
        self.done[part] += 1
        return answer


@pytest.mark.parametrize(
    ("route", "evaluator", "crash_in", "answer", "steps"),
    [
        (routing("single", "billing"), None, "billing answers", "Refunded.", 4),
        (routing("chain", "orders", "billing"), None, "billing answers", "Refunded.", 7),
        (routing("chain", "billing", "orders"), None, "orders calls", "Found.", 7),
        (routing("parallel", "orders", "billing"), None, "writer", "In all:", 8),
        (routing("single", "billing"), Evaluator("Polite"), "writer", "In all: rewritten", 6),
    ],
    ids=["single", "chain, last", "chain, first", "parallel", "evaluated"],
)
async def test_no_finished_step_runs_again(
    run_bot, any_store, route, evaluator, crash_in, answer, steps
):
    desk = Desk(route, crash_in, evaluator)
    tester = await run_bot(desk.bot, model=desk.model, store=any_store)
    tester.chat.send("Refund my order")
    await tester.chat.wait_for("Approve refund?")
    await tester.restart(crash=True)
    assert not desk.done["refund"]

    tester.chat.press("Approve")
    await desk.hold.reached()
    await tester.restart(crash=True)
    await tester.chat.wait_for(answer)
    assert list(desk.done.values()) == [1] * steps, desk.done


async def test_a_crash_after_the_routing_does_not_route_again(run_bot):
    desk = Desk(routing("single", "orders"), "orders calls")
    tester = await run_bot(desk.bot, model=desk.model)
    tester.chat.send("Find my order")
    await desk.hold.reached()
    await tester.restart(crash=True)
    await tester.chat.wait_for("Found.")
    assert desk.done["router"] == 1


async def test_two_specialists_wait_at_once_and_later_turns_know_what_they_did(run_bot):
    desk = Desk(routing("parallel", "billing", "shipping"))
    tester = await run_bot(desk.bot, model=desk.model)
    tester.chat.send("Undo my order")
    refund = await tester.chat.wait_for("Approve refund?")
    recall = await tester.chat.wait_for("Approve recall?")

    tester.chat.press("Deny", message=recall)
    await tester.telegram.until(lambda: desk.done["shipping answers"])
    await tester.restart()
    tester.chat.press("Approve", message=refund)
    merged = (await tester.chat.wait_for("In all:")).text
    assert "Refunded." in merged
    assert "It was denied." in merged
    assert (desk.done["refund"], desk.done["recall"]) == (1, 0)

    desk.route = routing("single", "orders")
    tester.chat.send("And now?")
    await tester.chat.wait_for("Found.")
    history = tester.model.requests[-1].messages
    assert [r.name for message in history for r in message.results] == ["refund", "recall", "look"]
