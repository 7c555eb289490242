"""A broadcast to the run's people and to many silent chats, ordered a batch at a time."""

import asyncio
import math
import time

ANNOUNCER = 90_001
FIRST_SILENT = 100_000
BATCH = 250
PARTS = ("sent", "blocked", "failed", "skipped", "waiting")


class Broadcast:
    def __init__(self, telegram, people, size, random):
        silent = range(FIRST_SILENT, FIRST_SILENT + size - len(people))
        self.recipients = [*(person.chat for person in people), *map(telegram.private, silent)]
        random.shuffle(self.recipients)
        self._people = {person.chat.id: person for person in people}
        self._announcer = telegram.private(ANNOUNCER)
        batches = (self.recipients[at : at + BATCH] for at in range(0, size, BATCH))
        # Each list names its first chat twice, which must count once.
        self._batches = {" ".join(str(chat.id) for chat in [*b, b[0]]): b for b in batches}
        self._ordered_at, self._done_at = {}, {}

    async def act(self, stage, pause):
        await asyncio.gather(
            *(
                self._announce(key, n * pause * BATCH / 50, stage, pause)
                for n, key in enumerate(self._batches)
            )
        )

    async def _announce(self, key, delay, stage, pause):
        await asyncio.sleep(delay)
        self._ordered_at[key] = time.time()
        self._announcer.send(f"/announce {key}")
        while key not in self._done_at:
            asked = self._announcer.send(f"/counts {key}")
            await self._announcer.wait_for(lambda message, asked=asked: message.id > asked.id)
            if last := _last_counts(stage.ledger("counts"), key):
                self._done_at[key] = last["at"]
            await asyncio.sleep(pause)

    def missed(self):
        return sum(
            not (_has_news(chat) or self._is_excused(chat, key))
            for key, batch in self._batches.items()
            for chat in batch
        )

    def miscounted(self, ledger):
        """Counts that did not add up, and batches whose last counts are not what the chats show."""
        unsound = sum(
            min(counts[part] for part in PARTS) < 0
            or not counts["total"]
            == sum(map(counts.get, PARTS))
            == len(self._batches[counts["chats"]])
            for counts in ledger
        )
        for key, batch in self._batches.items():
            last, reached = _last_counts(ledger, key), sum(map(_has_news, batch))
            unsound += not last or (last["sent"], last["skipped"]) != (
                reached,
                len(batch) - reached,
            )
        return unsound

    def _is_excused(self, chat, key):
        """A `/forget` takes a chat off a list only while there is that list."""
        person = self._people.get(chat.id)
        began, ended = self._ordered_at.get(key, math.inf), self._done_at.get(key, math.inf)
        forgettings = person.forgettings if person else ()
        return any(f.confirmed_at > began and f.asked_at < ended for f in forgettings)


def _has_news(chat):
    return "News!" in chat.texts


def _last_counts(ledger, key):
    return next((counts for counts in ledger if counts["chats"] == key and counts["is_done"]), None)
