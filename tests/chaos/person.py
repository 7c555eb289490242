"""One person in a private chat: the moves that anyone can make, and what their chat shows."""

import asyncio
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.files import send_file
from tests.chaos.script import MARK

DUPLICATE_SHARE = 0.05
_MARKS = (f"m{number}" for number in itertools.count(1))


@dataclass
class Forgetting:
    """One `/forget`."""

    message_id: int
    earlier: set[str]
    confirmed_at: float = float("inf")
    asked_at: float = field(default_factory=time.time)


class Person:
    def __init__(self, telegram, user_id, random, pause):
        self.chat = telegram.private(user_id)
        self.updates = self.duplicates = 0
        self.marks, self.files, self.forgettings = [], [], []
        self._telegram, self._random, self._pause = telegram, random, pause
        self._excused = set()

    async def _rest(self):
        await asyncio.sleep(self._random.uniform(0, self._pause))

    def _write(self, verb, file=None, pages=1):
        self.marks.append(mark := next(_MARKS))
        if file:
            self.files.append(mark)
            self._count(send_file(self.chat, file, f"{verb} {mark}", mark, pages))
        else:
            self._count(self.chat.send(f"{verb} {mark}"))
        return mark

    def _count(self, message):
        self.updates += 1
        if self._random.random() < DUPLICATE_SHARE:
            self.duplicates += 1
            self._telegram.push({"message": message.to_json()})

    def _say_forget(self):
        self._count(command := self.chat.send("/forget"))
        self.forgettings.append(Forgetting(command.id, set(self.marks)))

    async def _wait_until_forgotten(self):
        forgetting = self.forgettings[-1]
        asked = forgetting.message_id
        erased = await self.chat.wait_for(lambda m: m.id > asked and "is erased" in m.text)
        forgetting.confirmed_at = time.time()
        # It ends the messages that still wait, and says so. Those are the last before it: one
        # that a later message has overtaken was lost.
        if any(asked < m.id < erased.id and "Stopped." in m.text for m in self.chat.messages):
            done = {*self._answered(), *self._excused}
            newest_first = (mark for mark in reversed(self.marks) if mark in forgetting.earlier)
            self._excused.update(itertools.takewhile(lambda mark: mark not in done, newest_first))

    async def _wait_for_answers(self):
        if self.unanswered():
            await self.chat.wait_for(lambda m: m is self._newest() and not self.unanswered())

    def _newest(self):
        return next(m for m in reversed(self.chat.transcript) if m.sender.is_bot)

    def _answered(self):
        """The marks in the order of their answers. A withdrawn card counts as one."""
        texts = (t for t in self.chat.texts if not _is_card(t) or t.endswith("Withdrawn"))
        return list(dict.fromkeys(mark for text in texts for mark in MARK.findall(text)))

    def unanswered(self):
        unconfirmed = sum(f.confirmed_at == float("inf") for f in self.forgettings)
        return unconfirmed + len(set(self.marks) - set(self._answered()) - self._excused)

    def stopped(self):
        return len(self._excused)

    def out_of_order(self):
        numbers = [int(mark[1:]) for mark in self._answered()]
        return sum(later < earlier for earlier, later in itertools.pairwise(numbers))

    def unread_files(self):
        answered, said = set(self._answered()), " ".join(self.chat.texts)
        return sum(mark in answered and f"Read {mark}." not in said for mark in self.files)

    def repeated_messages(self):
        marked = [text for text in self.chat.texts if MARK.search(text)]
        return len(marked) - len(Counter((_is_card(t), *MARK.findall(t)) for t in marked))

    def marks_of(self, words):
        """The marks of the bot's messages that hold these words."""
        return {mark for text in self.chat.texts if words in text for mark in MARK.findall(text)}


def _is_card(text):
    return text.startswith("Approve ")
