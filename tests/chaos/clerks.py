"""People who ask for a rebate, and the clerks who change it or refuse it with a reason."""

from collections import Counter

from proteus_bot import Texts
from tests.chaos.person import Person
from tests.chaos.releases import CLERKS
from tests.chaos.script import MARK

TEXTS = Texts()
GOSSIP = "m0"  # a mark that no customer writes


class Haggler(Person):
    """Plays one clerk too. Each card goes to all the clerks."""

    async def act(self, stage, clerk):
        self.amounts, self.reasons, self._clerk = {}, {}, clerk
        while not (stage.is_settled and self.amounts and self.reasons):
            mark = self._write("rebate")
            card = await self._card(mark, "")
            self._count(clerk.send(f"Dubious, {GOSSIP}", reply_to=card))
            await (self._refuse if len(self.amounts) > len(self.reasons) else self._edit)(
                mark, card
            )
            await self._wait_for_answers()
            self._count(clerk.send(f"Told you, {GOSSIP}", reply_to=card))
            await self._rest()

    async def _edit(self, mark, card):
        amount, outdated = self._random.randrange(100, 999), card.buttons[0].data
        prompt = await self._said_after(self._press("Change", card), TEXTS.prompt_hint)
        prompt = await self._said_after(self._type("plenty", prompt), TEXTS.answer_whole_number)
        await self._said_after(self._type(str(amount), prompt), TEXTS.edit_made)
        self._clerk.press_data(outdated.replace("y", "n", 1), message=card)
        self._clerk.press_data(outdated, message=card)
        self.amounts[mark] = amount
        self._press("Approve", await self._card(mark, f"Amount: {amount}"))

    async def _refuse(self, mark, card):
        prompt = await self._said_after(self._press("Refuse", card), TEXTS.prompt_hint)
        self.reasons[mark] = f"Because of case {mark[1:]}."
        await self._said_after(self._type(self.reasons[mark], prompt), TEXTS.reason_taken)

    async def _card(self, mark, line):
        return await self._clerk.wait_for(
            lambda m: m.buttons and mark in MARK.findall(m.text) and line in m.text
        )

    async def _said_after(self, message_id, words):
        return await self._clerk.wait_for(lambda m: m.id > message_id and words in m.text)

    def _press(self, label, card):
        self.updates += 1
        self._clerk.press(label, message=card)
        return self._clerk.transcript[-1].id

    def _type(self, text, prompt):
        self._count(message := self._clerk.send(text, reply_to=prompt))
        return message.id

    def untold(self):
        """The edits and reasons that are not in the answer to their own request."""
        told = {mark: f"to {amount}." for mark, amount in self.amounts.items()} | self.reasons
        return len(told) - sum(mark in self.marks_of(words) for mark, words in told.items())


class Clerks:
    def __init__(self, telegram, hagglers):
        self._hagglers, self.chats = hagglers, [telegram.private(one) for one in CLERKS]

    def acts(self, stage):
        return [one.act(stage, chat) for one, chat in zip(self._hagglers, self.chats, strict=True)]

    def violations(self, stage, host):
        runs = stage.ledger("rebates")
        approved = {mark: amount for one in self._hagglers for mark, amount in one.amounts.items()}
        cut_off = {mark for one in self._hagglers for mark in one.marks_of("outcome is unknown")}
        counts = Counter(run["mark"] for run in runs)
        return {
            "edited calls run twice": sum(count > 1 for count in counts.values()),
            "edited calls dropped": len(approved.keys() - counts.keys() - cut_off),
            "calls run with a value not approved": sum(
                approved.get(run["mark"]) != run["amount"] for run in runs
            ),
            "edits and reasons lost": sum(one.untold() for one in self._hagglers),
            "requests with staff's talk": sum(
                GOSSIP in call.marks or call.user in CLERKS for call in host.calls
            ),
        }

    def figures(self):
        return {
            "cards edited": sum(len(one.amounts) for one in self._hagglers),
            "cards refused with a reason": sum(len(one.reasons) for one in self._hagglers),
        }
