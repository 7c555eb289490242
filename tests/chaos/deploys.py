"""People whose cards stay open across deploys, and what each of them approved."""

import asyncio
import itertools
import json
import re
import time

from tests.chaos.person import Person
from tests.chaos.releases import MANAGER, RELEASES


class Claimant(Person):
    """Asks for credit, and once answered asks again in the next release."""

    async def act(self, stage):
        while True:
            deploys = stage.deploys
            self._write("credit")
            await self._wait_for_answers()
            while stage.deploys == deploys and not stage.is_settled:
                await self._rest()
            if stage.is_settled:
                return


class Approvals:
    """Approves every card for credit: a call's first some deploys later, and others at once."""

    def __init__(self, telegram, claimants):
        self.manager = telegram.private(MANAGER)
        self._chats = [self.manager, *(claimant.chat for claimant in claimants)]
        self.given = []
        self._due, self._pressed = {}, set()
        self._delays = itertools.cycle(range(1, len(RELEASES)))

    async def act(self, stage, pause):
        while True:
            await asyncio.sleep(pause)
            for chat, card in [(c, m) for c in self._chats for m in c.messages if m.buttons]:
                arguments = _arguments_on(card)
                if (mark := arguments["mark"]) not in self._due:
                    self._due[mark] = stage.deploys + next(self._delays)
                is_due = stage.deploys >= self._due[mark] or stage.is_settled
                if is_due and card not in self._pressed:
                    self._pressed.add(card)
                    self.given.append((arguments, chat.id, time.time()))
                    chat.press("Approve", message=card)

    def marks(self):
        return {arguments["mark"] for arguments, _, _ in self.given}

    def asked_again(self):
        cards = {(json.dumps(arguments), approver) for arguments, approver, _ in self.given}
        return len(cards) - len(self.marks())

    def cover(self, run):
        """Whether the approver of the release that ran it had approved just those arguments."""
        return any(
            (arguments, approver) == (run["arguments"], run["approver"]) and at < run["at"]
            for arguments, approver, at in self.given
        )


def _arguments_on(card):
    def value(text):
        try:
            return json.loads(text)
        except ValueError:
            return text

    lines = re.findall(r"(?m)^([A-Za-z ]+): (.*)", card.text)
    return {label.lower().replace(" ", "_"): value(text) for label, text in lines}
