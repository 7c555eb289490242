"""Files, audio and long results stay within the caps, the prompt's budget and the memory."""

import asyncio
import io

import pypdfium2
import pytest

from proteus_bot import Bot, Settings, Texts
from proteus_bot.agent.history import request_tokens
from proteus_bot.documents.allowance import Allowance
from proteus_bot.llm import Message, Response, Restarted, TextDelta, Usage
from proteus_bot.testing import FakeModel, Hold, calls
from tests.conversation.kit import ask, kept, settled

TEXTS = Texts()


def pdf(pages, megabytes=0):
    document, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pages):
        document.new_page(595, 842)
    document.save(saved)
    return saved.getvalue() + b" " * int(megabytes * 2**20)


async def tokens_used(tester):
    await settled(tester.store)
    return (await tester.bot.running.budgets.today(None)).usage.total_tokens


@pytest.mark.parametrize(
    ("pages", "answer"), [(3, "Read."), (6, TEXTS.user_budget_spent), (13, "Read.")]
)
async def test_a_pdf_counts_by_its_pages(run, shop, any_store, pages, answer):
    tester = await run(shop, "Read.", store=any_store, user_daily_tokens=15_000)
    tester.chat.send_document(pdf(pages), "a.pdf")
    assert (await tester.chat.reply()).text == answer
    assert len(tester.model.requests) == (answer == "Read.")


async def test_a_stopped_call_costs_no_less_than_the_last_one(run, shop, any_store):
    hold, first = Hold("Never said"), Response(Message.assistant("Read."), "done", Usage(20_000, 0))
    tester = await run(shop, first, hold, store=any_store)
    tester.chat.send_document(pdf(4), "a.pdf")
    await tester.chat.reply()
    tester.chat.send("again")
    await hold.reached()
    await ask(tester.chat, "/stop")
    assert await tokens_used(tester) >= 39_900


@pytest.mark.parametrize(("is_new_call", "thousands"), [(True, 2), (False, 1)])
async def test_an_attempt_that_broke_off_is_charged_too(any_store, is_new_call, thousands):
    class BreaksOnce(FakeModel):
        async def stream(self, request):
            yield TextDelta("Half an ans")
            yield Restarted(is_new_call)
            async for event in super().stream(request):
                yield event

    whole = Response(Message.assistant("Whole."), "done", Usage(1000, 0))
    bot = Bot(provider=BreaksOnce(whole), settings=Settings(), store=any_store)
    async with bot:
        await bot.chat.send("s", "word " * 800)
        assert (await bot.running.budgets.today(None)).usage.total_tokens // 1000 == thousands


class Ears:
    def __init__(self, words):
        self.words, self.files = words, 0

    async def transcribe(self, data, name):
        self.files += 1
        return "word " * self.words


async def test_audio_counts_by_its_seconds(run_bot, any_store):
    ears = Ears(3)
    tester = await run_bot(
        Bot(transcriber=ears), model=FakeModel("Heard."), store=any_store, user_daily_tokens=50_000
    )
    tester.chat.send_voice(b"OggS", duration=1000)
    assert (await tester.chat.reply()).text == "Heard."
    tester.chat.send_voice(b"OggS", duration=1000)
    assert (await tester.chat.reply()).text == TEXTS.user_budget_spent
    assert ears.files == 1


async def test_transcribing_ends_once_the_turn_cannot_fit_and_is_charged(run_bot):
    ears = Ears(27_000)
    tester = await run_bot(Bot(transcriber=ears))
    for _ in range(3):
        tester.chat.send_voice(b"OggS", media_group_id="1")
    assert (await tester.chat.reply()).text == TEXTS.too_large
    assert ears.files == 1
    assert await tokens_used(tester) > 250_000


@pytest.mark.parametrize("letter", ["a", "猫"])
async def test_tool_results_are_cut_to_the_budget_and_stored_whole(run_bot, letter):
    bot = Bot()

    @bot.tool
    def page(length: int) -> str:
        """Reads a page."""
        return letter * length + "END"

    model = FakeModel([calls("page", length=n) for n in (5, 9000, 15_000)], Hold("Done."))
    tester = await run_bot(bot, model=model, context_tokens=3000)
    tester.chat.send("go")
    await tester.telegram.until(lambda: len(model.requests) == 2)
    request = model.requests[-1]
    assert 2900 < request_tokens(request) <= 3000
    assert [r.text.endswith("END") for r in request.messages[-1].results] == [True, False, False]
    assert repr(await kept(tester.store)).count("END") == 3


async def test_a_request_takes_twenty_megabytes_of_the_newest_files(run, shop):
    tester, large = await run(shop, "One.", "Two."), pdf(1, megabytes=11)
    for name in ("a.pdf", "b.pdf"):
        tester.chat.send_document(large, name, media_group_id="1")
    await tester.chat.wait_for("One.")
    assert '[File "b.pdf"]' in tester.model.requests[0].messages[0].text
    tester.chat.send_document(large, "c.pdf")
    await tester.chat.wait_for("Two.")
    sent = [[f.name for m in r.messages for f in m.media] for r in tester.model.requests]
    assert sent == [["a.pdf"], ["c.pdf"]]


async def test_what_fits_the_allowance_goes_ahead_of_what_waits():
    allowance, order = Allowance(10, spare=2), []

    async def use(amount):
        async with allowance.holding(amount):
            order.append(amount)

    async with allowance.holding(5):
        waiting = [asyncio.create_task(use(amount)) for amount in (99, 5, 2)]
        await waiting[2]
    await asyncio.gather(*waiting)
    assert order == [2, 99, 5]


def test_an_open_bot_has_a_cap_for_the_whole_bot():
    assert Settings(allowed_users="*").daily_tokens == 50_000_000
    assert Settings().daily_tokens is None
