"""People who run into their token cap, and the host's bill against what the manual allows."""

from collections import defaultdict

from tests.chaos.person import Person

ANSWER_ALLOWANCE = 1000
REFUSALS = 3
"""A spender gives up after so many. A small message may still fit after a large one did not."""


class Spender(Person):
    """Sends PDFs that get long thoughts, and tries `/forget` against the cap.

    The shorter ones go to the host whole, and the longer ones as their text.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.refusals = 0

    async def act(self, moves, till):
        for _ in range(moves):
            await self._rest()
            await self._ask(self._random.choice(["PDF", "PDF", None]))
            if self.refusals == REFUSALS:
                break
            if self.refusals:
                self._say_forget()
                await self._wait_until_forgotten()
        await till.pay(self.chat)

    async def _ask(self, file):
        mark = self._write("ponder", file, pages=self._random.randint(3, 8))
        asked = self.chat.transcript[-1].id
        reply = await self.chat.wait_for(
            lambda m: m.id > asked and (mark in m.text.split() or "today's limit" in m.text)
        )
        if "today's limit" in reply.text:
            self.refusals += 1
            self._excused.add(mark)


def bills(calls):
    """For each user, the tokens billed and the overshoot that the manual allows for them.

    A call can pass a cap by as much as it exceeds its reservation, if it is under way when the cap
    is met or if a crash cuts it off. The host sees these as a user's last call, and as one that is
    made again. Only answers exceed reservations here.
    """
    billed, overshoot, later = defaultdict(int), defaultdict(int), defaultdict(set)
    for call in reversed(calls):
        if call.input_tokens and (call.user not in billed or call.step in later[call.user]):
            overshoot[call.user] += max(call.output_tokens - ANSWER_ALLOWANCE, 0)
        if call.input_tokens:
            billed[call.user] += call.input_tokens + call.output_tokens
        later[call.user].add(call.step)
    return {user: (tokens, overshoot[user]) for user, tokens in billed.items()}
