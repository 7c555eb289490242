"""The examples of commands, buttons, hooks and texts."""

from aiohttp import web

from proteus_bot.llm import AuthError
from proteus_bot.testing import Hold, calls
from tests.docs.scenarios import scenario


async def printed(tester, capsys):
    return await tester.telegram.until(lambda: capsys.readouterr().out)


@scenario("handlers.md", "Commands")
async def test_commands_answer_and_are_listed(example, run_bot):
    tester = await run_bot(example.load().bot)
    assert (await tester.say("/plan Rome")).text == "Planning a trip to Rome."
    assert (await tester.say("/plan")).text == "Where to? Try /plan Rome"
    assert (await tester.say("/start ad-7")).text == "Welcome! You came from ad-7."
    assert (await tester.say("/start")).text == "Welcome!"
    assert "Plan a trip" in (await tester.say("/help")).text


@scenario("handlers.md", "Buttons")
async def test_buttons_reach_their_handler(example, run_bot):
    tester = await run_bot(example.load().bot)
    assert (await tester.say("/rate")).text == "How was it?"
    assert (await tester.press("Good")).text == "Noted as good."
    assert (await tester.press("Bad")).text == "Noted as bad."


@scenario("handlers.md", "Other updates")
async def test_newcomers_and_reactions_are_seen(example, run_bot, capsys):
    tester = await run_bot(example.load().bot)
    group = tester.telegram.group()
    group.send("Talk among ourselves")
    group.send(new_chat_members=[{"id": 5, "first_name": "Ann"}, {"id": 6, "first_name": "Bo"}])
    assert (await group.reply()).text == "Welcome, Ann, Bo!"

    thumb = [{"type": "emoji", "emoji": "👍"}]
    reaction = {"chat": {"id": 1001, "type": "private"}, "user": {"id": 1001}, "message_id": 1}
    tester.telegram.push({"message_reaction": reaction | {"new_reaction": thumb}})
    assert await printed(tester, capsys) == f"1001 {thumb}\n"


@scenario("handlers.md", "Hooks")
async def test_hooks_screen_count_and_alert(example, run_bot, capsys):
    tester = await run_bot(example.load().bot, "Hello.", AuthError())
    operator = tester.telegram.private(123456789)
    assert (await tester.say("Hi")).text == "Hello."
    assert (await printed(tester, capsys)).startswith("1001 done ")
    assert (await tester.say("My Password is x")).text == "Please never send me a password."
    await tester.say("Hi again")
    assert (await operator.reply()).text == "A turn failed with AuthError."


@scenario("handlers.md", "Instructions for each user")
async def test_instructions_follow_the_users_language(example, run_bot):
    tester = await run_bot(example.load().bot, "Hello.", "Hallo.")
    german = tester.telegram.private(tester.telegram.user(2, language_code="de"))
    for chat, language in (tester.chat, "en"), (german, "de"):
        await tester.say("Hi", chat=chat)
        assert f"Answer in the language {language}." in tester.model.requests[-1].system


@scenario("messages.md", "Any method")
async def test_a_document_and_an_album_are_sent(example, run_bot):
    docs = example.load()
    tester = await run_bot(docs.bot, calls("export_orders"), "There you are.")
    table = await tester.say("Send my orders")
    assert (table.text, table.file.name) == ("Your orders", "orders.csv")
    assert table.file.data.startswith(b"id,total\n")
    await tester.chat.wait_for("There you are.")
    assert tester.tool_results == ["The file is sent."]

    tester.telegram.define("sendMediaGroup", lambda params: [])
    await docs.send_album(1001, b"the front", b"the back")
    [album] = [call.params for call in tester.telegram.calls_to("sendMediaGroup")]
    photos = [album[item["media"].removeprefix("attach://")].data for item in album["media"]]
    assert (int(album["chat_id"]), photos) == (1001, [b"the front", b"the back"])


@scenario("handlers.md", "Start-up and shutdown")
async def test_a_lifespan_lends_its_session(example, run_bot, aiohttp_server):
    statuses = [200, 503]

    async def health(request):
        return web.Response(status=statuses.pop(0))

    app = web.Application()
    app.router.add_get("/health", health)
    shop = await aiohttp_server(app)
    tester = await run_bot(example.load({"https://shop.example": str(shop.make_url(""))}).bot)
    assert (await tester.say("/status")).text == "The shop is up."
    assert (await tester.say("/status")).text == "The shop is down."


@scenario("users.md", "One language for everyone")
async def test_the_bot_speaks_german(example, run_bot):
    bot, answer = example.load().bot, Hold("Nie fertig.", after=0)
    bot.tool(lambda: "Bezahlt.", name="pay", confirm=True)
    tester = await run_bot(bot, calls("pay"), answer, allowed_users="1001")
    refusal = await tester.say("Hallo", chat=tester.telegram.private(2))
    assert refusal.text == "Dieser Bot ist privat. Deine ID ist 2."
    card = await tester.say("Bezahle")
    assert [button.label for button in card.buttons] == ["✅ Erlauben", "❌ Ablehnen"]
    tester.chat.press("Erlauben")
    await answer.reached()
    assert "Angehalten." in (await tester.say("/stop")).text


@scenario("users.md", "Who may use the bot")
async def test_a_banned_user_costs_no_model_call(example, run_bot):
    tester = await run_bot(example.load().bot, "Hello.")
    assert (await tester.say("Hi")).text == "You cannot use this bot."
    assert not tester.model.requests
    assert (await tester.say("Hi", chat=tester.telegram.private(2))).text == "Hello."


@scenario("handlers.md", "Payments")
async def test_a_payment_is_recorded(example, run_bot):
    shop = example.load()
    tester = await run_bot(shop.bot)
    tester.telegram.push({"pre_checkout_query": {"id": "q", "from": {"id": tester.chat.id}}})
    [answer] = await tester.telegram.until(
        lambda: tester.telegram.calls_to("answerPreCheckoutQuery")
    )
    assert answer.params["ok"]
    tester.chat.send(successful_payment={"telegram_payment_charge_id": "c1"})
    assert (await tester.chat.reply()).text == "Thank you!"
    assert shop.paid_by == {"c1": tester.chat.id}
