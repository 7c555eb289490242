"""Rows, URL buttons, keyboards, edits and calls, all through the outbox."""

import pytest

from proteus_bot import Bot, Button, ConfigError, File, ToolError
from proteus_bot.sessions.set_aside import list_set_aside
from tests.conversation.kit import has_unsent, put_off, settled
from tests.documents.samples import picture
from tests.kit import eventually

NEXT = Button("Next", "page", "2")


def bot_that(work, pressed=None):
    bot = Bot()

    @bot.command("go")
    async def go(ctx, argument):
        try:
            await work(ctx)
        except (ValueError, TypeError) as error:
            return f"Refused: {error}"

    bot.button("page")(pressed or (lambda ctx, data: ctx.edit(f"**Page** {data}")))
    return bot


async def test_rows_and_url_buttons(run_bot):
    site, copy = (
        Button("Site", url="https://shop.example/"),
        {"text": "Copy", "copy_text": {"text": "7"}},
    )
    tester = await run_bot(bot_that(lambda ctx: ctx.send("Hi", buttons=[[NEXT, site], copy])))
    message = await tester.say("/go")
    assert [[button.label for button in row] for row in message.rows] == [
        ["Next", "Site"],
        ["Copy"],
    ]
    assert message.buttons[1].url == "https://shop.example/"


async def test_a_keyboard_is_shown_and_removed(run_bot):
    keyboards = [[], [["Yes", "No"], {"text": "Phone", "request_contact": True}]]
    tester = await run_bot(bot_that(lambda ctx: ctx.send("Well?", keyboard=keyboards.pop())))
    await tester.say("/go")
    assert tester.chat.keyboard == [["Yes", "No"], ["Phone"]]
    await tester.say("/go")
    assert tester.chat.keyboard == []


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (lambda ctx: ctx.send("Hi", buttons=[Button("A", url="shop")]), "refuses the url"),
        (lambda ctx: ctx.send("Hi", buttons=[Button("A")]), "either"),
        (lambda ctx: ctx.send("Hi", buttons=[{"text": "A", "url": "shop"}]), "refuses the url"),
        (lambda ctx: ctx.send("Hi", buttons=[{"text": "A"}]), "does nothing"),
        (lambda ctx: ctx.send("Hi", buttons=[[NEXT] * 9]), "at most 8"),
        (lambda ctx: ctx.send("Hi", buttons=NEXT), "Give a list"),
        (lambda ctx: ctx.send("Hi", buttons=["Next"]), "takes a Button"),
        (lambda ctx: ctx.send("Hi", buttons=[NEXT], keyboard=["A"]), "not both"),
        (lambda ctx: ctx.send("", keyboard=["A"]), "need a text"),
        (lambda ctx: ctx.send("Hi", keyboard=[{"text": "A", "request_contact": True}]), "private"),
        (lambda ctx: ctx.call("getChat"), "Use bot.call"),
        (lambda ctx: ctx.call("../close"), "no method"),
    ],
)
async def test_what_telegram_would_refuse_raises_at_once(run_bot, work, cause):
    tester = await run_bot(bot_that(work))
    assert cause in (await tester.say("/go", chat=tester.telegram.group())).text


@pytest.mark.parametrize(
    "send",
    [
        lambda ctx: ctx.edit("Page 1", buttons=[NEXT]),
        lambda ctx: ctx.send_photo(picture(), caption="Page 1", buttons=[NEXT]),
    ],
)
async def test_an_edit_replaces_the_pressed_message(run_bot, send):
    tester = await run_bot(bot_that(send))
    message = await tester.say("/go")
    assert await tester.press("Next") is message
    assert (tester.chat.texts, message.buttons) == (["Page 2"], [])


async def test_an_edit_of_a_message_that_is_gone_is_sent_anew(run_bot):
    tester = await run_bot(bot_that(lambda ctx: ctx.send("Page 1", buttons=[NEXT])))
    await tester.say("/go")
    tester.telegram.fail("editMessageText", 400, "Bad Request: message to edit not found")
    assert (await tester.press("Next")).text == "Page 2"


async def test_calls_keep_their_place_through_a_429_and_a_crash(run_bot, any_store):
    async def work(ctx):
        await ctx.send("Before")
        await ctx.call("sendDice")
        media = [{"type": "photo", "media": f"attach://{name}"} for name in "ab"]
        await ctx.call(
            "sendMediaGroup", media=media, a=File("a", picture()), b=File("b", picture())
        )
        await ctx.send("After")

    tester = await run_bot(bot_that(work), store=any_store)
    tester.telegram.fail("sendDice", 429, retry_after=5)
    topic = tester.telegram.group().topic(5)
    topic.send("/go")
    await tester.telegram.until(lambda: tester.telegram.refusals)
    await tester.restart(crash=True)
    await tester.advance(10)
    await topic.wait_for("After")
    assert topic.texts == ["Before", "", "", "", "After"]
    assert topic.messages[3].file.data == picture()


async def test_a_refused_call_is_set_aside_and_costs_no_other_message(run_bot):
    async def work(ctx):
        await ctx.call("sendNothing")
        await ctx.call("sendDice", chat_id=2)
        await ctx.call("copyMessage", from_chat_id=3, message_id=1)
        await ctx.send("After")

    tester = await run_bot(bot_that(work))
    tester.telegram.private(2).block()
    tester.telegram.fail("copyMessage", 400, "Bad Request: chat not found")
    assert (await tester.say("/go")).text == "After"
    reasons = [item.reason async for _, item in list_set_aside(tester.store)]
    assert {"copyMessage", "sendNothing"} <= {reason.partition(":")[0] for reason in reasons}


async def test_a_call_outside_telegram_says_so(run_bot):
    bot = Bot()

    @bot.before_turn
    async def dice(ctx, text):
        with pytest.raises(ToolError, match="only in a Telegram chat"):
            await ctx.call("sendDice")
        return "No dice."

    await run_bot(bot)
    assert (await bot.chat.send("s", "Hi"))["text"] == "No dice."


async def test_a_removed_command_leaves_the_menu_and_goes_to_the_model(run_bot):
    bot = Bot()
    bot.remove_command("usage", "/invite")
    with pytest.raises(ConfigError, match="no built-in command"):
        bot.remove_command("usge")
    tester = await run_bot(bot, "From the model.", owners="1001")
    assert "usage" not in await tester.telegram.until(tester.chat.menu)
    listed = (await tester.say("/help")).text
    assert ("/usage" in listed, "/invite" in listed, "/allow" in listed) == (False, False, True)
    assert (await tester.say("/usage")).text == "From the model."


@pytest.mark.parametrize("event", ["blocked", "upgraded"])
async def test_a_queued_call_outlasts_a_block_and_names_no_message_of_a_new_id(run_bot, event):
    async def work(ctx):
        await ctx.send("Before")
        await ctx.call("pinChatMessage", message_id=1)

    tester = await run_bot(bot_that(work))
    chat = tester.chat if event == "blocked" else tester.telegram.group(supergroup=False)
    tester.telegram.fail("sendMessage", 429, retry_after=60)
    chat.send("/go")
    await eventually(lambda: has_unsent(tester.store, 2))
    await put_off(tester.store, "outbox:", 30)
    chat.block() if event == "blocked" else chat.upgrade()
    await tester.advance(61)
    await settled(tester.store)
    tried = [call.params["chat_id"] for call in tester.telegram.calls_to("pinChatMessage")]
    assert tried == ([chat.id] if event == "blocked" else [])
