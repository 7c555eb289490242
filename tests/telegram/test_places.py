"""A channel's direct messages, and the comments under its posts."""

import pytest

from proteus_bot import Approvers, Bot, Button, Context, Texts
from proteus_bot.testing import Hold, calls
from tests.telegram.kit import JPEG, ME, ask, history, set_aside, stored

CHANNEL = {"id": -1001, "type": "channel", "title": "News"}


@pytest.fixture
def bot():
    bot = Bot(memory=True, reminders=True)

    @bot.tool(confirm=True)
    def refund(note: str = "") -> str:
        """Refund."""
        return "refunded"

    @bot.tool
    async def report(ctx: Context) -> None:
        """Report."""
        await ctx.send("Working", buttons=[Button("More", "more")])
        await ctx.send_photo(JPEG)
        await ctx.send_document("a.csv", b"1", caption="long " * 300)

    bot.button("more")(lambda ctx, data: "Here is more")
    return bot


def subscribers(tester):
    return tester.telegram.direct_messages(11), tester.telegram.direct_messages(12)


async def test_each_subscriber_has_a_history_of_their_own(start):
    tester = await start("For Ann", "For Bob")
    ann, bob = subscribers(tester)
    await ask(ann, "plums")
    await ask(bob, "pears")
    assert "plums" not in history(tester)
    await ask(bob, "/new")
    await tester.restart()
    await ask(ann, "and?")
    assert "plums" in history(tester)
    assert "pears" not in history(tester)
    assert ann.texts == ["For Ann", "OK"]


async def test_memories_and_reminders_are_one_subscribers_and_so_is_forget(start, bot):
    @bot.command("keep")
    async def keep(ctx: Context, text: str) -> str:
        """Keep."""
        return await ctx.remember(text)

    reminders = (calls("set_reminder", text=text, in_minutes=5) for text in ("plums", "pears"))
    tester = await start(next(reminders), "Set", next(reminders), "Set")
    ann, bob = subscribers(tester)
    for chat, fruit in (ann, "plums"), (bob, "pears"):
        await ask(chat, f"/keep {fruit}")
        await ask(chat, "Remind me")
    assert "plums" not in (await ask(bob, "/memory")).text
    assert (await ask(bob, "/forget")).text.startswith("Everything I kept")
    assert (await ask(bob, "/memory")).text == Texts().no_memories
    assert "plums" in (await ask(ann, "/memory")).text
    await tester.advance(301)
    await ann.wait_for("⏰ plums")
    await ask(bob, "Anything?")
    assert not any("⏰" in text for text in bob.texts)


async def test_an_older_replica_gets_nothing_of_a_subscribers(start, monkeypatch):
    tester = await start("For Ann", "For Bob")
    ann, bob = subscribers(tester)
    sessions, write = [], tester.store.write

    async def watching(writes):
        sessions.extend(post.session for post in writes.posts if post.body)
        return await write(writes)

    async def older_replicas():  # the last one stops once something is stored
        return 0 if sessions else 1

    monkeypatch.setattr(tester.store, "older_replicas", older_replicas)
    monkeypatch.setattr(tester.store, "write", watching)
    assert (await ask(ann, "plums")).text == "For Ann"
    assert (await ask(bob, "pears")).text == "For Bob"
    assert sessions[0] == "replay:telegram"


async def test_what_waits_for_an_older_replica_meets_its_cap_aloud(start, monkeypatch):
    tester = await start("For Ann", "For Bob", user_mailbox=2)
    ann, bob = subscribers(tester)
    asked = []

    async def older_replicas():  # the last one stops once all four have come
        asked.append(True)
        return len(asked) <= 4

    monkeypatch.setattr(tester.store, "older_replicas", older_replicas)
    for text in ("one", "two", "three"):
        ann.send(text)
    bob.send("pears")
    await ann.wait_for(Texts().mailbox_full)
    await bob.wait_for("For ")


async def test_a_card_and_a_button_work_only_where_they_were_sent(start):
    tester = await start(calls("report"), calls("refund"), "Refunded")
    ann, bob = subscribers(tester)
    ann.send("Refund")
    card, button = await ann.wait_for("Approve refund?"), await ann.wait_for("Working")
    elsewhere = await ask(bob, "/start")
    press = bob.press_data(card.buttons[0].data, message=elsewhere, user=11)
    assert await press.answer() == Texts().not_your_decision
    press = bob.press_data(button.buttons[0].data, message=elsewhere)
    assert await press.answer() == Texts().approval_closed
    ann.press("Approve")
    await ann.wait_for("Refunded")
    ann.press("More")
    await ann.wait_for("Here is more")
    assert bob.messages == [elsewhere]


async def test_a_subscribers_card_for_staff_goes_to_them(start, bot):
    @bot.tool(approvers=Approvers(users=[2]))
    def wire() -> None:
        """Wire."""

    tester = await start(calls("wire"), "Wired")
    ann, staff = tester.telegram.direct_messages(11), tester.telegram.private(2)
    assert (await ask(ann, "Wire")).text == Texts().sent_for_approval
    assert (await staff.reply()).buttons
    staff.press("Approve")
    await ann.wait_for("Wired")


@pytest.mark.usefixtures("quick_frames")
async def test_a_preview_and_a_stop_are_one_subscribers(start):
    tester = await start(Hold("One two", after=1), streaming="drafts")
    ann, bob = subscribers(tester)
    ann.send("Count")
    await ann.wait_for("One …")
    assert (await ask(bob, "/stop")).text == Texts().nothing_to_stop
    ann.send("/stop")
    await ann.wait_for("Stopped.")
    assert (len(ann.messages), len(bob.messages), tester.telegram.refusals) == (1, 1, [])


async def test_strangers_admins_and_suggested_posts_are_left_to_the_channel(start):
    tester = await start(allowed_users={11}, owners={9})
    ann, stranger = subscribers(tester)
    stranger.send("Hello")
    ann.send(f"{ME} /forget", user=136817688, sender_chat=CHANNEL)
    ann.send("/invite", user=9)
    ann.send("Publish this", suggested_post_info={"state": "pending"})
    await stored(tester)
    await ask(ann, "/start")
    assert (len(ann.messages), stranger.messages, tester.model.requests) == (1, [], [])


async def test_forget_takes_a_subscribers_unreadable_update_too(start):
    tester = await start()
    ann, bob = subscribers(tester)
    ann.send("plums", photo="no list")
    await ask(bob, "/forget")
    assert len(await set_aside(tester)) == 1
    await ask(ann, "/forget")
    assert await set_aside(tester) == []


async def test_all_that_is_for_the_asker_stays_in_the_comments(start):
    script = calls("report"), calls("refund", note="x" * 3000), "word " * 2000 + "End"
    tester = await start(*script, calls("set_reminder", text="plums", in_minutes=5), "Set")
    group = tester.telegram.group()
    comments = group.post("A post")
    question = comments.send(f"{ME} refund")
    assert (await comments.wait_for("Approve refund?")).reply_to is question
    await tester.restart()
    comments.press("Approve")
    await comments.wait_for("End")
    comments.press("More")
    await comments.wait_for("Here is more")
    comments.send(f"{ME} remind me")
    await comments.wait_for("Set")
    await tester.advance(301)
    await comments.wait_for("plums")
    assert sum(message.file is not None for message in comments.messages) == 3
    assert comments.messages == group.messages


async def test_an_answer_to_a_deleted_comment_stays_under_the_post(start):
    held = Hold("Late", after=0)
    tester = await start(held)
    comments = tester.telegram.group().post("A post")
    question = comments.send(f"{ME} hello")
    await held.reached()
    comments.delete(question)
    held.release()
    assert (await comments.reply()).reply_to is comments.first


async def test_with_the_post_deleted_too_the_answer_is_not_lost(start):
    held = Hold("Late", after=0)
    tester = await start(held)
    group = tester.telegram.group()
    comments = group.post("A post")
    comments.send(f"{ME} hello")
    await held.reached()
    for message in comments.transcript:
        group.delete(message)
    held.release()
    assert (await group.reply()).text == "Late"


async def test_questions_under_two_posts_each_get_their_answer(start):
    tester = await start("First", "Second")
    group = tester.telegram.group()
    one, other = group.post("One"), group.post("Other")
    one.send(f"{ME} why?")
    other.send(f"{ME} how?")
    assert [(await one.reply()).text, (await other.reply()).text] == ["First", "Second"]


async def test_a_stranger_is_refused_in_the_comments(start):
    tester = await start(allowed_users={1})
    comments = tester.telegram.group().post("A post")
    assert "private" in (await ask(comments, f"{ME} hello", user=2)).text
