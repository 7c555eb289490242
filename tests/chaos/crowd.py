"""The bulk of a run's people: they write, ask for refunds, send files, pay and say `/forget`."""

import time

from tests.chaos.files import KINDS
from tests.chaos.person import Person
from tests.chaos.script import MARK

LONGEST_MOVE = 4  # updates


class Customer(Person):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.approved_at = {}
        # One of each at most, which keeps a customer well under the cap.
        self._unsent_files = self._random.sample(KINDS, len(KINDS))

    async def act(self, updates, till):
        while self.updates < updates:
            await self._rest()
            roll = self._random.random() if updates - self.updates >= LONGEST_MOVE else 1
            if roll < 0.3:
                await self._ask_for_a_refund()
            elif roll < 0.37:
                self.updates += 2
                await till.pay(self.chat)
            elif roll < 0.42:
                self._write("find")
                await self._forget()
            elif roll < 0.52 and self._unsent_files:
                self._write("read", self._unsent_files.pop())
            else:
                self._write(self._random.choice(["say", "say", "find"]))
        await self._wait_for_answers()

    async def _ask_for_a_refund(self):
        await self._wait_for_answers()  # or an earlier message could share its turn
        mark = self._write("refund")
        card = await self.chat.wait_for(lambda m: m.buttons and mark in MARK.findall(m.text))
        approve, deny = (button.data for button in card.buttons)
        choices = [[approve], [approve, approve], [deny, approve], ["write"], [approve, "write"]]
        moves = self._random.choice([*choices, *choices, [approve, "forget"]])
        if moves[0] == approve:
            self.approved_at[mark] = time.time()
        for move in moves:
            if move == "write":
                self._write("say")
            elif move == "forget":
                await self._forget()
            else:
                self.updates += 1
                self.chat.press_data(move, message=card)
        await self._wait_for_answers()

    async def _forget(self):
        """Between two messages, with no wait, so that it races both."""
        self._say_forget()
        self._write("say")
        await self._wait_until_forgotten()
