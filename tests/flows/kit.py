"""A returns desk, as a flow."""

import asyncio
from datetime import timedelta
from decimal import Decimal

from proteus_bot import Bot, Flow, Texts
from tests.conversation.kit import kept, settled

TEXTS = Texts()


class Desk:
    """While `working` is clear, the step that opens a return stops halfway."""

    def __init__(self, **options):
        self.bot, self.opened, self.errors = Bot(**options), [], []
        self.working, self.began = asyncio.Event(), asyncio.Event()
        self.working.set()
        self.bot.on_error(lambda ctx, error: self.errors.append(error))

        async def open_return(order, euros):
            self.opened.append((order, euros))
            self.began.set()
            await self.working.wait()
            return len(self.opened)

        async def a_return(flow: Flow, argument: str = "") -> str:
            """Return an order"""
            await flow.send("Let us see.")
            order = await flow.ask("Which order?", choices=["Kettle", "Pan"])
            euros = await flow.ask("How much?", Decimal)
            number = await flow.step(open_return, order, euros)
            if argument == "wait":
                await flow.sleep(timedelta(days=3))
                await flow.ask("Has it come?", bool)
            return f"Return {number}: {order}, {euros}"

        self.bot.command("return")(a_return)
        self.bot.tool(a_return, title="A return")


async def up_to_the_amount(tester, command="/return", **where):
    chat = where.get("chat", tester.chat)
    chat.send(command, user=where.get("user"))
    assert (await tester.press("Kettle", **where)).text.startswith("How much?")


async def nothing_is_left(tester):
    """But for the history, the ids of messages, and the marks of ended flows."""
    await settled(tester.store)
    return not [
        one for one in await kept(tester.store) if getattr(one, "id", "").startswith("flow:")
    ]


def prompt_of(tester):
    return "\n".join(message.text for message in tester.model.requests[-1].messages)
