"""Features come into a bot through `include`, and stay as they were."""

import pytest

from proteus_bot import (
    Agent,
    Bot,
    Button,
    ConfigError,
    Deny,
    Event,
    Feature,
    Orchestrator,
    Specialist,
)
from proteus_bot.goals import Record, Update
from proteus_bot.testing import FakeModel, calls
from tests.agent.kit import echo


async def test_a_feature_has_all_of_a_bots_decorators(run_bot):
    feature, heard = Feature("all"), []

    @feature.lifespan
    async def connect():
        yield "the deps"

    @feature.tool
    async def look(ctx, secret: bool) -> str:
        return ctx.deps

    @feature.command("menu")
    async def menu(ctx, argument):
        """Show the menu"""
        await ctx.send("Pick", buttons=[Button("Tea", "pick", "tea")])

    feature.rule(lambda call: Deny("No.") if call.arguments["secret"] else None)
    feature.button("pick")(lambda ctx, data: f"One {data}.")
    feature.before_turn(lambda ctx, text: "Hush." if text == "shout" else None)
    feature.after_turn(lambda ctx, report: heard.append("after_turn"))
    feature.on_error(lambda ctx, error: heard.append("on_error"))
    feature.on("poll")(lambda ctx, poll: 1 / 0)
    feature.every("0 9 * * *", chat=1001)(lambda ctx: "Morning.")
    feature.reducer("*")(lambda event: Update("a:b", {"c": 1}))
    feature.attention("*")(lambda event: heard.append("attention") or Record())
    feature.subscriber("*")(lambda event: heard.append("subscriber"))
    bot = Bot()
    bot.include(feature)

    tester = await run_bot(bot, [calls("look", secret=s) for s in (False, True)], echo)
    assert (await tester.say("Look")).text == "the deps | The policy forbids this call. No."
    assert (await tester.say("shout")).text == "Hush."
    await tester.say("/menu")
    assert (await tester.press("Tea")).text == "One tea."
    assert tester.telegram.commands["menu"] == "Show the menu"
    tester.telegram.push({"poll": {"id": "1"}})
    await bot.publish(Event(type="x"))
    await tester.advance(86_400)
    await tester.chat.wait_for("Morning.")
    await tester.telegram.until(lambda: len({*heard}) == 4)
    assert (await bot.world.get("a:b"))["c"] == 1


def claim_tool(feature, function):
    feature.tool(function, name="same")


async def of_orders(ctx, argument=""): ...


async def of_returns(ctx, argument=""): ...


def renamed(function):
    async def same(first): ...

    same.__wrapped__ = function
    return same


@pytest.mark.parametrize(
    "claim",
    [
        claim_tool,
        lambda feature, function: feature.command("same")(function),
        lambda feature, function: feature.button("same")(function),
        lambda feature, function: feature.on("poll")(function),
        lambda feature, function: feature.every("0 9 * * *")(renamed(function)),
        lambda feature, function: feature.subscriber("*")(renamed(function)),
    ],
)
def test_two_features_that_claim_one_name_are_both_named(claim):
    bot, orders, returns = Bot(), Feature("orders"), Feature("returns")
    claim(orders, of_orders)
    claim(returns, of_returns)
    both = r"of_orders \(test_features.py, line \d+\) of .* 'orders', and of_returns .*'returns'"
    with pytest.raises(ConfigError, match=both):
        bot.include(orders, returns)
    bot.include(returns)  # the refusal has left nothing behind
    with pytest.raises(ConfigError, match=r"'returns', and .* of the bot"):
        claim(bot, of_orders)


def test_a_name_of_the_agents_or_of_a_built_in_feature_is_taken():
    claim_tool(feature := Feature(), of_returns)
    with pytest.raises(ConfigError, match=f"of the agent, and .* of the feature '{__name__}'"):
        Bot(agent=Agent(tools=[renamed(lambda first: None)])).include(feature)
    with pytest.raises(ConfigError, match=r"Two tools are named 'recall'.*'memory'"):
        Bot(memory=True).tool(of_orders, name="recall")


async def test_what_is_declared_after_include_counts_and_is_checked(run_bot):
    bot, outer, inner, other = Bot(), Feature("outer"), Feature("inner"), Feature("other")
    outer.include(inner)
    bot.include(outer, inner, other)
    inner.command("help")(lambda ctx, argument: "My own help.")
    tester = await run_bot(bot)
    assert (await tester.say("/help")).text == "My own help."
    await bot.stop()
    other.command("help")(of_orders)
    with pytest.raises(ConfigError, match=r"'inner', and .*'other'"):
        await bot.start()


@pytest.mark.parametrize("wrong", [Bot(), Feature, pytest, [Feature()]])
def test_include_takes_only_features(wrong):
    with pytest.raises(ConfigError, match="include takes a Feature"):
        Bot().include(wrong)


@pytest.mark.parametrize("make", [Agent, lambda: Orchestrator([Specialist("only", "All")])])
async def test_two_bots_share_an_agent_and_a_feature_and_nothing_else(run_bot, make):
    agent, feature = make(), Feature()
    claim_tool(feature, of_orders)
    testers = []
    for name in ("first", "second"):
        bot = Bot(agent=agent, memory=True, reminders=True)
        bot.include(feature)
        bot.tool(of_returns, name=name)
        testers.append(await run_bot(bot, model=FakeModel(calls("remember", text=name), "Noted.")))
    for tester, name, other in zip(testers, ("first", "second"), ("second", "first"), strict=True):
        await tester.say("Remember")
        offered = {tool.name for tool in tester.model.requests[0].tools}
        assert ({"same", name} <= offered, other in offered) == (True, False)
        assert (await tester.say("/memory")).text.splitlines()[1][10:] == name
    assert not agent.tools


async def test_a_features_lifespan_cannot_replace_anothers_deps(run_bot):
    feature, bot = Feature("db"), Bot(deps="the shop")

    @feature.lifespan
    async def connect():
        yield "a pool"

    bot.include(feature)
    with pytest.raises(ConfigError, match=r"Both Bot\(deps=...\) and connect .*'db' give ctx.deps"):
        await run_bot(bot)


async def test_a_bot_with_a_lifespan_restarts(run_bot):
    feature, bot = Feature(), Bot()

    @feature.lifespan
    async def connect():
        yield "a pool"

    bot.include(feature)
    bot.command("deps")(lambda ctx, argument: ctx.deps)
    tester = await run_bot(bot)
    await tester.restart()
    assert (await tester.say("/deps")).text == "a pool"


async def test_one_function_makes_two_jobs(run_bot):
    def branch(chat):
        feature = Feature()
        feature.every("0 9 * * *", name=f"open-{chat}", chat=chat)(lambda ctx: ctx.user.id)
        return feature

    bot = Bot()
    bot.include(branch(1), branch(2))
    tester = await run_bot(bot)
    chats = [tester.telegram.private(1), tester.telegram.private(2)]
    await tester.advance(86_400)
    for chat in chats:
        assert await chat.wait_for(f"job:open-{chat.id}")
