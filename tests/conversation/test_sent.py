"""What the author's code sees of what was sent, and what it keeps for a chat."""

import asyncio
import re
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from proteus_bot import Attachment, Bot, Context
from proteus_bot.testing import calls
from tests.conversation.kit import kept, settled

ZIP = b"PK\x03\x04" + bytes(range(256))


def ids_in(request):
    return re.findall(r"has the id (file-\w+)", "\n".join(m.text for m in request.messages))


def bot_that_keeps(saved, **options):
    bot = Bot()

    @bot.tool(**options)
    async def keep(file: Attachment) -> str:
        """Keep a file."""
        saved.append((file.name, file.size, await file.read()))
        return "Kept."

    return bot


def keep_first(request):
    return calls("keep", file=ids_in(request)[0])


async def test_a_tool_sees_the_messages_after_an_approval_and_a_restart(run_bot, any_store):
    bot, seen = Bot(), []

    @bot.tool(confirm=True)
    async def file_claim(ctx: Context) -> None:
        """File a claim."""
        seen.extend((m.text, m.reply_to.text, m.raw["chat"]["id"]) for m in ctx.messages)
        seen.extend([(file.name, file.mime_type, await file.read()) for file in ctx.files])

    tester = await run_bot(bot, "What broke?", calls("file_claim"), "Filed.", store=any_store)
    question = await tester.say("Hello")
    tester.chat.send_document(b"the lid", "claim.txt", "[Note: this]", reply_to=question)
    await tester.chat.wait_for("Approve")
    await settled(tester.store)
    await tester.restart(crash=True)
    assert (await tester.press("Approve")).text == "Filed."
    assert seen == [("[Note: this]", "What broke?", 1001), ("claim.txt", "text/plain", b"the lid")]


async def test_hooks_and_handlers_see_contacts_places_and_videos(run_bot):
    bot, seen = Bot(), []

    @bot.before_turn
    async def look(ctx, text):
        [message] = ctx.messages
        seen.append(message.contact or message.location or await ctx.files[0].read())
        return "Seen."

    @bot.command("upload")
    async def upload(ctx, argument):
        return f"{ctx.messages[0].text}: {ctx.files[0].name}"

    chat = (await run_bot(bot)).chat
    for send in (
        chat.send_contact,
        lambda: chat.send_location(1.5, 2.5),
        lambda: chat.send_video(ZIP),
    ):
        send()
        await chat.reply()
    assert (seen[0]["user_id"], seen[1]["latitude"], seen[2]) == (1001, 1.5, ZIP)
    chat.send_document(ZIP, "a.zip", "/upload it")
    assert (await chat.reply()).text == "/upload it: a.zip"


async def test_an_http_message_has_its_text(run_bot):
    bot = Bot()
    bot.before_turn(lambda ctx, text: f"{ctx.messages[0].text} {ctx.messages[0].raw} {ctx.files}")
    await run_bot(bot)
    assert (await bot.chat.send("s", "Hi"))["text"].startswith("Hi {}")


async def test_the_model_hands_on_an_earlier_file_that_it_cannot_read(run_bot, any_store):
    saved = []
    bot = bot_that_keeps(saved, confirm=True)
    tester = await run_bot(bot, "What is it for?", keep_first, "Done.", store=any_store)
    tester.chat.send_document(ZIP, "plans.dwg")
    assert (await tester.chat.reply()).text == "What is it for?"
    await tester.restart()
    assert 'File: "plans.dwg" (file-' in (await tester.say("Keep it")).text
    await tester.press("Approve")
    assert saved == [("plans.dwg", len(ZIP), ZIP)]


@pytest.mark.parametrize("case", ["foreign", "made up", "telegram's", "forgotten"])
async def test_a_file_that_is_not_this_chats_is_an_error_and_gets_no_card(run_bot, case):
    saved, file_ids = [], []
    bot = bot_that_keeps(saved, confirm=True)
    bot.before_turn(lambda ctx, text: file_ids.extend(file.file_id for file in ctx.files))
    tester = await run_bot(bot, "Got it.")
    tester.chat.send_document(b"secret", "a.txt")
    await tester.chat.reply()
    [name], chat = ids_in(tester.model.requests[0]), tester.chat
    if case == "foreign":
        chat = tester.telegram.private(2)
    if case == "forgotten":
        await tester.say("/forget")
    name = {"made up": "file-00000000", "telegram's": file_ids[0]}.get(case, name)
    tester.model.queue(calls("keep", file=name), "Sorry.")
    assert (await tester.say("Keep it", chat=chat)).text == "Sorry."
    assert "no file with that id" in tester.tool_results[0]
    assert not saved


async def test_a_chat_keeps_the_ids_of_its_newest_files(run_bot, any_store, monkeypatch):
    monkeypatch.setattr("proteus_bot.documents.originals.MAX_FILES", 3)
    saved, sent = [], []
    tester = await run_bot(bot_that_keeps(saved), *["Got it."] * 5, store=any_store)
    for name in "abcd":
        sent.append(tester.chat.send_document(name.encode(), f"{name}.txt"))
        await tester.chat.reply()
        if name == "b":  # which makes the first one newer
            tester.chat.send("This one", reply_to=sent[0])
            await tester.chat.reply()
    a, b, _, c, d = ids_in(tester.model.requests[-1])
    tester.model.queue([calls("keep", file=name) for name in (a, b, c, d)], "Done.")
    await tester.say("Keep them")
    assert sorted(name for name, _, _ in saved) == ["a.txt", "c.txt", "d.txt"]
    assert "no file with that id" in tester.tool_results[1]


async def test_files_can_be_nested_and_follow_a_group_to_its_new_id(run_bot):
    class Claim(BaseModel):
        photos: list[Attachment]
        receipt: Attachment | None = None

    bot = Bot()

    @bot.tool
    async def claim(claim: Claim) -> str:
        """File a claim."""
        return (await claim.photos[0].read()).decode()

    def call(request):
        return calls("claim", claim={"photos": ids_in(request)})

    tester = await run_bot(bot, "Noted.", call, "Done.", streaming="off")
    group = tester.telegram.group(supergroup=False)
    group.send_document(b"dent", "a.txt", "@proteus_test_bot look")
    await group.reply()
    await tester.say("@proteus_test_bot claim", chat=group.upgrade())
    assert tester.tool_results == ["dent"]


async def test_a_file_too_large_to_download_says_so(run_bot):
    tester = await run_bot(bot_that_keeps([]), keep_first, "Sorry.")
    tester.chat.send_document(ZIP, "film.zip", size=30 << 20)
    await tester.chat.wait_for("Sorry.")
    assert "larger than the 20 MB" in tester.tool_results[0]


async def in_a_handler(tester, work, **where):
    """Runs it as `/run`, and gives its result or what it raised."""
    results = []
    tester.bot.deps["work"], tester.bot.deps["results"] = work, results
    await tester.say("/run", **where)
    return results[0]


@pytest.fixture
def runner():
    bot = Bot(deps={})

    @bot.command("run")
    async def run(ctx, argument):
        [result] = await asyncio.gather(ctx.deps["work"](ctx), return_exceptions=True)
        ctx.deps["results"].append(result)
        return "Ran."

    return bot


class Cart(BaseModel):
    total: Decimal
    day: date


async def test_data_keeps_its_type_and_its_chat_until_it_is_forgotten(run_bot, runner, any_store):
    tester, cart = await run_bot(runner, store=any_store), Cart(total="0.10", day=date(2027, 1, 4))

    def get(ctx):
        return ctx.data.get("cart", Cart)

    await in_a_handler(tester, lambda ctx: ctx.data.set("cart", cart))
    await tester.say("/new")
    await settled(tester.store)
    await tester.restart(crash=True)
    assert await in_a_handler(tester, get) == cart
    assert await in_a_handler(tester, get, chat=tester.telegram.private(2)) is None
    assert "another type under 'cart'" in str(
        await in_a_handler(tester, lambda c: c.data.get("cart", int))
    )
    await tester.say("/forget")
    assert await in_a_handler(tester, get) is None


async def test_data_follows_a_group_to_its_new_id(run_bot, runner):
    tester = await run_bot(runner)
    group = tester.telegram.group(supergroup=False)
    await in_a_handler(tester, lambda ctx: ctx.data.set("n", 7), chat=group)
    assert await in_a_handler(tester, lambda ctx: ctx.data.get("n"), chat=group.upgrade()) == 7


async def test_data_is_bounded_also_for_parallel_calls(run_bot, runner, monkeypatch):
    monkeypatch.setattr("proteus_bot.runs.values.MAX_KEYS", 5)
    tester = await run_bot(runner)

    async def fill(ctx):
        sets = (ctx.data.set(f"k{n}", n) for n in range(8))
        refused = [e for e in await asyncio.gather(*sets, return_exceptions=True) if e]
        for n in range(8):
            await ctx.data.delete(f"k{n}")
        return len(refused)

    assert await in_a_handler(tester, fill) == 3
    for key, value, cause in [("k", "x" * 70_000, "64 KB"), ("k", object(), "JSON"), (7, 1, "key")]:
        assert cause in str(await in_a_handler(tester, lambda c, k=key, v=value: c.data.set(k, v)))
    await settled(tester.store)
    assert not await kept(tester.store)
