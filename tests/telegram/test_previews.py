import asyncio
import math

import pytest

from proteus_bot.llm import Completed, Message, Response, TextDelta, Usage
from proteus_bot.telegram import previews
from proteus_bot.testing import Cut, Hold, calls
from tests.telegram.kit import ME, ask, styled

pytestmark = pytest.mark.usefixtures("quick_frames")


async def draft_with(tester, text, chat=None):
    chat = chat or tester.chat
    return await tester.telegram.until(
        lambda: chat.draft and text in chat.draft.text and chat.draft
    )


async def test_a_private_answer_streams_as_a_formatted_draft_then_is_sent(start):
    held = Hold("😀 **One** [two](https://example.com/) three", after=3)
    tester = await start(held, streaming="drafts")
    tester.chat.send("Count")
    draft = await draft_with(tester, "two")
    assert (draft.text, styled(draft)) == ("😀 One two", [("bold", "One")])
    assert draft.can_stop
    assert not tester.chat.messages
    held.release()
    answer = await tester.chat.reply()
    assert styled(answer) == [("bold", "One"), ("text_link", "two")]
    assert tester.chat.draft is None
    assert len({draft.id for draft in tester.chat.drafts}) == 1


@pytest.mark.parametrize("where", ["group", "private"])
async def test_edits_grow_one_message_into_the_answer(start, where):
    held = Hold("One two https://example.com", after=2)
    tester = await start(held, streaming="drafts" if where == "group" else "edits")
    chat = getattr(tester.telegram, where)()
    chat.send(f"{ME} count")
    preview = await chat.wait_for("One two …")
    held.release()
    assert await chat.wait_for("example.com") is preview
    assert chat.texts == ["One two https://example.com"]
    assert not tester.telegram.calls_to("sendMessageDraft")
    for call in tester.telegram.calls_to("sendMessage") + tester.telegram.calls_to(
        "editMessageText"
    ):
        assert call.params["link_preview_options"] == {"is_disabled": True}


@pytest.mark.parametrize("words", [0, 5, 40])
async def test_a_draft_hides_a_spoiler_that_is_still_being_written(start, words):
    held = Hold(f"{'x' * 999} " * words + "It was ||the old gardener||", after=words + 4)
    tester = await start(held, streaming="drafts")
    tester.chat.send("Who?")
    [(kind, hidden)] = styled(await draft_with(tester, "the old"))
    assert (kind, hidden[-7:]) == ("spoiler", "the old")
    held.release()
    assert styled(await tester.chat.wait_for("gardener")) == [("spoiler", "the old gardener")]


async def test_a_spoiler_stays_hidden_when_other_formatting_is_refused(start):
    tester = await start("**It** was ||him||", streaming="off")
    tester.telegram.fail("sendMessage", 400, "Bad Request: can't parse entities")
    assert styled(await ask(tester.chat, "Who?")) == [("spoiler", "him")]


async def test_with_streaming_off_typing_is_kept_alive_and_nothing_else_shows(start, monkeypatch):
    monkeypatch.setattr(previews, "_TYPING_SECONDS", 0.03)
    held = Hold("One two", after=1)
    tester = await start(held)
    tester.chat.send("Count")
    await tester.telegram.until(lambda: len(tester.chat.actions) >= 3)
    held.release()
    assert (await tester.chat.reply()).edits == 0
    assert not tester.chat.drafts


async def test_a_draft_is_refreshed_before_it_vanishes(start, monkeypatch):
    monkeypatch.setattr(previews, "_DRAFT_REFRESH_SECONDS", 0.03)
    tester = await start(Hold("One two", after=1), streaming="drafts")
    tester.chat.send("Count")
    await tester.telegram.until(lambda: len(tester.chat.drafts) >= 3)
    assert {draft.text for draft in tester.chat.drafts} == {"One"}


async def test_the_first_words_wait_for_nothing_and_later_ones_are_paced(start, monkeypatch):
    for name in ("_QUICK", "_PRIVATE_INTERVAL"):
        monkeypatch.setattr(previews, name, 600)
    held = Hold("word " * 200, after=199)
    tester = await start(held, streaming="drafts")
    tester.chat.send("Talk")
    await held.reached()
    await draft_with(tester, "word")
    held.release()
    await tester.chat.reply()
    assert len(tester.chat.drafts) == 1


async def test_text_that_shows_as_nothing_does_not_flood_the_chat(start):
    tester = await start(streaming="drafts")

    async def blanks(request):
        for _ in range(30):
            await asyncio.sleep(0.003)
            yield TextDelta("\n")
        yield Completed(Response(Message.assistant("Done"), "done", Usage()))

    tester.model.stream = blanks
    assert (await ask(tester.chat, "Hello")).text == "Done"
    assert [draft.text for draft in tester.chat.drafts] == [""]


async def test_the_first_words_do_not_wait_behind_the_empty_draft(start, monkeypatch):
    monkeypatch.setattr(previews, "_PRIVATE_INTERVAL", 600)
    has_thought = asyncio.Event()

    async def think(request):
        await has_thought.wait()
        return Hold("One two", after=1)

    tester = await start(think, streaming="drafts")
    tester.chat.send("Count")
    empty = await tester.telegram.until(lambda: tester.chat.draft)
    has_thought.set()
    assert (await draft_with(tester, "One")).id == empty.id


async def test_a_quick_turn_with_nothing_to_stream_makes_one_call(start, bot, monkeypatch):
    monkeypatch.setattr(previews, "_QUICK", 600)
    bot.before_turn(lambda ctx, text: "At once")
    tester = await start(streaming="drafts")
    await ask(tester.chat, "Hello")
    assert [c.method for c in tester.telegram.calls if "chat_id" in c.params] == ["sendMessage"]


async def test_a_further_try_in_an_outage_leaves_no_draft_behind(start):
    tester = await start(Cut("Half", after=0), Hold("Late", after=0), streaming="drafts")
    assert "cannot answer right now" in (await ask(tester.chat, "Think")).text
    await tester.advance(120)
    await tester.telegram.until(lambda: tester.chat.actions)
    assert tester.chat.draft is None


async def test_where_an_empty_draft_is_refused_typing_shows(start):
    tester = await start(Hold("Late", after=0), streaming="drafts")
    tester.telegram.fail("sendMessageDraft", 400, "Bad Request: text must be non-empty")
    tester.chat.send("Think")
    assert await tester.telegram.until(lambda: tester.chat.actions) == ["typing"]


@pytest.mark.parametrize("host", ["https://example.com", "secret.пример.рф", "http://192.0.2.1"])
async def test_a_draft_holds_no_address_for_telegram_to_fetch(start, host):
    held = Hold(f"See {host}/secret at 1.5 **times** now", after=5)
    tester = await start(held, streaming="drafts")
    tester.chat.send("Link")
    draft = await draft_with(tester, "1.5 times")
    assert host not in draft.text
    assert draft.text.replace("\N{ONE DOT LEADER}", ".") == f"See {host}/secret at 1.5 times"
    assert styled(draft) == [("bold", "times")]
    held.release()
    assert host in (await tester.chat.reply()).text


async def test_a_long_answer_shows_its_end(start):
    words = [f"😀{n}" for n in range(2000)]
    tester = await start(Hold(" ".join(words), after=1999), streaming="drafts")
    tester.chat.send("Count")
    await draft_with(tester, words[-2])
    assert not tester.telegram.refusals


@pytest.mark.parametrize("remark", ["", "Let me look."])
async def test_a_slow_tool_shows_a_status_until_it_is_done(start, bot, remark):
    done = asyncio.Event()

    @bot.tool
    async def search() -> str:
        """Search."""
        await done.wait()
        return "found"

    tester = await start([remark, calls("search")], Hold("Found", after=0), streaming="drafts")
    tester.chat.send("Look")
    assert (await draft_with(tester, "Working…")).text.startswith(remark)
    done.set()
    await tester.telegram.until(lambda: tester.chat.draft.text == remark)


async def test_a_status_is_removed_when_a_card_takes_over(start, bot):
    done = asyncio.Event()

    @bot.tool
    async def search() -> None:
        """Search."""
        await done.wait()

    @bot.tool(confirm=True)
    def refund() -> None:
        """Refund."""

    tester = await start(calls("search"), calls("refund"), streaming="edits")
    tester.chat.send("Go")
    await tester.chat.wait_for("Working…")
    done.set()
    card = await tester.chat.wait_for("Approve refund?")
    assert tester.chat.messages == [card]


async def test_a_failed_answer_replaces_its_preview(start):
    cut = Cut("Half an answer", after=2)
    tester = await start(cut, streaming="edits")
    tester.model.pace = 0.05
    tester.chat.send("Hello")
    await tester.chat.wait_for("I cannot answer right now")
    assert len(tester.chat.messages) == 1


async def test_a_429_drops_frames_and_never_switches_to_edits(start):
    held = Hold("One two three", after=2)
    tester = await start(held, streaming="drafts")
    tester.telegram.fail("sendMessageDraft", 429, retry_after=60)
    tester.chat.send("Count")
    await tester.telegram.until(lambda: tester.telegram.refusals)
    await tester.advance(61)
    held.release()
    answer = await tester.chat.reply()
    assert (answer.text, answer.edits) == ("One two three", 0)
    assert len(tester.telegram.calls_to("sendMessageDraft")) == 1


@pytest.mark.parametrize(
    ("code", "why"), [(400, "Bad Request: TEXTDRAFT_PEER_INVALID"), (404, None)]
)
async def test_where_drafts_are_refused_edits_take_over(start, code, why):
    held = Hold("One two", after=1)
    tester = await start(held, streaming="drafts")
    tester.telegram.fail("sendMessageDraft", code, why, times=math.inf)
    tester.chat.send("Count")
    await tester.chat.wait_for("One …")
    held.release()
    await tester.chat.wait_for("One two")
    assert len(tester.chat.messages) == 1


async def test_a_blocked_chat_gets_no_more_frames(start):
    tester = await start("word " * 30, streaming="drafts")
    tester.model.pace = 0.005
    tester.telegram.fail("sendMessageDraft", 403, "Forbidden: bot was blocked by the user")
    await ask(tester.chat, "Talk")
    assert len(tester.telegram.calls_to("sendMessageDraft")) == 1


async def test_a_draft_that_hangs_does_not_keep_the_answer(start, monkeypatch):
    monkeypatch.setattr(previews, "_LONGEST_CLOSE", 0.02)
    tester = await start("One two", streaming="drafts")
    tester.telegram.stall("sendMessageDraft")
    assert (await ask(tester.chat, "Count")).text == "One two"


async def test_a_deleted_preview_loses_no_answer(start):
    held = Hold("One two", after=1)
    tester = await start(held, streaming="edits")
    tester.chat.send("Count")
    tester.chat.delete(await tester.chat.wait_for("One …"))
    held.release()
    await tester.chat.wait_for(lambda message: message.text == "One two")
    assert len(tester.chat.messages) == 1


async def test_after_a_crash_the_same_preview_becomes_the_answer(start):
    tester = await start(Hold("One two", after=1), "Recovered", streaming="edits")
    tester.chat.send("Count")
    preview = await tester.chat.wait_for("One …")
    await tester.telegram.until(lambda: tester.telegram.calls_to("sendMessage")[0].status)
    await ask(tester.telegram.private(2), "/start")  # by now the preview's id is committed
    await tester.restart(crash=True)
    assert await tester.chat.wait_for(lambda m: m.text == "Recovered") is preview
