"""A broadcast to the run's people and to many silent chats, ordered a batch at a time."""

import asyncio

ANNOUNCER = 90_001
FIRST_SILENT = 100_000
BATCH = 250


class Broadcast:
    def __init__(self, telegram, people, size, random):
        silent = range(FIRST_SILENT, FIRST_SILENT + size - len(people))
        self.recipients = [*(person.chat for person in people), *map(telegram.private, silent)]
        random.shuffle(self.recipients)
        self._telegram, self._people = telegram, {person.chat.id: person for person in people}
        self._announcer = telegram.private(ANNOUNCER)

    async def act(self, pause):
        for start in range(0, len(self.recipients), BATCH):
            batch = self.recipients[start : start + BATCH]
            self._announcer.send(" ".join(["/announce", *(str(chat.id) for chat in batch)]))
            await asyncio.sleep(pause * len(batch) / 50)
        for chat in self.recipients:
            await self._telegram.until(lambda chat=chat: not self._is_owed(chat))

    def missed(self):
        return sum(map(self._is_owed, self.recipients))

    def _is_owed(self, chat):
        """A `/forget` takes a chat off the list."""
        person = self._people.get(chat.id)
        return "News!" not in chat.texts and not (person and person.forgettings)
