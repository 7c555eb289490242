"""The people of a run: what each does, and what their chat shows in the end."""

import asyncio
import itertools
import time
from collections import Counter

from tests.chaos.script import MARK

DUPLICATE_SHARE = 0.05
_MARKS = (f"m{number}" for number in itertools.count(1))


class Person:
    def __init__(self, telegram, user_id, random):
        self.chat = telegram.private(user_id)
        self.updates = self.duplicates = 0
        self.approved_at = {}
        self._telegram, self._random = telegram, random
        self._marks = []

    async def act(self, updates, pause):
        while self.updates < updates:
            await asyncio.sleep(self._random.uniform(0, pause))
            if updates - self.updates >= 3 and self._random.random() < 0.3:
                await self._ask_for_a_refund()
            else:
                self._write(self._random.choice(["say", "say", "find"]))
        await self._wait_for_answers()

    async def _ask_for_a_refund(self):
        await self._wait_for_answers()  # or an earlier message could share its turn
        mark = self._write("refund")
        card = await self.chat.wait_for(lambda m: m.buttons and mark in MARK.findall(m.text))
        approve, deny = (button.data for button in card.buttons)
        choices = [[approve], [approve, approve], [deny, approve], ["write"], [approve, "write"]]
        moves = self._random.choice(choices)
        if moves[0] == approve:
            self.approved_at[mark] = time.time()
        for move in moves:
            if move == "write":
                self._write("say")
            else:
                self.updates += 1
                self.chat.press_data(move, message=card)
        await self._wait_for_answers()

    def _write(self, verb):
        self._marks.append(mark := next(_MARKS))
        self.updates += 1
        message = self.chat.send(f"{verb} {mark}")
        if self._random.random() < DUPLICATE_SHARE:
            self.duplicates += 1
            self._telegram.push({"message": message.to_json()})
        return mark

    async def _wait_for_answers(self):
        if self.unanswered():
            await self.chat.wait_for(lambda _: not self.unanswered())

    def _answered(self):
        """The marks in the order of their answers. A withdrawn card counts as one."""
        texts = (t for t in self.chat.texts if not _is_card(t) or t.endswith("Withdrawn"))
        return list(dict.fromkeys(mark for text in texts for mark in MARK.findall(text)))

    def unanswered(self):
        return len(set(self._marks) - set(self._answered()))

    def out_of_order(self):
        numbers = [int(mark[1:]) for mark in self._answered()]
        return sum(later < earlier for earlier, later in itertools.pairwise(numbers))

    def repeated_messages(self):
        kinds = Counter((_is_card(text), *MARK.findall(text)) for text in self.chat.texts)
        return sum(kinds.values()) - len(kinds)

    def marks_of(self, words):
        """The marks of the bot's messages that hold these words."""
        return {mark for text in self.chat.texts if words in text for mark in MARK.findall(text)}


def _is_card(text):
    return text.startswith("Approve refund?")
