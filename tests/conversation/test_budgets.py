"""Caps on tokens, money, turns and waiting messages."""

import pytest

from proteus_bot import Settings, Texts
from proteus_bot.llm import AuthError, Message, Response, Usage
from proteus_bot.sessions.records import DAY
from proteus_bot.testing import Hold
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import REFUND_IS_DONE, Shop, ask, prompt_of, settled

TEXTS = Texts()
PRICES = {"llm_price_input": 10, "llm_price_output": 100, "llm_price_cache_read": 1}


def costing(*tokens):
    return Response(Message.assistant("Answered."), "done", Usage(*tokens))


@pytest.mark.parametrize("cap", [{"user_daily_tokens": 10_000}, {"user_daily_cost": 0.2}])
async def test_a_users_cap_stops_only_them_and_only_today(run, shop, any_store, cap):
    script = [costing(9000, 1000)] * 2
    tester = await run(shop, *script, store=any_store, owners={1}, **PRICES, **cap)
    owner, user, other = map(tester.telegram.private, (1, 2, 3))
    assert [await ask(owner, "hello"), await ask(user, "hello")] == ["Answered."] * 2
    assert await ask(user, "refused") == TEXTS.user_budget_spent
    assert len(tester.model.requests) == 2
    assert [await ask(owner, "more"), await ask(other, "more")] == ["You said: more"] * 2
    await tester.advance(DAY)
    assert await ask(user, "more") == "You said: more"
    assert "refused" not in prompt_of(tester.model)


@pytest.mark.parametrize(
    ("cap", "answer"),
    [
        ("user_daily_tokens", TEXTS.user_budget_spent),
        ("user_daily_cost", TEXTS.user_budget_spent),
        ("daily_tokens", TEXTS.bot_budget_spent),
        ("daily_cost", TEXTS.bot_budget_spent),
        ("user_turns_per_minute", TEXTS.too_fast),
    ],
)
async def test_zero_means_zero(run, shop, cap, answer):
    heard = []

    class Ears:
        async def transcribe(self, data, name):
            heard.append(data)
            return "hello"

    shop.bot.transcriber = Ears()
    tester = await run(shop, **PRICES, **{cap: 0})
    assert await ask(tester.chat, "hello") == answer
    tester.chat.send_voice(b"OggS")
    assert (await tester.chat.reply()).text == answer
    assert (tester.model.requests, heard) == ([], [])


async def test_the_overall_cap_binds_owners_too(run, shop):
    tester = await run(shop, costing(9000, 1000), daily_tokens=10_000, owners={1})
    await ask(tester.telegram.private(2), "hello")
    owner = tester.telegram.private(1)
    owner.send("hello")
    await owner.wait_for(TEXTS.bot_budget_spent)
    assert len(tester.model.requests) == 1


async def test_a_cap_met_in_mid_turn_keeps_what_the_tools_did(run):
    shop = Shop(confirm=False)
    tester = await run(shop, user_daily_tokens=10_000)
    call = tester.model.default

    def expensive(request):
        return Response(Message.assistant("", *call(request)), "tools", Usage(9999, 1))

    tester.model.queue(expensive)
    assert await ask(tester.chat, "refund 7") == f"{TEXTS.user_budget_spent}\n{REFUND_IS_DONE}"
    await tester.advance(DAY)
    await ask(tester.chat, "and?")
    assert "refunded 7" in prompt_of(tester.model)


async def test_replicas_share_a_cap_and_a_call_under_way_counts(fleet):
    held = Hold("A slow answer.")
    fleet.model.queue(held)
    bots = Shop().bot, Shop().bot
    for bot in bots:
        bot.agent.instructions = "x" * 20_000  # about 5,000 tokens
    await fleet.behind_a_webhook(*bots, daily_tokens=10_000, max_concurrency=1)
    first, second = fleet.telegram.private(1), fleet.telegram.private(2)
    first.send("hello")
    await held.reached()
    second.send("hello")
    assert (await second.reply()).text == TEXTS.bot_budget_spent
    held.release()
    assert (await first.reply()).text == "A slow answer."


async def test_a_failed_call_is_free_and_a_silent_host_is_not(run, shop):
    tester = await run(shop, AuthError("no"), costing(), user_daily_tokens=10_000)
    assert await ask(tester.chat, "hello") == TEXTS.failed
    assert "Today: 0 tokens in" in await ask(tester.chat, "/usage")
    await ask(tester.chat, "hello")
    assert "Today: 0 tokens in" not in await ask(tester.chat, "/usage")


async def test_usage_shows_tokens_the_cached_share_and_the_cost(run, shop, any_store):
    script = costing(1000, 100, 750)
    tester = await run(shop, script, store=any_store, owners={1}, user_daily_tokens=9000, **PRICES)
    figures = "Today: 1000 tokens in (75% from cache) and 100 out."
    await ask(tester.chat, "hello")
    assert await ask(tester.chat, "/usage") == f"{figures}\nDaily limit: 9000 tokens."
    assert (await ask(tester.telegram.private(1), "/usage")).endswith(
        f"whole bot:\n{figures}\nCost: 0.0132"
    )


async def test_a_fast_writer_waits_and_holds_up_nobody_in_the_group(run, shop, any_store):
    tester = await run(shop, store=any_store, user_turns_per_minute=2)
    group = tester.telegram.group()
    for text in ("one", "two"):
        await ask(group, f"@proteus_test_bot {text}", user=1)
    assert await ask(group, "@proteus_test_bot three", user=1) == TEXTS.too_fast
    group.send("@proteus_test_bot four", user=1)
    assert "other" in await ask(group, "@proteus_test_bot other", user=2)
    await tester.advance(61)
    answer = (await group.reply()).text
    assert ("three" in answer, "four" in answer) == (True, True)
    assert group.texts.count(TEXTS.too_fast) == 1


async def test_a_full_mailbox_refuses_only_its_sender_and_says_so_once(run, shop, any_store):
    held = Hold("First.")
    tester = await run(shop, held, store=any_store, user_mailbox=3)
    await tester.advance(60 - tester.store.clock.now() % 60)
    group = tester.telegram.group()
    group.send("@proteus_test_bot m0", user=1)
    await held.reached()
    for n in range(1, 8):
        group.send(f"@proteus_test_bot m{n}", user=1)
    group.send("@proteus_test_bot other", user=2)
    await group.wait_for(TEXTS.mailbox_full)
    held.release()
    await group.wait_for("other")
    await settled(any_store)
    full, _, queued, _ = group.texts
    assert (full, "m2" in queued, "m3" in queued) == (TEXTS.mailbox_full, True, False)


def test_an_open_bot_has_caps_unless_they_are_lifted():
    def caps(**variables):
        settings = Settings.load(variables)
        return settings.user_daily_tokens, settings.user_turns_per_minute

    assert caps(PROTEUS_ALLOWED_USERS="1") == (None, None)
    assert caps(PROTEUS_ALLOWED_USERS="*") == (500_000, 20)
    assert caps(PROTEUS_ALLOWED_USERS="*", PROTEUS_USER_DAILY_TOKENS="none") == (None, 20)


async def test_a_session_named_as_the_whole_bots_account_is_still_a_user(run, shop):
    await run(shop, user_daily_tokens=1, daily_tokens=1_000_000)
    with pytest.raises(ChatError, match=TEXTS.user_budget_spent):
        await shop.bot.chat.send("*", "hello")
