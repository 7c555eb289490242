"""The prompt grows within a sitting, and is thinned after a pause."""

import asyncio
from itertools import pairwise

import pytest

from proteus_bot import Bot
from proteus_bot.agent.history import request_tokens
from proteus_bot.llm import (
    BadRequestError,
    ContextOverflowError,
    Message,
    RateLimitError,
    Response,
    Usage,
)
from proteus_bot.testing import FakeModel, Hold, calls
from tests.conversation.kit import ask, kept, settled
from tests.conversation.shelf_kit import (
    SUMMARY,
    agreeable,
    asked,
    is_summary,
    lines,
    pause,
    prompt,
    result_of,
    shelved,
    stubs,
    talk,
)
from tests.documents import samples
from tests.kit import eventually

RESULT = lines(40) + "\nThe last word is quince."


def log() -> str:
    return RESULT


@pytest.fixture
def start(run_bot):
    async def start(summary=SUMMARY, **settings):
        return await run_bot(Bot(tools=[log]), model=agreeable(summary), **settings)

    return start


def summaries(tester):
    return [request for request in tester.model.requests if is_summary(request)]


async def fall_quiet(tester):
    """Till a summary has been asked for."""
    before = len(summaries(tester))
    await pause(tester, 250)
    await tester.telegram.until(lambda: len(summaries(tester)) > before)


def sheep_in(tester):
    return [number for number in range(100) if f"Sheep number {number}." in prompt(tester)]


async def test_within_a_sitting_the_prompt_only_grows(start):
    tester = await start()
    await result_of(tester, "log")
    tester.chat.send_photo(samples.picture())
    await tester.chat.reply()
    await talk(tester, range(20))
    await fall_quiet(tester)
    await pause(tester, 1200)
    await talk(tester, [20])
    for earlier, later in pairwise(asked(tester)):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert (later.tools, later.cache_key) == (earlier.tools, earlier.cache_key)


async def test_after_a_pause_results_pictures_and_files_are_stubs_that_can_be_read(
    start, any_store
):
    tester, photo = await start(store=any_store), samples.picture()
    await result_of(tester, "log")
    tester.chat.send_photo(photo, "My cat")
    await tester.chat.reply()
    for data in (lines(30, "medlar").encode(), samples.pdf(["Persimmons"])):
        tester.chat.send_document(data, "file", "Read this")
        await tester.chat.reply()
    await pause(tester)
    await tester.restart()
    await ask(tester.chat, "Back again")
    assert not any(message.media for message in asked(tester)[-1].messages)
    assert not any(word in prompt(tester) for word in ("quince", "medlar"))
    assert "My cat" in prompt(tester)

    result, picture, text, _ = stubs(tester)
    assert RESULT in await result_of(tester, "read_shelf", id=result)
    assert lines(30, "medlar") in await result_of(tester, "read_shelf", id=text)
    assert "Persimmons" in await result_of(tester, "search_shelf", query="persimmon")
    await result_of(tester, "read_shelf", id=picture)
    assert [one.data for one in asked(tester)[-1].messages[-1].media] == [photo]
    assert not summaries(tester)


async def test_an_edit_still_finds_its_message_beside_a_file_that_has_become_a_stub(start):
    tester = await start()
    message = tester.chat.send_document(lines(30).encode(), "a.txt", "Sum this")
    await tester.chat.reply()
    await pause(tester)
    tester.chat.edit(message, "Count this")
    await tester.chat.reply()
    assert 'which first read "Sum this"' in prompt(tester)


async def test_old_turns_give_way_to_a_summary_and_stay_searchable(start, any_store):
    tester = await start(store=any_store)
    await result_of(tester, "log")
    await talk(tester, range(20))
    await fall_quiet(tester)
    await pause(tester)
    await talk(tester, range(20, 24))
    assert prompt(tester).startswith(f"[Summary of the earlier conversation]\n{SUMMARY}")
    assert sheep_in(tester) == list(range(10, 24))

    await pause(tester)  # the same summary covers these too
    await talk(tester, [24])
    assert sheep_in(tester) == list(range(14, 25))
    assert len(summaries(tester)) == 1
    assert "Sheep number 3." in await result_of(tester, "search_shelf", query="Sheep number 3")
    assert "quince" in await result_of(tester, "search_shelf", query="quince")


async def test_no_turn_leaves_the_prompt_that_no_summary_has_seen(start):
    tester = await start()
    for sitting in range(12):
        await talk(tester, range(sitting * 4, sitting * 4 + 4))
        seen = repr(summaries(tester)) + prompt(tester)
        assert all(f"Sheep number {number}." in seen for number in range(sitting * 4 + 4))
        assert min(sitting * 4 + 4, 14) <= len(sheep_in(tester)) <= 24
        await pause(tester)
    assert 2 <= len(summaries(tester)) <= 3


async def test_the_summary_is_asked_for_after_what_the_host_has_cached(start):
    tester = await start()
    await talk(tester, range(30))
    assert not summaries(tester)
    await fall_quiet(tester)
    last, summary = tester.model.requests[-2:]
    assert summary.messages[: len(last.messages)] == last.messages
    assert (summary.tools, summary.cache_key) == (last.tools, last.cache_key)
    assert summary.spares_cache


@pytest.mark.parametrize("read", [400, 0])
async def test_the_long_cache_is_asked_for_only_while_it_is_cheap(run_bot, read):
    answer = Response(Message.assistant("Fine. " * 30), usage=Usage(450, 30, read))
    tester = await run_bot(Bot(), model=FakeModel(default=answer))
    await talk(tester, range(10))
    await ask(tester.chat, "Baa. " * 500)
    await talk(tester, [11])
    await pause(tester, 600)
    await talk(tester, [12])
    longs = [request.caches_long for request in tester.model.requests]
    assert (longs[:2], longs[-4:]) == ([False, False], [bool(read), False, bool(read), False])


async def test_a_model_that_calls_a_tool_instead_is_asked_again_and_nothing_runs(start):
    tester = await start(lambda request: calls("log") if request.spares_cache else SUMMARY)
    await talk(tester, range(20))
    await fall_quiet(tester)
    await pause(tester)
    await talk(tester, [20])
    assert SUMMARY in prompt(tester)
    assert not tester.tool_results


@pytest.mark.parametrize("budget", [32_000, 1500], ids=["after a sitting", "when nearly full"])
async def test_no_answer_waits_for_a_summary(start, any_store, budget):
    tester = await start(hold := Hold(SUMMARY), store=any_store, context_tokens=budget)
    for number in range(18):
        await ask(tester.chat, f"Sheep number {number}.")
    await tester.advance(250)
    await hold.reached()
    await tester.advance(7200)
    await ask(tester.chat, "Sheep number 18.")
    assert sheep_in(tester) == list(range(19))
    hold.release()
    await pause(tester)
    await talk(tester, [19])
    assert SUMMARY in prompt(tester)
    assert 0 not in sheep_in(tester)


@pytest.mark.parametrize("failure", [RateLimitError(retry_after=900), BadRequestError(), ""])
async def test_without_a_summary_the_turns_stay(start, failure):
    tester = await start(failure)
    await talk(tester, range(20))
    await fall_quiet(tester)
    await pause(tester)
    tester.model.default = agreeable().default
    await talk(tester, [20])
    assert sheep_in(tester) == list(range(21))
    await pause(tester)
    await talk(tester, [21])
    assert SUMMARY in prompt(tester)


@pytest.mark.parametrize("command", ["/new", "/forget"])
async def test_a_clearing_ends_a_summary_under_way(start, any_store, command):
    tester = await start(Hold(SUMMARY), store=any_store)
    await talk(tester, range(20))
    await fall_quiet(tester)
    await ask(tester.chat, command)
    assert not await shelved(any_store)  # the model still holds its answer, and nobody waits for it
    assert "heep" not in repr(await kept(any_store))


async def test_a_failed_summary_is_not_sent_again_after_forget(start, monkeypatch):
    monkeypatch.setattr("proteus_bot.conversation.summaries.Summaries._hear", lambda *_: None)
    is_forgotten = asyncio.Event()

    async def fail(request):
        await is_forgotten.wait()
        return RateLimitError()

    tester = await start(fail)
    await talk(tester, range(20))
    await fall_quiet(tester)
    await ask(tester.chat, "/forget")
    is_forgotten.set()
    await settled(tester.store)
    assert len(summaries(tester)) == 1


async def test_a_summary_survives_a_crash_and_is_charged_to_the_last_asker(start, any_store):
    tester = await start(Hold(SUMMARY), store=any_store)
    await talk(tester, range(20))
    before = await ask(tester.chat, "/usage")
    await fall_quiet(tester)
    tester.model.default = agreeable().default
    await tester.restart(crash=True)

    async def is_written():
        return SUMMARY in repr(await kept(any_store))

    await eventually(is_written)
    await settled(any_store)
    assert await ask(tester.chat, "/usage") != before


async def test_what_an_overflow_drops_goes_on_the_shelf(start):
    tester = await start()
    await talk(tester, range(6))
    tester.model.queue(ContextOverflowError())
    await talk(tester, [6])
    assert 0 not in sheep_in(tester)
    assert "Sheep number 0." in await result_of(tester, "search_shelf", query="Sheep number 0")


@pytest.mark.parametrize("window", [4300, 3600], ids=["by the budget", "by the host"])
async def test_a_summary_leaves_out_the_newest_turns_if_they_do_not_fit(start, window):
    def summary(request):
        return ContextOverflowError() if request_tokens(request) > window else SUMMARY

    tester = await start(summary, context_tokens=4000)
    await talk(tester, range(30))
    tester.model.queue("羊" * (2200 if window > 4000 else 1500))
    await talk(tester, [30])
    await talk(tester, [31])
    assert SUMMARY in prompt(tester)


async def test_turns_that_leave_with_no_summary_can_be_found_by_a_bot_with_no_tools(run_bot):
    tester = await run_bot(Bot(), model=agreeable(""), context_tokens=1500)
    for number in range(25):
        await talk(tester, [number])
    assert 0 not in sheep_in(tester)
    assert "Sheep number 0." in await result_of(tester, "search_shelf", query="Sheep number 0")


async def test_a_model_that_takes_no_tools_keeps_its_files_and_gets_its_summaries(run_bot):
    answer = agreeable().default
    model = FakeModel(default=lambda r: BadRequestError() if r.tools else answer(r))
    tester = await run_bot(Bot(), model=model)
    for data in (lines(30, "medlar").encode(), samples.picture()):
        tester.chat.send_document(data, "file")
        await tester.chat.reply()
    for number in range(3):
        await pause(tester)
        await talk(tester, [number])
        assert prompt(tester).count(lines(30, "medlar")) == 1
        assert len(stubs(tester)) == 2
        assert sum(len(message.media) for message in asked(tester)[-1].messages) == 1
    for sitting in range(1, 4):
        await talk(tester, range(sitting * 15, sitting * 15 + 15))
        await tester.restart()
        await pause(tester, 250)
        await eventually(lambda: has_no_plan(tester.store))
        await pause(tester)
    await talk(tester, [60])
    assert sheep_in(tester) == list(range(50, 61))


async def test_a_refused_picture_does_not_bring_back_what_was_thinned(run_bot):
    def blind(request):
        return BadRequestError() if any(m.media for m in request.messages) else "Fine."

    tester = await run_bot(Bot(), model=FakeModel(default=blind))
    tester.chat.send_document(lines(30, "medlar").encode(), "file")
    await tester.chat.reply()
    await pause(tester)
    tester.chat.send_photo(samples.picture())
    await tester.telegram.until(lambda: tester.chat.texts.count("Fine.") == 2)
    await talk(tester, [0])
    assert "medlar" not in prompt(tester)


async def has_no_plan(store):
    return b'"plan":{' not in b"".join(getattr(entry, "state", b"") for entry in await kept(store))


async def test_a_groups_move_is_no_pause(start):
    tester = await start()
    group = tester.telegram.group(supergroup=False)
    group.send_document(lines(30, "medlar").encode(), "a.txt", "@proteus_test_bot read")
    await group.reply()
    await ask(group.upgrade(), "@proteus_test_bot and?")
    assert "medlar" in prompt(tester)


async def test_a_chat_with_no_history_leaves_no_session(run_bot):
    bot = Bot()
    bot.before_turn(lambda ctx, text: "Closed.")
    tester = await run_bot(bot)
    await talk(tester, [0])
    assert not [
        one for one in await kept(tester.store) if getattr(one, "id", "").startswith("chat")
    ]
