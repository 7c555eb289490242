"""`bot.forget` and `@bot.on_forget`."""

import asyncio
import itertools

import pytest

from proteus_bot import Chat, ConfigError, Context, Feature, Texts
from proteus_bot.logs import session_id
from proteus_bot.messaging.topics import Topics
from proteus_bot.runs.outages import AUTHOR_SECONDS
from proteus_bot.sessions.set_aside import list_set_aside, replay
from proteus_bot.store import Post, Writes
from proteus_bot.testing import calls
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import Shop, Tripwire, ask, card_for, prompt_of, settled
from tests.conversation.test_erasure import busy, has_waited_for_too_long, received, stored
from tests.formats.test_version_1 import conversation, origin
from tests.kit import eventually

TEXTS = Texts()
BOT = "@proteus_test_bot"


class Hooked(Shop):
    """Its hook raises while `is_down`, and stops in mid-call while `hook_works` is clear."""

    def __init__(self):
        super().__init__()
        self.forgotten, self.is_down, self.hook_works = [], False, asyncio.Event()
        self.hook_works.set()
        self.bot.include(accounts := Feature())

        @accounts.on_forget
        async def erase(ctx):
            self.forgotten.append(ctx)
            await self.hook_works.wait()
            if self.is_down:
                raise ConnectionError("No database")


@pytest.fixture
def shop():
    return Hooked()


async def begin_forgetting(tester, chat):
    task = asyncio.create_task(tester.bot.forget(chat.id))
    await eventually(Topics(tester.store, Chat(chat.id)).erasures)
    return task


@pytest.mark.parametrize("kind", ["private", "forum"])
async def test_it_erases_every_topic_and_says_nothing(run, shop, any_store, kind):
    tester = await run(shop, store=any_store)
    chat = tester.chat if kind == "private" else tester.telegram.group(forum=True)
    places = [chat, chat.topic(5), chat.topic(6)]
    for place in places:
        await ask(place, f"{BOT} secret: find 1")
    await ask(tester.telegram.private(2), "kept")
    await shop.bot.note(Chat(chat.id, 7), "secret")
    sent = len(tester.telegram.calls_to("sendMessage"))

    await shop.bot.forget(Chat(chat.id, 5))
    for topic in (None, 5, 6, 7):
        assert await shop.bot.history(Chat(chat.id, topic)) == []
    left = await stored(any_store)
    assert ("secret" in left, "kept" in left, "topics:" in left) == (False, True, False)
    assert len(tester.telegram.calls_to("sendMessage")) == sent
    [ctx] = shop.forgotten
    assert (ctx.chat.id, ctx.chat.topic, ctx.user.id) == (chat.id, None, max(chat.id, 0))


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("kind", ["private", "forum"])
async def test_what_earlier_work_notes_in_a_new_topic_goes_too(run, shop, any_store, kind, is_slow):
    has_begun, go_on = asyncio.Event(), asyncio.Event()

    @shop.bot.command("file")
    async def file(ctx, text):
        has_begun.set()
        await go_on.wait()
        await shop.bot.note(Chat(ctx.chat.id, 7), text)

    tester = await run(shop, store=any_store)
    chat = tester.chat if kind == "private" else tester.telegram.group(forum=True)
    chat.send("/file secret")
    await has_begun.wait()
    forgetting = await begin_forgetting(tester, chat)
    await shop.bot.note(Chat(chat.id, 8), "later")
    scan = any_store.scan

    async def slowly(scope, **options):
        if session_id.get().endswith(":7"):
            await asyncio.wait([forgetting], timeout=0.5)
        return await scan(scope, **options)

    any_store.scan = slowly if is_slow else scan
    go_on.set()
    await forgetting
    await settled(any_store)
    assert "secret" not in await stored(any_store)
    assert "later" in repr(await shop.bot.history(Chat(chat.id, 8)))


@pytest.mark.parametrize("by", ["command", "code"])
async def test_a_note_that_lands_just_before_the_order_is_stored_goes(run, shop, any_store, by):
    tester = await run(shop, store=any_store)
    write, topic = any_store.write, Chat(tester.chat.id, 7)

    async def after_a_note(changes):
        if any(put.key.startswith("erasure/") for put in changes.puts):
            any_store.write = write
            await shop.bot.note(topic, "secret")
            await eventually(lambda: shop.bot.history(topic))
        return await write(changes)

    any_store.write = after_a_note
    await (tester.say("/forget") if by == "command" else shop.bot.forget(tester.chat.id))
    await settled(any_store)
    assert "secret" not in await stored(any_store)


async def test_an_http_chat_and_not_its_namesake(run, shop, any_store):
    await run(shop, store=any_store)
    await shop.bot.chat.send("a", "secret")
    await shop.bot.chat.send("a:1", "kept")
    await shop.bot.forget(Chat("a", channel="http"))
    left = await stored(any_store)
    assert ("secret" in left, "kept" in left) == (False, True)
    assert await shop.bot.chat.messages("a") == []
    assert (await shop.bot.chat.control("a", "forget"))["text"] == TEXTS.forgotten
    assert [ctx.user.id for ctx in shop.forgotten] == ["http:a"] * 2


async def test_in_a_group_what_came_before_goes_and_what_came_after_stays(run, shop, any_store):
    tester = await run(shop, store=any_store)
    forum = tester.telegram.group(forum=True)
    card = await card_for(forum.topic(4), 9, user=3)
    shop.working.clear()
    forum.topic(5).send(f"{BOT} secret: find 1", user=2)
    await tester.telegram.until(lambda: shop.looked_up)
    forgetting = await begin_forgetting(tester, forum)
    await shop.bot.note(Chat(forum.id, 5), "later note")
    forum.topic(8).send(f"{BOT} later words")
    await received(tester)
    assert not shop.forgotten
    shop.working.set()
    await forgetting
    await forum.topic(8).wait_for("later words")
    left = await stored(any_store)
    assert ("secret" in left, "later note" in left, "later words" in left) == (False, True, True)
    assert not card.buttons


async def test_a_groups_messages_that_are_held_back_end_with_it(run, shop):
    tester = await run(shop, user_turns_per_minute=1)
    group = tester.telegram.group()
    await ask(group, f"{BOT} one", user=2)
    assert await ask(group, f"{BOT} secret", user=2) == TEXTS.too_fast
    await shop.bot.forget(group.id)
    assert "secret" not in await stored(tester.store)
    assert group.texts[-1] == TEXTS.stopped


async def test_a_groups_turn_that_never_ends_is_stopped(run, shop):
    shop.bot.tool(asyncio.Event().wait, name="hang", timeout=None)
    tester = await run(shop, calls("hang"))
    forum = tester.telegram.group(forum=True)
    forum.topic(5).send(f"{BOT} secret", user=2)
    await tester.telegram.until(lambda: tester.model.requests)
    forgetting = await begin_forgetting(tester, forum)
    await has_waited_for_too_long(tester)
    await forgetting
    assert (len(shop.forgotten), "secret" in await stored(tester.store)) == (1, False)


@pytest.mark.parametrize("by_old_id", [False, True])
async def test_an_upgraded_group_is_erased_under_both_ids(run, shop, by_old_id):
    tester = await run(shop)
    old = tester.telegram.group(supergroup=False)
    await ask(old, f"{BOT} find 987654")
    await ask(new := old.upgrade(), f"{BOT} find 987654")
    await shop.bot.forget(old.id if by_old_id else new.id)
    assert "987654" not in await stored(tester.store)
    assert {ctx.chat.id for ctx in shop.forgotten} == {old.id, new.id}


@pytest.mark.parametrize("text", ["/leave", "secret"])
async def test_a_handler_or_a_tool_can_forget_its_own_chat(run, shop, any_store, text):
    @shop.bot.command("leave")
    async def leave(ctx, argument):
        await shop.bot.forget(ctx.chat)
        await shop.bot.note(ctx.chat, "secret")
        return "Bye."

    @shop.bot.tool
    async def close_account(ctx: Context) -> str:
        """Close it."""
        return await leave(ctx, "")

    tester = await run(shop, "Hi.", calls("close_account"), store=any_store)
    await ask(tester.chat, "secret")
    assert "Bye." in await ask(tester.chat.topic(5), text)
    assert "secret" not in await stored(any_store)
    assert len(shop.forgotten) == 1


async def test_a_tool_of_another_chat_waits_for_it_even_in_the_only_slot(run, shop):
    @shop.bot.tool
    async def erase_customer() -> str:
        """Erase them."""
        customer.send("secret, and queued")
        await received(tester)
        await shop.bot.forget(customer.id)
        return repr(await shop.bot.history(customer.id))

    tester = await run(shop, "Hi.", calls("erase_customer"), max_concurrency=1)
    await ask(customer := tester.telegram.private(2), "secret")
    assert await ask(tester.chat, "Erase them") == "Results: []"
    assert "secret" not in await stored(tester.store)


async def test_a_handler_that_is_tried_again_erases_once(run, shop):
    failures = [ConnectionError()]

    @shop.bot.command("leave", idempotent=True)
    async def leave(ctx, argument):
        await shop.bot.forget(ctx.chat)
        if failures:
            raise failures.pop()
        return "Bye."

    tester = await run(shop)
    await ask(tester.chat, "/leave")
    await tester.advance(5)
    await tester.chat.wait_for("Bye.")
    await settled(tester.store)
    assert len(shop.forgotten) == 1


async def test_the_hook_reads_the_chats_records_and_what_it_writes_goes_too(run, shop, any_store):
    read = []

    @shop.bot.on_forget
    async def erase(ctx):
        read.append(await ctx.data.get("account", int))
        await ctx.data.set("more", "secret")
        await ctx.remember("secret")
        await ctx.send("secret")
        await shop.bot.note(ctx.chat, "secret")
        await shop.bot.forget(ctx.chat)

    shop.bot.before_turn(lambda ctx, text: ctx.data.set("account", 7))
    await run(shop, store=any_store)
    await shop.bot.chat.send("a", "Hi")
    await shop.bot.chat.control("a", "forget")
    assert read == [7]
    assert "secret" not in await stored(any_store)
    assert len(shop.forgotten) == 1


async def test_a_hook_that_fails_is_tried_again_before_anything_is_claimed(run, shop, any_store):
    errors = []
    shop.bot.on_error(lambda ctx, error: errors.append(str(error)))
    tester = await run(shop, store=any_store)
    await ask(tester.chat, "secret")
    shop.is_down = True
    assert await ask(tester.chat, "/forget") == TEXTS.delayed
    shop.is_down = False
    await tester.advance(5)
    assert (await tester.chat.reply()).text == TEXTS.forgotten
    assert (errors, len({ctx.idempotency_key for ctx in shop.forgotten})) == (["No database"], 1)
    assert "secret" not in await stored(any_store)


@pytest.mark.parametrize("by", ["command", "program", "http"])
async def test_a_hook_that_keeps_failing_does_not_keep_our_data(run, shop, any_store, by):
    tester = await run(shop, store=any_store)
    chat = Chat("a", channel="http") if by == "http" else Chat(tester.chat.id)
    await shop.bot.note(chat, "secret")
    shop.is_down = True
    if by == "command":
        tester.chat.send("/forget")
    else:
        order = shop.bot.chat.control("a", "forget") if by == "http" else shop.bot.forget(chat)
        asked = asyncio.create_task(order)

    async def has_failed():
        return (await any_store.peek(f"forget:{chat.key}")).state

    await eventually(has_failed)
    await tester.advance(AUTHOR_SECONDS)
    if by == "command":
        await tester.chat.wait_for(TEXTS.forgotten_in_part)
    else:
        with pytest.raises(
            ChatError if by == "http" else RuntimeError, match=r"not all other data|on_forget"
        ):
            await asked
    assert "secret" not in await stored(any_store)
    assert TEXTS.forgotten not in tester.chat.texts

    [(key, item)] = [one async for one in list_set_aside(any_store)]
    assert item.reason == "ConnectionError: No database"
    shop.is_down, shop.forgotten = False, []
    await shop.bot.note(chat, "kept")
    await replay(any_store, key)
    assert "kept" in await stored(any_store)
    assert [ctx.chat for ctx in shop.forgotten] == [chat]


async def test_a_hook_that_a_crash_cuts_off_is_called_again(run, shop, any_store):
    tester = await run(shop, store=any_store)
    shop.hook_works.clear()
    tester.chat.send("/forget")
    await tester.telegram.until(lambda: shop.forgotten)
    await tester.restart(crash=True)
    await tester.telegram.until(lambda: len(shop.forgotten) == 2)
    assert tester.chat.texts == []
    shop.hook_works.set()
    await tester.chat.wait_for(TEXTS.forgotten)


@pytest.mark.parametrize("lands", [False, True])
async def test_a_crash_at_any_commit(run, shop, lands):
    tester = await run(shop)
    tripwire = Tripwire(tester.store, ("chat:", "forget:"), lands)
    for n in itertools.count(1):
        chat = tester.telegram.private(n)
        await ask(chat.topic(5), "secret")
        await settled(tester.store)
        tripwire.set(n)
        chat.send("/forget")
        await tester.telegram.until(lambda: tripwire.is_tripped or chat.texts[1:])  # noqa: B023
        if not tripwire.is_tripped:
            break
        await tester.restart(crash=True)
        await chat.wait_for(TEXTS.forgotten)
        assert "secret" not in await stored(tester.store)
        assert shop.forgotten[-1].user.id == n
    assert n > 4


async def test_a_wait_ends_when_the_bot_stops_and_the_order_stands(run, shop):
    tester = await run(shop)
    await busy(tester, shop, tester.chat)
    forgetting = await begin_forgetting(tester, tester.chat)
    await shop.bot.stop()
    with pytest.raises(TimeoutError, match="order is stored"):
        await forgetting
    shop.working.set()
    await shop.bot.start()
    await settled(tester.store)
    assert (await shop.bot.history(tester.chat.id), len(shop.forgotten)) == ([], 1)


async def test_a_forget_of_format_version_1_calls_the_hook(run, shop):
    tester = await run(shop)
    await shop.bot.stop()
    order = {"kind": "control", "origin": origin(1001), "action": "forget"}
    await tester.store.open()
    await tester.store.write(
        Writes([Post("chat:telegram:1001", conversation(1001, [], order).items[0].body)])
    )
    await shop.bot.start()
    await tester.chat.wait_for(TEXTS.forgotten)
    assert [ctx.user.id for ctx in shop.forgotten] == [1001]


async def test_two_replicas_call_the_hook_once(fleet):
    shops = [Hooked(), Hooked()]
    for shop in shops:
        await fleet.start(shop.bot)
    chat = fleet.telegram.private()
    for topic in range(2, 10):
        await ask(chat.topic(topic), "secret")
    await shops[1].bot.forget(chat.id)
    assert sum(len(shop.forgotten) for shop in shops) == 1
    await ask(chat.topic(2), "and?")
    assert "secret" not in prompt_of(fleet.model)


def test_a_hook_with_other_parameters_is_refused():
    with pytest.raises(ConfigError, match="on_forget"):
        Feature().on_forget(lambda ctx, chat: None)
