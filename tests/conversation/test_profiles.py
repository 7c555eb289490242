"""Each user's own model, prices, caps and language."""

import gc
import math
import weakref
from dataclasses import fields

import pytest

from proteus_bot import Approvers, Bot, ConfigError, Prices, Profile, Texts
from proteus_bot.languages import SHIPPED, Languages, check_given
from proteus_bot.llm import AuthError, RateLimitError
from proteus_bot.testing import FakeModel, Hold, calls
from tests.conversation.kit import Shop, card_in

PAID, FREE = 1, 2
GERMAN, RUSSIAN = Languages(None).texts("de"), Languages(None).texts("ru")


class Tiers:
    def __init__(self, **paid):
        self.large, self.small = FakeModel(default="large"), FakeModel(default="small")
        self.bot, self.asked, self.reports, self.is_down = Bot(provider=self.small), [], [], False
        self.bot.after_turn(lambda ctx, report: self.reports.append(report))

        @self.bot.profile
        async def profile(user):
            self.asked.append(user.id)
            if self.is_down:
                raise ConnectionError
            return Profile(provider=self.large, **paid) if user.id == PAID else Profile()


async def test_a_paid_tier_has_its_own_model_prices_and_caps(run_bot):
    tiers = Tiers(prices=Prices(3, 15), daily_tokens=math.inf, turns_per_minute=math.inf)
    tester = await run_bot(
        tiers.bot, keep="providers", user_daily_tokens=0, user_turns_per_minute=1
    )
    paid, free = tester.telegram.private(PAID), tester.telegram.private(FREE)
    assert [(await tester.say("Hi", chat=paid)).text for _ in range(2)] == ["large"] * 2
    assert (await tester.say("Hi", chat=free)).text == Texts().user_budget_spent
    assert tiers.asked == [PAID, PAID, FREE]

    report = tiers.reports[0]
    assert [message.role for message in report.messages] == ["user", "assistant"]
    assert report.model == "FakeModel"
    assert report.cost == (3 * report.usage.input_tokens + 15 * report.usage.output_tokens) / 1e6
    assert "limit" not in (await tester.say("/usage", chat=paid)).text


async def test_the_whole_bots_cap_holds_for_every_tier(run_bot):
    tester = await run_bot(Tiers(daily_tokens=math.inf).bot, keep="providers", daily_tokens=0)
    answer = await tester.say("Hi", chat=tester.telegram.private(PAID))
    assert answer.text == Texts().bot_budget_spent


@pytest.mark.parametrize(
    ("paid", "answer"),
    [
        ({}, "large"),
        ({"daily_tokens": 0}, Texts().user_budget_spent),
        ({"turns_per_minute": 0}, Texts().too_fast),
    ],
)
async def test_a_failing_profile_delays_the_turn_and_gives_no_other_tier(
    run_bot, any_store, paid, answer
):
    tiers = Tiers(**paid)
    tiers.is_down = True
    tester = await run_bot(tiers.bot, keep="providers", store=any_store)
    chat = tester.telegram.private(PAID)
    assert (await tester.say("Hi", chat=chat)).text == Texts().delayed
    assert "Commands" in (await tester.say("/help", chat=chat)).text
    await tester.restart()
    tiers.is_down = False
    await tester.advance(30)
    await chat.wait_for(answer)
    assert not tiers.small.requests


async def test_an_approved_call_waits_for_a_failing_profile(run):
    shop, failures = Shop(), []
    shop.bot.profile(lambda user: 1 / 0 if failures else None)
    tester = await run(shop)
    await tester.say("refund 7")
    failures.append(1)
    assert (await tester.press("Approve")).text == Texts().delayed
    assert not shop.refunded
    failures.clear()
    await tester.advance(30)
    await tester.chat.wait_for("refunded 7")


@pytest.mark.parametrize(
    ("profile", "cause"), [(Profile(daily_cost=1), "no prices"), ({"language": "de"}, "not a dict")]
)
async def test_a_wrong_profile_names_its_fault(run_bot, profile, cause):
    bot, errors = Bot(), []
    bot.profile(lambda user: profile)
    bot.on_error(lambda ctx, error: errors.append(str(error)))
    assert (await (await run_bot(bot)).say("Hi")).text == Texts().delayed
    assert cause in errors[0]


async def test_a_provider_that_is_made_for_each_turn_is_not_kept(run_bot):
    bot, made = Bot(provider=FakeModel()), weakref.WeakSet()

    @bot.profile
    def profile(user):
        made.add(model := FakeModel(default="Hello."))
        return Profile(provider=model)

    tester = await run_bot(bot, keep="providers")
    for _ in range(5):
        await tester.say("Hi")
    gc.collect()
    assert len(made) <= 1


def test_mistakes_are_found_where_they_are_written():
    bot = Bot()
    bot.profile(lambda user: None)
    with pytest.raises(ConfigError, match="Two functions"):
        bot.profile(lambda user: None)
    with pytest.raises(ValueError, match="daily_tokens"):
        Profile(daily_tokens=-1)
    with pytest.raises(ConfigError, match="no language's code"):
        Bot(texts={"German": Texts()})
    with pytest.raises(ConfigError, match="can use"):
        Bot(texts={"de": Texts(stranger="{name}")})


@pytest.mark.parametrize("language", SHIPPED)
def test_a_shipped_language_has_every_text(language):
    texts = Languages(None).texts(language)
    check_given(texts)
    for name in (field.name for field in fields(Texts)):
        own, english = getattr(texts, name), getattr(Texts, name)
        assert own.count("{") == english.count("{"), name
        is_spelt_alike = (language, name) == ("es", "no_button")
        assert (
            is_spelt_alike
            or own != english
            or not any(
                map(str.isalpha, own.format_map(dict.fromkeys(["text", "name", "id", "title"], "")))
            )
        ), name


@pytest.mark.parametrize(
    ("given", "fallback", "language", "expected"),
    [
        (None, "en", "de-AT", GERMAN.stopped),
        (None, "en", "tlh", "Stopped."),
        (None, "ru", None, RUSSIAN.stopped),
        (None, "ru", "en", "Stopped."),
        (Texts(stopped="Halt"), "en", "ru", "Halt"),
        ({"de": Texts(start="Servus")}, "en", "de", GERMAN.stopped),
        ({"pt_BR": Texts(stopped="Parou")}, "en", "pt-br", "Parou"),
        ({"fr": Texts(stopped="Arrêté")}, "en", "fr-CA", "Arrêté"),
    ],
)
def test_the_nearest_language_is_chosen(given, fallback, language, expected):
    assert Languages(given, fallback).texts(language).stopped == expected


async def test_the_profiles_language_wins_in_commands_cards_and_notices(run):
    shop = Shop(title={"en": "Refund", "ru": "Возврат"})
    shop.bot.profile(lambda user: Profile(language="ru"))
    shop.bot.command("lang")(lambda ctx, argument: ctx.user.language)
    tester = await run(shop, language_code="de")
    assert (await tester.say("/lang")).text == "ru"
    assert (await tester.say("/new")).text == RUSSIAN.new_conversation
    assert RUSSIAN.about_stop in (await tester.say("/help")).text
    card = await tester.say("refund 7")
    assert card.text.startswith(RUSSIAN.card_title.format(tool="Возврат"))
    assert card.buttons[0].label == RUSSIAN.approve_button
    await tester.press(RUSSIAN.deny_button)
    tester.model.queue(AuthError())
    assert (await tester.say("Hi")).text == RUSSIAN.failed


async def test_each_reader_gets_a_card_or_an_alert_in_their_own_language(run):
    tester = await run(Shop(approvers=Approvers(users=[5, 6])), language_code="ru", owners="5")
    german, unknown = tester.telegram.private(5, language_code="de"), tester.telegram.private(6)
    await tester.say("/start", chat=german)
    await tester.say("/start", chat=unknown)
    assert (await tester.say("refund 7")).text == RUSSIAN.sent_for_approval
    assert (await german.wait_for(lambda m: m.buttons)).buttons[0].label == GERMAN.approve_button
    assert (await card_in(unknown, 7)).buttons[0].label == Texts().approve_button
    tester.model.queue(AuthError())
    tester.chat.send("Hi")
    await german.wait_for(GERMAN.key_rejected)


async def test_a_staff_group_gets_the_bots_language_and_not_the_customers(run_bot):
    bot = Bot()
    tester = await run_bot(bot, calls("refund"), language_code="ru", language="de")
    staff = tester.telegram.group()
    bot.tool(lambda: "done", name="refund", approvers=Approvers(chat=staff.id))
    await tester.say("Refund")
    assert (await staff.reply()).buttons[0].label == GERMAN.approve_button


async def test_menus_are_in_each_users_language_until_one_texts_is_for_all(run_bot):
    bot = Bot()
    bot.command("orders", {"en": "Orders", "de": "Bestellungen", "fr": "Commandes"})(
        lambda c, a: ""
    )
    tester = await run_bot(bot, language_code="ru")
    german, french = (
        tester.telegram.private(n, language_code=c) for n, c in [(2, "de"), (3, "fr")]
    )
    await tester.telegram.until(lambda: french.menu().get("orders") == "Commandes")
    assert (german.menu()["orders"], german.menu()["new"]) == ("Bestellungen", GERMAN.about_new)
    assert tester.chat.menu()["new"] == RUSSIAN.about_new

    bot.texts = Texts(about_new="Afresh")
    await tester.restart()
    await tester.telegram.until(lambda: tester.chat.menu()["new"] == "Afresh")


async def test_a_stopped_answer_says_so_in_the_askers_language(run_bot):
    answer = Hold("One two three four")
    tester = await run_bot(Bot(), answer, language_code="de")
    tester.chat.send("Hi")
    await answer.reached()
    assert (await tester.say("/stop")).text.endswith(GERMAN.stopped)


async def test_one_tiers_outage_does_not_hold_up_another(run_bot):
    tiers = Tiers()
    tiers.small.queue(RateLimitError(retry_after=61))
    tiers.large.default = RateLimitError(retry_after=1800)
    tester = await run_bot(tiers.bot, keep="providers")
    free = tester.telegram.private(FREE)
    for chat in (free, tester.telegram.private(PAID)):
        assert (await tester.say("Hi", chat=chat)).text == Texts().delayed
    await tester.advance(100)
    await free.wait_for("small")


async def test_one_members_failing_profile_holds_up_only_them(run_bot):
    bot = Bot()
    bot.profile(lambda user: {2: Profile(turns_per_minute=5)}[user.id])
    tester = await run_bot(bot, "Hello.", user_turns_per_minute=0, streaming="off")
    group, hello = tester.telegram.group(), "@proteus_test_bot hi"
    assert (await tester.say(hello, chat=group, user=1)).text == Texts().delayed
    assert (await tester.say(hello, chat=group, user=2)).text == "Hello."
