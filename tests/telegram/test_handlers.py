import asyncio

import pytest

from proteus_bot import Bot, Button, ConfigError, Context, File, TelegramError, Texts
from proteus_bot.llm import AuthError
from proteus_bot.testing import Hold, calls
from tests.telegram.kit import JPEG, ME, ask, history, set_aside, styled


async def test_a_command_gets_its_argument_and_is_in_the_menu(start, bot):
    @bot.command("plan")
    def plan(ctx, argument):
        """Plan a trip"""
        return f"**{argument}** for {ctx.user.id}"

    tester = await start()
    answer = await ask(tester.telegram.group(), f"/PLAN{ME}  Rome,\nOslo")
    assert (answer.text, styled(answer)) == ("Rome,\nOslo for 1001", [("bold", "Rome,\nOslo")])
    assert "/plan - Plan a trip" in (await ask(tester.chat, "/help")).text
    assert (await tester.telegram.until(lambda: tester.telegram.commands))["plan"] == "Plan a trip"
    assert not tester.model.requests


async def test_start_gets_the_payload_of_a_deep_link(start, bot):
    bot.command("start")(lambda ctx, payload: f"You came from {payload}")
    tester = await start()
    assert (await ask(tester.chat, "/start ad-7")).text == "You came from ad-7"


async def test_new_forgets_the_conversation(start):
    tester = await start()
    for text in ["plum", "/new", "Hello"]:
        await ask(tester.chat, text)
    assert "plum" not in history(tester)


def test_a_bad_or_repeated_name_is_refused_at_once(bot):
    with pytest.raises(ConfigError, match="a-z"):
        bot.command("Plan it")
    bot.command("plan")(print)
    with pytest.raises(ConfigError, match="Two functions"):
        bot.command("plan")(print)


async def test_a_handler_waits_its_turn(start, bot):
    bot.command("ping")(lambda ctx, argument: "pong")
    held = Hold("Slow", after=0)
    tester = await start(held)
    for text in ["First", "/ping", "Second"]:
        tester.chat.send(text)
    await held.reached()
    held.release()
    await tester.chat.wait_for("OK")
    assert tester.chat.texts == ["Slow", "pong", "OK"]


@pytest.mark.parametrize(("idempotent", "told"), [(True, "Done"), (False, "interrupted")])
async def test_after_a_crash_only_an_idempotent_handler_runs_again(start, bot, idempotent, told):
    keys = []

    @bot.command("pay", idempotent=idempotent)
    async def pay(ctx, argument):
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            await asyncio.Event().wait()
        return "Done"

    tester = await start()
    tester.chat.send("/pay")
    await tester.telegram.until(lambda: keys)
    await tester.restart(crash=True)
    assert told in (await tester.chat.reply()).text
    assert keys == [keys[0]] * (1 + idempotent)


@pytest.fixture
def picks(bot):
    picked = []

    @bot.command("menu")
    async def menu(ctx, argument):
        await ctx.send("Pick one", buttons=[Button("Tea", "pick", "tea:1")])

    @bot.button("pick")
    def pick(ctx, data):
        picked.append((ctx.user.id, data))
        return f"One {data}"

    return picked


async def test_a_button_reaches_its_handler_in_its_topic(start, picks):
    tester = await start()
    topic = tester.telegram.group(forum=True).topic(7)
    menu = await ask(topic, "/menu")
    await tester.restart()
    assert await topic.press("Tea", user=2).answer() == ""
    assert (await topic.reply()).text == "One tea:1"
    topic.delete(menu)
    assert "no longer open" in await topic.press("Tea", message=menu).answer()
    assert picks == [(2, "tea:1")]


async def test_a_handler_gets_only_data_that_the_bot_sent_to_that_chat(start, picks):
    tester = await start()
    menu = await ask(tester.chat, "/menu")
    data, other = menu.buttons[0].data, tester.telegram.private(2)
    altered = tester.chat.press_data(data.replace("tea:1", "tea:9"), message=menu)
    moved = other.press_data(data, message=await ask(other, "/start"))
    assert await altered.answer() == await moved.answer() == Texts.approval_closed
    assert not picks


async def test_button_data_is_limited_in_bytes(start, bot):
    tester = await start()
    with pytest.raises(ValueError, match="51 bytes"):
        await bot.send(tester.chat.id, "Pick", buttons=[Button("A", "b", "é" * 26)])
    await bot.send(tester.chat.id, "Pick", buttons=[Button("A", "b", "é" * 25)])
    assert (await tester.chat.reply()).buttons


def reaction(user):
    chat = {"id": user, "type": "private"}
    return {"message_reaction": {"chat": chat, "user": {"id": user}, "message_id": 1}}


async def test_a_stranger_reaches_no_handler(start, bot, picks):
    bot.on("message_reaction")(lambda ctx, payload: picks.append(payload))
    tester = await start(allowed_users={1001})
    group = tester.telegram.group()
    await ask(group, "/menu")
    tester.telegram.push(reaction(2))
    assert "private" in await group.press("Tea", user=2).answer()
    assert "private" in (await ask(tester.telegram.private(2), "/menu")).text
    assert not picks


async def test_a_registered_update_type_is_subscribed_to(start, bot):
    bot.on("message_reaction")(lambda ctx, payload: f"Thanks for {payload['message_id']}")
    tester = await start()
    await tester.telegram.until(lambda: tester.telegram.is_connected)
    tester.telegram.push(reaction(1001))
    assert (await tester.chat.reply()).text == "Thanks for 1"


async def test_a_message_handler_gets_what_the_bot_leaves_alone(start, bot):
    @bot.on("message")
    def greet(ctx, message):
        return f"Welcome, {message['new_chat_members'][0]['first_name']}"

    tester = await start()
    group = tester.telegram.group()
    await ask(group, f"{ME} hello")
    await ask(group, "", new_chat_members=[{"id": 5, "first_name": "Ann"}])
    assert group.texts == ["OK", "Welcome, Ann"]


async def test_a_callback_handler_answers_foreign_buttons_itself(start, bot):
    @bot.on("callback_query")
    async def pressed(ctx, query):
        await bot.call("answerCallbackQuery", callback_query_id=query["id"], text=query["data"])

    tester = await start()
    keyboard = {"inline_keyboard": [[{"text": "Go", "callback_data": "raw"}]]}
    await bot.call("sendMessage", chat_id=tester.chat.id, text="Hi", reply_markup=keyboard)
    assert await tester.chat.press("Go").answer() == "raw"


async def test_a_business_chat_is_not_taken_for_the_ordinary_one(start, bot):
    chats = []
    bot.on("business_message")(lambda ctx, message: chats.append(ctx.chat.id) or "Leak")
    tester = await start()
    await tester.telegram.until(lambda: tester.telegram.is_connected)
    message = {"from": {"id": 1001}, "chat": {"id": 1001, "type": "private"}, "text": "Hi"}
    tester.telegram.push({"business_message": message})
    await tester.telegram.until(lambda: chats)
    await ask(tester.chat, "Hello")
    assert (chats, tester.chat.texts) == ([0], ["OK"])


async def test_hooks_run_before_after_and_on_error(start, bot):
    reports, errors = [], []
    bot.before_turn(lambda ctx, text: "Not here." if "politics" in text else None)
    bot.after_turn(lambda ctx, report: reports.append((report.text, report.stop_reason)))
    bot.after_turn(lambda ctx, report: 1 / 0)
    bot.on_error(lambda ctx, error: errors.append(type(error)))
    bot.command("boom")(lambda ctx, argument: {}["secret detail"])
    tester = await start("Fine", AuthError("bad key"))
    for text in ["politics", "Hello", "Again", "/boom"]:
        await ask(tester.chat, text)
    assert tester.chat.texts == ["Not here.", "Fine", Texts.failed, Texts.failed]
    assert reports == [("Not here.", "done"), ("Fine", "done"), (Texts.failed, "failed")]
    assert errors == [AuthError, KeyError]
    assert "politics" not in history(tester)


async def test_instructions_vary_by_user_and_a_lifespan_gives_the_deps(run_bot):
    bot, events = Bot(lambda ctx: f"{ctx.deps}: answer in {ctx.user.language}."), []

    @bot.lifespan
    async def shop():
        yield "Shop"
        events.append("closed")

    tester = await run_bot(bot, "Hallo")
    await ask(tester.telegram.private(tester.telegram.user(2, language_code="de")), "Hi")
    assert "Shop: answer in de." in tester.model.requests[0].system
    await bot.stop()
    assert events == ["closed"]


async def test_texts_can_be_translated_and_are_checked(run_bot):
    tester = await run_bot(Bot(texts=Texts(stranger="Privat: *{id}*")), allowed_users={1})
    assert (await ask(tester.chat, "Hallo")).text == "Privat: *1001*"
    with pytest.raises(ConfigError, match=r"Texts\.stranger"):
        Bot(texts=Texts(stranger="{name}"))


async def test_a_tool_sends_files_in_order_through_a_failure(start, bot):
    @bot.tool
    async def report(ctx: Context) -> None:
        """Send the report."""
        await ctx.send_photo(JPEG, caption="**Sales**")
        await ctx.send_document("Übersicht 1.csv", b"a,b", caption="x" * 1025)

    tester = await start(calls("report"))
    tester.telegram.fail("sendPhoto", 502)
    topic = tester.chat.topic(7)
    topic.send("Report")
    await topic.wait_for("OK")
    photo, document, caption, _ = topic.messages
    assert (photo.file.kind, photo.file.data, styled(photo)) == ("photo", JPEG, [("bold", "Sales")])
    assert (document.file.name, document.file.data) == ("Übersicht 1.csv", b"a,b")
    assert caption.text == "x" * 1025


@pytest.mark.parametrize(
    ("why", "kind"), [("PHOTO_INVALID_DIMENSIONS", "document"), ("can't parse entities", "photo")]
)
async def test_a_refused_photo_still_arrives(start, bot, why, kind):
    @bot.command("chart")
    async def chart(ctx, argument):
        await ctx.send_photo(JPEG, caption="**Sales**")

    tester = await start()
    tester.telegram.fail("sendPhoto", 400, f"Bad Request: {why}")
    sent = await ask(tester.chat, "/chart")
    assert (sent.file.kind, sent.file.data, sent.text) == (kind, JPEG, "Sales")
    assert not await set_aside(tester)


async def test_any_method_can_be_called_with_uploads(start, bot):
    tester = await start()
    tester.telegram.define("sendMediaGroup", lambda p: [p["media"], p["one"].data.decode()])
    media = [{"type": "photo", "media": "attach://one"}]
    one = File("1.jpg", b"data")
    assert await bot.call("sendMediaGroup", chat_id=1001, media=media, one=one) == [media, "data"]
    with pytest.raises(TelegramError, match="chat not found") as raised:
        await bot.call("sendMessage", chat_id=-404, text="Hi")
    assert raised.value.code == 400


@pytest.mark.parametrize("size", [0, (50 << 20) + 1])
async def test_a_file_that_telegram_would_refuse_fails_in_the_tool(start, bot, size):
    @bot.tool
    async def report(ctx: Context) -> None:
        """Send the report."""
        await ctx.send_document("a.bin", bytes(size))

    tester = await start(calls("report"))
    assert (await ask(tester.chat, "Report")).text == "OK"
    assert tester.model.requests[-1].messages[-1].results[0].is_error


async def test_a_long_translation_still_answers_a_press(run_bot):
    tester = await run_bot(Bot(texts=Texts(approval_closed="x" * 300)))
    press = tester.chat.press_data("stale", message=await ask(tester.chat, "/start"))
    assert await press.answer() == "x" * 200
