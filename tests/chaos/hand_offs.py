"""Visitors who are handed to staff again and again, mostly while the model is answering them."""

import asyncio
import itertools
import re
from random import Random

from proteus_bot import Context, HandOff, Texts
from tests.chaos.person import Person

STAFF, AGENT, DISPATCHER = -1_009_000_000_777, 90_002, 90_003
FIRST_VISITOR = 80_000
TEXTS = Texts()


def feature():
    """The bot's side."""
    hand_off = HandOff(staff=STAFF)

    @hand_off.command("take", idempotent=True)
    async def take(ctx, chat):
        await hand_off.begin(int(chat), "From outside")

    @hand_off.tool(idempotent=True)
    async def escalate(ctx: Context, mark: str) -> bool:
        """Call staff."""
        return await hand_off.begin(ctx, mark)

    return hand_off


class Visitor(Person):
    def __init__(self, *arguments, group):
        super().__init__(*arguments)
        self._group, self._dispatcher = group, self._telegram.private(DISPATCHER)
        self.stays = []
        """For each hand-off, the ids of the notices that it began and ended with."""
        self.is_waiting = False

    async def act(self, stage):
        for number in itertools.count():
            self.is_waiting = True
            await self._stay(f"{self.chat.id}/{number}")
            self.is_waiting = False
            if stage.is_settled:
                return
            await self._rest()

    async def _stay(self, label):
        how = self._random.choice(["/human", "/take", "/take", "escalate"])
        self._write("escalate" if how == "escalate" else self._random.choice(["say", "find"]))
        asked = self.chat.transcript[-1].id
        if how == "/human":
            self._count(self.chat.send("/human"))
        elif how == "/take":
            await asyncio.sleep(self._random.uniform(0, 0.4))  # about as long as a turn takes
            self._dispatcher.send(f"/take {self.chat.id}")
        began = await self.chat.wait_for(lambda m: m.id > asked and m.text == TEXTS.handed_off)
        self._count(self.chat.send(f"From {label}."))
        relayed = await self._group.wait_for(f"From {label}.")
        self._answer(relayed, f"For {label}.")
        answer = await self.chat.wait_for(f"For {label}.")
        self._answer(relayed, "/done")
        ended = await self.chat.wait_for(lambda m: m.id > answer.id and m.text == TEXTS.handed_back)
        self.stays.append((began.id, ended.id))

    def _answer(self, message, text):
        if message.thread_id:
            self._group.topic(message.thread_id).send(text, user=AGENT)
        else:
            self._group.send(text, user=AGENT, reply_to=message)

    def answers_in_a_stay(self):
        """The take-over's commit queues its notice, and an outbox keeps the order of commits."""
        firsts = {m.text: m.id for m in reversed(self.chat.messages) if "the answer to" in m.text}
        return sum(began < at < ended for at in firsts.values() for began, ended in self.stays)


class HandOffs:
    """With a webhook the staff group is a forum, and otherwise it has reply chains."""

    def __init__(self, plan, telegram):
        admins = [telegram.bot] if plan.webhook else []
        self._group = telegram.group(STAFF, forum=plan.webhook, admins=admins)
        count = 2 if plan.is_paced else max(plan.chats // 20, 3)  # a group takes 20 a minute
        self._visitors = [
            Visitor(telegram, user, Random(f"{plan.seed}/{user}"), plan.pause, group=self._group)
            for user in range(FIRST_VISITOR, FIRST_VISITOR + count)
        ]

    def acts(self, stage):
        return [visitor.act(stage) for visitor in self._visitors]

    def violations(self, people):
        seen = [(p.chat.id, text) for p in (*people, *self._visitors) for text in p.chat.texts]
        seen += [(int(text.split(" · ")[1].split()[0]), text) for text in self._tagged()]
        named = ((who, re.search(r"(?:For|From) (\d+)/", text)) for who, text in seen)
        return {
            "messages to the wrong customer": sum(bool(n and int(n[1]) != who) for who, n in named),
            "model answers committed after a take-over": sum(
                visitor.answers_in_a_stay() for visitor in self._visitors
            ),
            "hand-offs left unfinished": sum(visitor.is_waiting for visitor in self._visitors),
        }

    def figures(self):
        return {"hand-offs": sum(len(visitor.stays) for visitor in self._visitors)}

    def _tagged(self):
        return [text for text in self._group.texts if text.startswith("#h")]
