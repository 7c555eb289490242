"""A shop whose staff can change a refund, and the moves that they make."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from proteus_bot import Allow, Approvers, Ask, Bot, Deny
from proteus_bot.testing import FakeModel, calls
from tests.conversation.kit import obey

STAFF_CHAT, MANAGER, ANN, BEN = -500, 9, 2, 3


class Desk:
    """Staff decide above 50 euros, the manager above 500, and nobody above 1,000."""

    def __init__(self, approvers=None, editable=("euros",)):
        self.bot, self.paid = Bot("You are a shop's support agent."), []

        @self.bot.rule
        def limits(call):
            if (euros := call.arguments.get("euros", 0)) > 1000:
                return Deny("Nothing above 1,000.")
            if euros > 500:
                return Ask(Approvers(users=[MANAGER]))
            return Ask() if euros > 50 else Allow()

        @self.bot.tool(
            title="Refund",
            confirm=False,
            approvers=approvers or Approvers(chat=STAFF_CHAT),
            editable=editable,
            effects=["moves_money"],
            summary=lambda arguments: f"Pay back {arguments['euros']:.2f} EUR",
        )
        async def refund(order: int, euros: Annotated[Decimal, Field(gt=0)]) -> str:
            """Refund an order."""
            self.paid.append((order, str(euros)))
            return f"paid {euros}"

        self.refund = refund


def refunding():
    """A model to which "refund 7" means 60 euros for that order."""

    def answer(request):
        orders = re.findall(r"(?m)^[^\[]*?refund (\d+)", request.messages[-1].text)
        return [calls("refund", order=int(order), euros=60) for order in orders] or obey(request)

    return FakeModel(default=answer)


async def prompt_after(chat, label, user=ANN, card=None):
    newest = chat.transcript[-1].id
    chat.press(label, user=user, message=card)
    return await chat.wait_for(lambda m: m.id > newest and m is chat.prompt_for(user))


async def answer(chat, prompt, text, user=ANN):
    """Replies, and gives what the bot says to that."""
    sent = chat.send(text, user=user, reply_to=prompt)
    code = prompt.text.rpartition(" ")[2]
    return await chat.wait_for(lambda m: m.id > sent.id and m.text.endswith(code))


async def change(chat, text, user=ANN, card=None):
    return await answer(chat, await prompt_after(chat, "Change", user, card), text, user)
