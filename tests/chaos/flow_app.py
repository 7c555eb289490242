"""The flows of the bot under test. Each is begun with a mark, which all that it says quotes."""

import asyncio

from proteus_bot import Denied, Feature, Flow, OutcomeUnknown

COLOURS = ("Red", "Green", "Blue")


def flows_of(record, work_seconds):
    feature = Feature("orders")

    async def reserve(mark, answers):
        record("steps", mark=mark, step="reserve", answers=answers)
        await asyncio.sleep(work_seconds)

    @feature.tool(confirm=True)
    async def charge(mark: str) -> None:
        """Charge for an order."""
        record("steps", mark=mark, step="charge")
        await asyncio.sleep(work_seconds)

    async def outcome_of(step):
        try:
            await step
        except (Denied, OutcomeUnknown) as error:
            return type(error).__name__
        return "Done"

    async def order(flow: Flow, mark: str) -> str:
        """Place an order"""
        # Two of each kind in a row, so that an answer to the one would fit the other.
        answers = [
            await flow.ask(f"Which box for {mark}?", choices=COLOURS),
            await flow.ask(f"Which ribbon for {mark}?", choices=COLOURS),
            await flow.ask(f"Which name for {mark}?"),
            await flow.ask(f"Which street for {mark}?"),
        ]
        reserved = await outcome_of(flow.step(reserve, mark, answers))
        charged = await outcome_of(flow.step(charge, mark))
        await flow.sleep(5 * work_seconds)
        answers.append(await flow.ask(f"Which remark for {mark}?"))
        return f"Order {mark} has {' / '.join(answers)}, reserve {reserved}, charge {charged}."

    feature.command("order")(order)
    feature.tool(order, title="Place an order")
    return feature
