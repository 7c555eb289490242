"""A passing failure parks the work. A final one keeps the message, and says what was done."""

import re

import pytest

from proteus_bot import Bot, Texts
from proteus_bot.llm import (
    AuthError,
    Message,
    QuotaError,
    RateLimitError,
    Response,
    ServerError,
    StreamError,
    Usage,
)
from proteus_bot.sessions.set_aside import list_set_aside, replay
from proteus_bot.store.base import SavedSession
from proteus_bot.testing import FakeModel, calls
from proteus_bot.web.chat import ChatError
from tests.conversation.kit import REFUND_IS_DONE, Shop, ask, kept, obey, prompt_of, settled
from tests.kit import eventually
from tests.telegram.conftest import Once

TEXTS = Texts()
DOWN = ServerError("overloaded", status=503)


@pytest.fixture(autouse=True)
def _no_quick_retries(monkeypatch):
    monkeypatch.setattr("proteus_bot.runs.models.Retry", Once)


class Host:
    def __init__(self, error=DOWN):
        self.error = error
        self.model = FakeModel(default=lambda request: self.error or obey(request))


@pytest.fixture
def start(run_bot, any_store):
    async def start(bot, host, **settings):
        return await run_bot(bot, model=host.model, store=any_store, streaming="off", **settings)

    return start


async def let_pass(tester, seconds):
    """Moves the clock, and waits until all that came due has been done."""

    async def is_quiet():
        sessions = [one for one in await kept(tester.store) if isinstance(one, SavedSession)]
        now = tester.store.clock.now()
        return not any(one.held or (one.due or now + 1) <= now for one in sessions)

    await eventually(is_quiet)
    await tester.advance(seconds)
    await eventually(is_quiet)


async def set_aside(store):
    return {key: item async for key, item in list_set_aside(store)}


@pytest.mark.parametrize("error", [DOWN, RateLimitError(retry_after=20), QuotaError()])
async def test_told_once_and_answered_in_order_after_a_restart(start, shop, error):
    tester = await start(shop.bot, host := Host(error))
    assert await ask(tester.chat, "first") == TEXTS.delayed
    tester.chat.send("second")
    assert "Today" in await ask(tester.chat, "/usage")
    for _ in range(3):
        await let_pass(tester, 600)
    await tester.restart(crash=True)
    host.error = None
    await let_pass(tester, 60)
    await tester.chat.wait_for("You said: second")
    assert tester.chat.texts[2:] == ["You said: first", "You said: second"]
    assert "You said: first" in prompt_of(host.model)


async def test_the_hosts_own_wait_is_kept(start, shop):
    tester = await start(shop.bot, host := Host(RateLimitError(retry_after=900)))
    await ask(tester.chat, "hello")
    await let_pass(tester, 800)
    assert len(host.model.requests) == 1


async def test_one_probe_stands_for_a_crowd(start, shop):
    tester = await start(shop.bot, host := Host())
    chats = [tester.telegram.private(n) for n in range(1, 31)]
    for chat in chats:
        await ask(chat, "hello")
    asked = len(host.model.requests)
    await let_pass(tester, 60)
    assert 1 <= len(host.model.requests) - asked <= 3
    host.error = None
    for _ in range(2):
        await let_pass(tester, 60)
    await tester.telegram.until(lambda: all(len(chat.texts) == 2 for chat in chats))


@pytest.mark.parametrize(
    ("command", "said"),
    [("/stop", []), ("/new", [TEXTS.new_conversation]), ("/forget", [TEXTS.forgotten])],
)
async def test_a_command_ends_the_wait(start, shop, command, said):
    tester = await start(shop.bot, host := Host())
    await ask(tester.chat, "hello")
    tester.chat.send(command)
    await tester.chat.wait_for(TEXTS.stopped)
    host.error = None
    await let_pass(tester, 60)
    await settled(tester.store)
    assert tester.chat.texts == [TEXTS.delayed, TEXTS.stopped, *said]


async def test_only_the_asker_or_an_owner_ends_it_in_a_group(start, shop):
    tester = await start(shop.bot, Host(), owners={9})
    group = tester.telegram.group()
    await ask(group, "@proteus_test_bot hello", user=1)
    assert await ask(group, "/stop", user=2) == TEXTS.not_yours_to_stop
    assert await ask(group, "/stop", user=9) == TEXTS.stopped


async def test_a_call_that_ran_before_the_outage_is_neither_repeated_nor_unreported(start):
    shop, reports = Shop(confirm=False), []
    shop.bot.after_turn(lambda ctx, report: reports.append(report))
    tester = await start(shop.bot, host := Host())
    host.model.queue(calls("refund", order=7))
    assert await ask(tester.chat, "go") == TEXTS.delayed
    host.error = None
    await let_pass(tester, 60)
    await tester.chat.wait_for("refunded 7")
    assert (shop.refunded, [[c.outcome for c in r.calls] for r in reports]) == ([7], [["ok"]])


async def test_after_an_hour_it_says_what_was_done_and_keeps_the_message(start):
    shop = Shop(confirm=False)
    tester = await start(shop.bot, host := Host())
    host.model.queue(calls("refund", order=7))
    await ask(tester.chat, "go")
    await let_pass(tester, 3601)
    assert (await tester.chat.reply()).text == f"{TEXTS.unfinished}\n{REFUND_IS_DONE}"
    [(key, item)] = (await set_aside(tester.store)).items()
    assert item.reason == f"ServerError: overloaded. {REFUND_IS_DONE}"
    host.error = None
    await replay(tester.store, key)
    assert (await tester.chat.reply()).text == "You said: go"


async def test_a_stream_that_always_breaks_off_is_not_paid_for_all_hour(start, shop):
    tester = await start(shop.bot, host := Host(StreamError()))
    await ask(tester.chat, "hello")
    for _ in range(5):
        await let_pass(tester, 60)
    assert (tester.chat.texts, len(host.model.requests)) == ([TEXTS.delayed, TEXTS.failed], 4)


async def test_a_caller_gets_the_error_at_once(start, shop):
    tester = await start(shop.bot, Host())
    with pytest.raises(ChatError) as error:
        await shop.bot.chat.send("s", "hello")
    assert (error.value.status, await set_aside(tester.store)) == (502, {})


@pytest.mark.parametrize(
    ("error", "alert"), [(AuthError(), TEXTS.key_rejected), (QuotaError(), TEXTS.credit_spent)]
)
async def test_owners_hear_once_of_what_only_they_can_mend(start, shop, error, alert):
    tester = await start(shop.bot, Host(error), owners={9})
    owner = tester.telegram.private(9)
    for user in (1, 2):
        await ask(tester.telegram.private(user), "hello")
    await settled(tester.store)
    assert owner.texts == [alert]


async def test_owners_hear_once_of_a_near_cap(start, shop):
    host = Host(Response(Message.assistant("Dear."), "done", Usage(42_000, 0)))
    tester = await start(shop.bot, host, owners={9}, daily_tokens=100_000)
    owner = tester.telegram.private(9)
    for _ in range(3):
        await ask(tester.chat, "hello")
    await settled(tester.store)
    [alert] = owner.texts
    assert re.fullmatch(TEXTS.cap_near.format(percent=r"8\d"), alert)


@pytest.mark.parametrize("place", ["instructions", "command"])
@pytest.mark.parametrize("comes_back", [True, False])
async def test_the_authors_database_is_waited_for(start, place, comes_back):
    is_away, errors = True, []

    async def query(*_):
        if is_away:
            raise ConnectionError("it is restarting")
        return "From the database."

    bot = Bot(query if place == "instructions" else "")
    bot.command("go", idempotent=True)(query)
    bot.on_error(lambda ctx, error: errors.append(error))
    tester = await start(bot, Host(None))
    assert await ask(tester.chat, "/go" if place == "command" else "go") == TEXTS.delayed
    await let_pass(tester, 200)
    assert "Today" in await ask(tester.chat, "/usage")
    is_away = not comes_back
    await let_pass(tester, 200)
    answer = (await tester.chat.reply()).text
    assert (answer in ("You said: go", "From the database.")) == comes_back
    assert (len(errors), len(await set_aside(tester.store))) == (2 - comes_back, 1 - comes_back)


async def test_a_summary_that_meets_an_outage_drops_no_history(start):
    def busy(request):
        return DOWN if "Write a summary" in request.messages[-1].text else "OK"

    host = Host()
    host.model.default = busy
    tester = await start(Bot(), host, context_tokens=1000)
    texts = (f"fact-{n} " + "word " * 100 for n in range(20))
    while await ask(tester.chat, next(texts)) == "OK":
        pass
    host.model.default = lambda request: "It began with " + request.messages[0].text[-540:-490]
    await let_pass(tester, 60)
    await tester.chat.reply()
    assert "fact-0" in host.model.requests[-2].messages[0].text


async def test_a_500_takes_no_picture_out_of_the_history(start):
    tester = await start(Bot(), host := Host(None))
    tester.chat.send_photo(b"\xff\xd8\xff" + bytes(100), "my receipt")
    await tester.chat.reply()
    host.model.queue(*[ServerError(status=500)] * 2)
    for text in ("the total?", "look again"):
        await ask(tester.chat, text)
    assert host.model.requests[-1].messages[0].media


@pytest.mark.parametrize("order", ["/stop", "/new"])
async def test_an_order_ends_its_senders_messages_that_wait_behind_anothers(start, order):
    shop = Shop(confirm=False)
    tester = await start(shop.bot, host := Host())
    group, me = tester.telegram.group(), f"@{tester.telegram.username}"
    await ask(group, f"{me} hello", user=1)
    group.send(f"{me} refund 7", user=2)
    assert await ask(group, order, user=2) == TEXTS.stopped
    host.error = None
    await let_pass(tester, 60)
    await group.wait_for("hello")
    await settled(tester.store)
    assert shop.refunded == []


async def test_waiting_messages_follow_a_group_to_its_new_id(start, shop):
    tester = await start(shop.bot, host := Host())
    group, me = tester.telegram.group(-5, supergroup=False), f"@{tester.telegram.username}"
    await ask(group, f"{me} first", user=1)
    group.send(f"{me} second", user=2)
    new = group.upgrade()
    await new.wait_for(TEXTS.delayed)
    host.error = None
    await let_pass(tester, 60)
    await new.wait_for("second")
    assert [text.split()[-1] for text in new.texts if "You said" in text] == ["first", "second"]


async def test_a_wait_after_a_stopped_one_is_announced_too(start, shop):
    tester = await start(shop.bot, Host())
    await ask(tester.chat, "one")
    await ask(tester.chat, "/stop")
    assert await ask(tester.chat, "two") == TEXTS.delayed


async def test_stopping_a_waiting_turn_says_that_money_has_moved(start):
    shop, host = Shop(confirm=False), Host()
    host.model.queue(calls("refund", order=7))
    tester = await start(shop.bot, host)
    await ask(tester.chat, "refund 7")
    assert await ask(tester.chat, "/stop") == f"{TEXTS.stopped}\n{REFUND_IS_DONE}"


async def test_a_parked_turn_that_then_trips_a_bug_keeps_its_message(start, shop):
    tester = await start(shop.bot, host := Host())
    await ask(tester.chat, "precious")
    host.error = RuntimeError("a bug")
    await let_pass(tester, 60)
    await tester.chat.wait_for(TEXTS.set_aside)
    [item] = (await set_aside(tester.store)).values()
    assert "precious" in repr(item)


async def test_instructions_get_their_own_minutes_late_in_an_outage(start):
    failures = []

    async def instructions(ctx):
        if failures:
            raise failures.pop()
        return "Be brief."

    tester = await start(Bot(instructions), host := Host())
    await ask(tester.chat, "hello")
    await let_pass(tester, 400)
    host.error = None
    failures.append(ConnectionError("the database is away"))
    await let_pass(tester, 31)
    await let_pass(tester, 31)
    await tester.chat.wait_for("You said: hello")


async def test_a_voice_note_waits_for_its_transcriber(start):
    class Ears:
        error = DOWN

        async def transcribe(self, data, name):
            if self.error:
                raise self.error
            return "spoken words"

    tester = await start(Bot(transcriber=(ears := Ears())), Host(None))
    tester.chat.send_voice(b"OggS")
    assert (await tester.chat.reply()).text == TEXTS.delayed
    ears.error = None
    await let_pass(tester, 60)
    await tester.chat.wait_for("You said")
    assert "spoken words" in prompt_of(tester.model)


async def test_a_request_that_alone_gets_a_500_does_not_hold_its_chat_for_the_hour(start, shop):
    host, refusal = Host(), ServerError("no", status=500)
    host.model.default = lambda r: refusal if "poison" in r.messages[-1].text else obey(r)
    tester = await start(shop.bot, host)
    await ask(tester.chat, "poison")
    for _ in range(3):
        await ask(tester.telegram.private(77), "hello")
        await let_pass(tester, 31)
    await tester.chat.wait_for(TEXTS.failed)


async def test_a_summary_that_always_gets_a_500_blocks_nothing_and_drops_nothing(start):
    host, refusal = Host(), ServerError("no", status=500)
    host.model.default = lambda r: refusal if "a summary" in r.messages[-1].text else "OK"
    tester = await start(Bot(), host, context_tokens=1000)
    await ask(tester.chat, "the first words")
    while await ask(tester.chat, "word " * 100) == "OK":
        pass
    await let_pass(tester, 31)
    await tester.telegram.until(lambda: tester.chat.texts[-1] == "OK")
    assert "the first words" in repr(await kept(tester.store))


class Plans:
    def __init__(self):
        self.bot, self.is_away, self.chosen = Bot(), True, []

        @self.bot.command("plan", idempotent=True)
        async def plan(ctx, name):
            await ctx.send("One moment")
            if self.is_away:
                raise ConnectionError("the database is away")
            self.chosen.append(name)
            return f"You are on {name}"


async def test_a_retried_command_sends_once_and_is_not_overtaken_by_its_like(start):
    tester = await start((plans := Plans()).bot, Host(None))
    tester.chat.send("/plan gold")
    await tester.chat.wait_for(TEXTS.delayed)
    await let_pass(tester, 31)
    plans.is_away = False
    tester.chat.send("/plan free")
    await ask(tester.chat, "hello")
    await let_pass(tester, 31)
    await tester.chat.wait_for("You are on free")
    assert (plans.chosen, tester.chat.texts.count("One moment")) == (["gold", "free"], 2)


@pytest.mark.parametrize("is_banned", [False, True])
async def test_a_retried_command_ends_with_a_stop_or_a_ban(start, is_banned):
    tester = await start((plans := Plans()).bot, Host(None), owners={9})
    tester.chat.send("/plan gold")
    await tester.chat.wait_for(TEXTS.delayed)
    if is_banned:
        await ask(tester.telegram.private(9), f"/remove {tester.chat.id}")
    else:
        tester.chat.send("/stop")
        await tester.chat.wait_for(TEXTS.stopped)
    plans.is_away = False
    await let_pass(tester, 31)
    await settled(tester.store)
    assert plans.chosen == []


@pytest.mark.parametrize("order", ["/stop", "/new"])
@pytest.mark.parametrize("is_upgraded", [False, True])
async def test_an_order_ends_the_parked_turn_and_what_waits_behind_it(start, order, is_upgraded):
    shop = Shop(confirm=False)
    tester = await start(shop.bot, host := Host())
    group, me = tester.telegram.group(-5, supergroup=False), f"@{tester.telegram.username}"
    await ask(group, f"{me} refund 6", user=1)
    group.send(f"{me} refund 7", user=1)
    host.error = None
    group.send(order, user=1)
    new = group.upgrade() if is_upgraded else group
    await new.wait_for(TEXTS.stopped)
    await let_pass(tester, 60)
    await settled(tester.store)
    assert (shop.refunded, new.texts.count(TEXTS.stopped)) == ([], 1)


async def test_a_transcribers_500_is_waited_out_and_nothing_is_heard_twice(start):
    class Ears:
        error, heard = ServerError("down", status=500), ()

        async def transcribe(self, data, name):
            if self.error and data == b"second":
                raise self.error
            self.heard += (data,)
            return data.decode()

    tester = await start(Bot(transcriber=(ears := Ears())), Host(None))
    for data in (b"first", b"second"):
        tester.chat.send_voice(data, media_group_id="1")
    await tester.chat.wait_for(TEXTS.delayed)
    for _ in range(5):
        await ask(tester.telegram.private(77), "hello")
        await let_pass(tester, 31)
    ears.error = None
    await let_pass(tester, 31)
    await tester.chat.wait_for("You said")
    assert ears.heard == (b"first", b"second")


async def test_one_members_500_holds_up_nobody_else_in_a_quiet_group(start, shop):
    host, refusal = Host(), ServerError("no", status=500)
    host.model.default = lambda r: refusal if "poison" in r.messages[-1].text else obey(r)
    tester = await start(shop.bot, host)
    group = tester.telegram.group()
    assert await ask(group, "@proteus_test_bot poison", user=1) == TEXTS.delayed
    assert (await ask(group, "@proteus_test_bot hello", user=2)).endswith("hello")


async def test_one_500_does_not_get_a_picture_answered_unread(start):
    tester = await start(Bot(), host := Host(None))
    host.model.queue(ServerError(status=500))
    tester.chat.send_photo(b"\xff\xd8\xff" + bytes(100), "my receipt")
    assert (await tester.chat.reply()).text == "You said: my receipt"
    assert host.model.requests[-1].messages[0].media
