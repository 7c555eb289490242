"""Loads for the features of `bots/features.py`, and for knowledge."""

from pathlib import Path

from benchmarks.bots.common import FAQ, PARAGRAPH, STAFF
from benchmarks.knowledge import as_small_files, prose
from benchmarks.loads import REPEATS, STARTS, chat_of, command, exchange, expect, turn
from benchmarks.script import new_ticket, question
from benchmarks.stage import Figures, Stage
from proteus_bot.testing.telegram import Chat, ChatMessage

_FEW = 5
_LANGUAGES = ("en", "de", "es", "pt-br", "ru", "zh")
_CLERKS = 500_000  # the first of their ids


async def crowd_of_languages(stage: Stage, chats: int) -> Figures:
    async def ask(number: int) -> None:
        language = _LANGUAGES[number % len(_LANGUAGES)]
        await turn(stage.telegram.private(chat_of(stage, number).id, language_code=language))

    await stage.start()
    return await stage.measure(ask, chats, chats)


async def filters(stage: Stage, count: int) -> Figures:
    """A turn whose message passes them all."""
    await stage.start(BENCH_FILTERS=str(count))
    return await stage.measure(lambda n: turn(chat_of(stage, n)), REPEATS)


async def attachment(stage: Stage, kilobytes: int) -> Figures:
    async def send(number: int) -> None:
        chat, data = chat_of(stage, number), bytes([number]) * kilobytes * 1000
        await exchange(chat, lambda ticket: chat.send_document(data, "receipt.zip", ticket))

    await stage.start()
    return await stage.measure(send, REPEATS)


async def repeated(stage: Stage, times: int, name: str) -> Figures:
    """A command that does one thing so many times."""
    await stage.start()
    return await stage.measure(lambda n: command(chat_of(stage, n), f"/{name} {times}"), _FEW)


async def data_among_many(stage: Stage, values: int) -> Figures:
    await stage.start()
    await command(chat := chat_of(stage, 0), f"/keep {values}")
    return await stage.measure(lambda _: command(chat, "/keep 1"), REPEATS)


async def edits(stage: Stage, chats: int) -> Figures:
    async def page(number: int) -> None:
        (chat := chat_of(stage, number)).send("/orders 1")
        await chat.wait_for("Page 1.")
        chat.press("Next")
        await chat.wait_for("Page 2.")

    await stage.start()
    return await stage.measure(page, chats, chats)


async def payments(stage: Stage, chats: int) -> Figures:
    async def buy(number: int) -> None:
        (chat := chat_of(stage, number)).send(f"/buy {(ticket := new_ticket())}")
        chat.pay(await chat.reply())
        await chat.wait_for(ticket)

    await stage.start()
    return await stage.measure(buy, chats, chats)


async def history(stage: Stage, turns: int) -> Figures:
    await stage.start()
    await _talk(chat := chat_of(stage, 0), turns)
    return await stage.measure(lambda _: command(chat, "/count"), REPEATS)


async def forget(stage: Stage, size: int) -> Figures:
    await stage.start()
    *customers, operator = (chat_of(stage, number) for number in range(_FEW + 2))
    for chat in customers:
        await _talk(chat, size)
        await command(chat, f"/keep {size}")
    return await stage.measure(lambda n: command(operator, f"/erase {customers[n].id}"), _FEW)


async def printed(stage: Stage, turns: int, words: str) -> Figures:
    """A whole run of `proteus-bot`, beside the running bot."""

    async def run(_: int) -> None:
        expect("Total" if words == "usage" else "Ticket", await stage.command(*words.split()))

    await stage.start()
    await _talk(chat_of(stage, 0), turns)
    return await stage.measure(run, STARTS)


async def knowledge(stage: Stage, pages: int, by_command: bool = False) -> Figures:
    async def search(_: int) -> None:
        expect("parcels.md", await stage.command("search", "warehouse", "--folder", FAQ))

    _write_faq(Path(stage.folder, FAQ), pages)
    await search(0)  # builds the index, which the bot shares
    if by_command:
        return await stage.measure(search, STARTS)
    await stage.start(BENCH_FEATURE="knowledge")
    asked = "Has my order left the warehouse? "
    return await stage.measure(lambda n: turn(chat_of(stage, n), prefix=asked), REPEATS)


def _write_faq(folder: Path, pages: int) -> None:
    folder.mkdir()
    as_small_files(folder, prose(pages))
    (folder / "parcels.md").write_text(PARAGRAPH)


async def edited_cards(stage: Stage, chats: int) -> Figures:
    """From the question to the answer, with a change of one argument and an approval between."""

    async def round_trip(number: int) -> None:
        chat, clerk, order = chat_of(stage, number), _CLERKS + number, str(900_000 + number)
        chat.send(question(ticket := new_ticket(), "credit"))
        card = await staff.wait_for(lambda m: m.buttons and str(chat.id) in m.text)
        staff.press("Change", user=clerk, message=card)
        prompt = await staff.wait_for(lambda m: f"User {clerk}" in m.text)
        staff.send(order, user=clerk, reply_to=prompt)
        card = await staff.wait_for(lambda m: m.buttons and order in m.text)
        staff.press("Approve", user=clerk, message=card)
        await chat.wait_for(ticket)

    staff = stage.telegram.group(STAFF)
    await stage.start()
    return await stage.measure(round_trip, chats, chats)


async def hand_offs(stage: Stage, chats: int) -> Figures:
    """From `/human` to `/done`, with one message each way."""

    async def whole(number: int) -> None:
        case = await _hand_off(chat := chat_of(stage, number), staff)
        await _relay(chat, staff, case)
        told = len(chat.messages)
        staff.send("/done", reply_to=case)
        await stage.telegram.until(lambda: len(chat.messages) > told)

    staff = stage.telegram.group(STAFF)
    await stage.start()
    return await stage.measure(whole, chats, chats)


async def relay(stage: Stage, exchanges: int) -> Figures:
    staff = stage.telegram.group(STAFF)
    await stage.start()
    case = await _hand_off(chat := chat_of(stage, 0), staff)
    return await stage.measure(lambda _: _relay(chat, staff, case), exchanges)


async def _talk(chat: Chat, turns: int) -> None:
    for _ in range(turns):
        await turn(chat)


async def _hand_off(chat: Chat, staff: Chat) -> ChatMessage:
    chat.send("/human")
    await chat.reply()
    return await staff.wait_for(f"· {chat.id} ·")


async def _relay(chat: Chat, staff: Chat, case: ChatMessage) -> None:
    await exchange(staff, chat.send)
    await exchange(chat, lambda ticket: staff.send(ticket, reply_to=case))
