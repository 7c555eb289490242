from proteus_bot import Texts
from tests.conversation.kit import quiet

STAFF, OWNER, AGENT = -1001234567890, 1, 7
TEXTS = Texts()


class Desk:
    def __init__(self, tester, shop, hand_off, group):
        self.tester, self.shop, self.hand_off, self.group = tester, shop, hand_off, group
        self.telegram, self.model, self.chat = tester.telegram, tester.model, tester.chat

    async def open(self, chat=None):
        """Says /human, and gives the opening that staff get."""
        chat, after = chat or self.chat, self.newest()
        chat.send("/human")
        return await self.opening(chat, after)

    async def opening(self, chat=None, after=0):
        who = f"· {(chat or self.chat).id}"
        return await self.group.wait_for(
            lambda m: m.id > after and who in m.text and TEXTS.desk_opened in m.text
        )

    def newest(self):
        return max((message.id for message in self.group.transcript), default=0)

    def place_of(self, message):
        return self.group.topic(message.thread_id) if message.thread_id else self.group

    def answer(self, message, text="", **options):
        """As staff would: plainly in a topic, and as a reply in a chain."""
        reply_to = None if message.thread_id else message
        return self.place_of(message).send(text, **{"user": AGENT, "reply_to": reply_to} | options)

    async def hand_back(self, opening, chat=None):
        chat = chat or self.chat
        after = chat.transcript[-1].id
        self.answer(opening, "/done")
        await chat.wait_for(lambda m: m.id > after and m.text == TEXTS.handed_back)

    async def rest(self):
        await quiet(self.tester)


def quoted(message):
    """What its block quote holds."""
    [quote] = [entity for entity in message.entities if entity["type"] == "blockquote"]
    units = message.text.encode("utf-16-le")
    return units[2 * quote["offset"] :][: 2 * quote["length"]].decode("utf-16-le")
