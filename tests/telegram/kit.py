"""What the Telegram tests share."""

from proteus_bot.sessions.set_aside import list_set_aside

ME = "@proteus_test_bot"
JPEG = b"\xff\xd8\xff\xe0 a picture that is longer than its thumbnail"


def heard(tester, turn=-1):
    """What the model was last told, without the heading."""
    return tester.model.requests[turn].messages[-1].text.partition("\n")[2]


def history(tester):
    return "\n".join(message.text for message in tester.model.requests[-1].messages)


def pictures(tester, turn=-1):
    return [media.data for m in tester.model.requests[turn].messages for media in m.media]


async def ask(chat, text, **options):
    chat.send(text, **options)
    return await chat.reply()


async def stored(tester):
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)


async def settle(tester):
    """Skips the wait for more of an album or a paste."""
    await stored(tester)
    await tester.advance(2.1)


async def set_aside(tester):
    return [record async for _, record in list_set_aside(tester.store)]


def styled(message):
    """Each entity's type and text."""
    units = message.text.encode("utf-16-le")
    return [
        (e["type"], units[2 * e["offset"] : 2 * (e["offset"] + e["length"])].decode("utf-16-le"))
        for e in message.entities
    ]
