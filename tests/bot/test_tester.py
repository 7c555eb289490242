import asyncio

import pytest

from proteus_bot import Bot, Button, Context, Settings, Texts, llm
from proteus_bot.agent.orchestration import Intent, Orchestrator, Routing, Specialist
from proteus_bot.providers import OpenAICompat
from proteus_bot.testing import BotTester, FakeModel, Hold, ModelServer, calls


class ClosesForGood:
    def __init__(self, *script):
        self._model, self.is_closed = FakeModel(*script), False

    async def complete(self, request):
        return await self._model.complete(request)

    def stream(self, request):
        assert not self.is_closed
        return self._model.stream(request)

    async def aclose(self):
        self.is_closed = True


def stock() -> str:
    """Count the stock."""
    return "Three left."


@pytest.mark.parametrize(
    "wrap", [lambda p: p, llm.Retry, lambda p: llm.Fallback(FakeModel(default=llm.AuthError()), p)]
)
async def test_any_provider_answers_and_outlives_restarts(wrap, any_store):
    provider = ClosesForGood(calls("stock"), "Three.", calls("stock"), "Still three.")
    async with BotTester(Bot(tools=[stock]), model=wrap(provider), store=any_store) as tester:
        assert (await tester.say("How many?")).text == "Three."
        await tester.restart()
        assert (await tester.say("And now?")).text == "Still three."
        assert tester.tool_results == ["Three left."] * 2
    assert not provider.is_closed


async def test_a_hosts_provider_serves_one_tester_after_another():
    async with ModelServer(FakeModel(default="Hello.")) as server:
        provider = OpenAICompat(model="fake", base_url=server.base_url(), api_key="key")
        for _ in range(2):
            async with BotTester(Bot(), model=provider) as tester:
                assert (await tester.say("Hi")).text == "Hello."


def test_what_cannot_work_is_a_clear_error():
    with pytest.raises(TypeError, match="Only a FakeModel follows a script"):
        BotTester(Bot(), "Hello", model=ClosesForGood())
    with pytest.raises(TypeError, match="model= takes a provider"):
        BotTester(Bot(), model="gpt")
    with pytest.raises(TypeError, match="would never be asked"):
        BotTester(Bot(provider=FakeModel()), "Hello", keep="providers")
    with pytest.raises(ValueError, match="not 'models'"):
        BotTester(Bot(), keep=["models"])


async def test_the_bots_own_provider_is_kept(run_bot):
    bot = Bot(tools=[stock], provider=FakeModel(calls("stock"), "Three."))
    tester = await run_bot(bot, keep="providers")
    assert (await tester.say("How many?")).text == "Three."
    assert tester.tool_results == ["Three left."]


async def test_the_script_answers_only_where_the_bot_names_no_provider():
    own = FakeModel(calls("stock"), "Three.")
    clerk = Specialist("clerk", "Knows the stock.", tools=[stock], provider=own)
    bot = Bot(agent=Orchestrator([Specialist("greeter", "Greets."), clerk]))
    routing = Routing(mode="single", intents=[Intent(specialist="clerk")])
    async with BotTester(bot, routing, keep="providers") as tester:
        assert (await tester.say("How many?")).text == "Three."
        assert tester.tool_results == ["Three left."]
    assert bot.provider is None


async def test_the_host_in_the_bots_own_settings_is_kept():
    async with ModelServer(FakeModel("From the host.")) as server:
        settings = Settings.load(server.env() | {"LLM_EXTRA_BODY": '{"seed": 7}'})
        async with BotTester(Bot(settings=settings), keep="providers") as tester:
            assert (await tester.say("Hi")).text == "From the host."
        assert server.bodies[0]["seed"] == 7


async def test_pacing_and_caps_are_the_bots_own_then_an_open_bots(run_bot, monkeypatch):
    monkeypatch.setenv("PROTEUS_DAILY_TOKENS", "5")

    async def limits(bot, **options):
        settings = (await run_bot(bot, **options)).bot.settings
        return settings.send_rate, settings.user_turns_per_minute, settings.daily_tokens

    def own():
        return Bot(settings=Settings(send_rate=9, user_turns_per_minute=2))

    assert await limits(own()) == (0, None, None)
    assert await limits(own(), keep="pacing") == (9, None, None)
    assert await limits(own(), keep="caps", daily_tokens=7) == (0, 2, 7)
    assert await limits(Bot(), keep=["pacing", "caps"]) == (30, 20, 50_000_000)


async def test_users_have_languages(run_bot):
    bot = Bot()

    @bot.command("which")
    async def which(ctx: Context, argument: str) -> str:
        """Name my language"""
        return ctx.user.language

    tester = await run_bot(bot, language_code="de")
    spaniard = tester.telegram.private(2, language_code="es")
    assert (await tester.say("/which")).text == "de"
    assert (await tester.say("/which", chat=spaniard)).text == "es"


async def test_press_returns_an_edit_but_waits_past_the_removal_of_buttons(run_bot):
    bot = Bot()

    @bot.command("orders")
    async def orders(ctx: Context, argument: str) -> None:
        """List orders"""
        await ctx.send("Page 1", buttons=[Button("Next", "page"), Button("Close", "close")])

    @bot.button("page")
    async def page(ctx: Context, data: str) -> None:
        text, markup = f"Page {shown.edits + 2}", {"inline_keyboard": shown.keyboard}
        await bot.call("editMessageText", text=text, reply_markup=markup, **target)

    @bot.button("close")
    async def close(ctx: Context, data: str) -> str:
        await bot.call("editMessageReplyMarkup", **target)
        return "Closed."

    tester = await run_bot(bot)
    shown = await tester.say("/orders")
    target = {"chat_id": tester.chat.id, "message_id": shown.id}
    assert [(await tester.press("Next")).text for _ in range(2)] == ["Page 2", "Page 3"]
    assert (await tester.press("Close")).text == "Closed."


async def test_a_key_is_awaited_and_pressed(run_bot):
    tester = await run_bot(Bot(), lambda request: f"You said {request.messages[-1].text[-6:]}")
    answer = asyncio.create_task(tester.press("Orders"))
    keys = {"keyboard": [["Orders"]]}
    await tester.bot.call("sendMessage", chat_id=tester.chat.id, text="Pick", reply_markup=keys)
    assert (await answer).text == "You said Orders"


async def test_a_preview_is_no_answer_whatever_either_says(run_bot):
    go_on, held = asyncio.Event(), Hold("Well, let me think …", after=1)

    async def slow() -> str:
        """Take a while."""
        await go_on.wait()
        return "Done."

    bot = Bot(tools=[slow], texts=Texts(running_tool="{tool} läuft"))
    tester = await run_bot(bot, calls("slow"), held, streaming="edits")
    await tester.restart()
    answer = asyncio.create_task(tester.say("Go"))
    await tester.telegram.until(lambda: tester.chat.texts)
    go_on.set()
    await tester.telegram.until(lambda: "Well" in tester.chat.texts[0])
    assert not answer.done()
    held.release()
    assert (await answer).text == "Well, let me think …"


async def test_a_refused_payment_fails_the_test_with_the_reason(run_bot):
    bot = Bot()

    @bot.on("pre_checkout_query")
    async def check(ctx: Context, query: dict) -> None:
        refusal = {"ok": False, "error_message": "Sold out"}
        await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=query["id"], **refusal)

    tester = await run_bot(bot)
    offer = {"title": "Plus", "description": "A month", "payload": "plus", "currency": "XTR"}
    link = await bot.call("createInvoiceLink", prices=[{"label": "Plus", "amount": 5}], **offer)
    with pytest.raises(AssertionError, match="'refused': Sold out"):
        await tester.pay(link)
