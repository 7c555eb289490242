"""A broadcast to the run's people and to many silent chats, ordered a batch at a time."""

import asyncio

ANNOUNCER = 90_001
FIRST_SILENT = 100_000
BATCH = 50


class Broadcast:
    def __init__(self, telegram, people, size, random):
        silent = range(FIRST_SILENT, FIRST_SILENT + size - len(people))
        self.recipients = [*(person.chat for person in people), *map(telegram.private, silent)]
        random.shuffle(self.recipients)
        self._announcer = telegram.private(ANNOUNCER)

    async def act(self, pause):
        for start in range(0, len(self.recipients), BATCH):
            batch = self.recipients[start : start + BATCH]
            self._announcer.send(" ".join(["/announce", *(str(chat.id) for chat in batch)]))
            await asyncio.sleep(pause)
        for chat in self.recipients:
            await chat.wait_for("News!")

    def missed(self):
        return sum("News!" not in chat.texts for chat in self.recipients)
