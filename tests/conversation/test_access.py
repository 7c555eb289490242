"""Who gets in, and what is kept about them."""

import re

import pytest

from proteus_bot import Approvers, Chat, Texts, User
from proteus_bot.sessions.records import DAY
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, ask, card_for, card_in, kept, prompt_of, settled
from tests.kit import eventually

TEXTS = Texts()
OWNED = {"allowed_users": set(), "owners": {1}}


def code_in(text):
    return re.findall(r"https://t\.me/proteus_test_bot\?start=([\w-]+)", text)[-1]


def refusal(user):
    return TEXTS.stranger.format(id=user)


async def test_the_claim_link_makes_one_owner(run, shop, any_store, caplog):
    tester = await run(shop, store=any_store, allowed_users=set())
    first, second, third = map(tester.telegram.private, (1, 2, 3))
    code = code_in(caplog.text)
    await tester.restart()
    assert code_in(caplog.text) == code
    assert await ask(third, "/start wrong") == refusal(3)
    first.send(f"/start {code}")
    assert await ask(second, f"/start {code}") == refusal(2)
    assert (await first.reply()).text == TEXTS.claimed

    caplog.clear()
    await tester.restart(crash=True)
    assert "?start=" not in caplog.text
    assert await ask(first, "/allow 2") == "2 is let in."


async def test_an_old_claim_link_dies_when_the_settings_name_people(run, shop, caplog):
    tester = await run(shop, allowed_users=set())
    shop.bot.settings.allowed_users = frozenset({1})
    await tester.restart()
    assert await ask(tester.telegram.private(2), f"/start {code_in(caplog.text)}") == refusal(2)


async def test_a_stranger_gets_one_refusal_and_costs_nothing(run, shop):
    tester = await run(shop, **OWNED)
    stranger = tester.telegram.private(2)
    for text in ("hello", "/help", "/allow 2", "hello?"):
        stranger.send(text)
    await ask(tester.telegram.private(1), "/help")
    await settled(tester.store)
    assert (stranger.texts, tester.model.requests) == ([refusal(2)], [])
    assert await kept(tester.store) == []


async def test_an_invite_lets_in_one_person_for_a_week(run, shop, any_store):
    tester = await run(shop, store=any_store, **OWNED)
    owner, guest, other, late = map(tester.telegram.private, (1, 2, 3, 4))
    used, unused = [code_in(await ask(owner, "/invite")) for _ in range(2)]
    assert await ask(guest, f"/start {used}") == TEXTS.invited
    assert await ask(guest, "hello") == "You said: hello"
    for command in ("/invite", "/allow 3", "/remove 1"):
        assert await ask(guest, command) == TEXTS.owners_only
    assert await ask(other, f"/start {used}") == refusal(3)
    await tester.advance(7 * DAY + 1)
    assert await ask(late, f"/start {unused}") == refusal(4)


async def test_a_removed_user_can_neither_write_nor_press(run, shop):
    tester = await run(shop, **OWNED)
    owner, guest = map(tester.telegram.private, (1, 2))
    assert await ask(owner, "/allow someone") == TEXTS.which_id
    await ask(owner, "/allow 2")
    await card_for(guest, 7)
    assert await ask(owner, "/remove 2") == "2 is removed."
    assert await guest.press("Approve").answer() == TEXTS.not_your_decision
    assert await ask(guest, "hello") == refusal(2)
    assert await ask(owner, "/remove 1") == TEXTS.allowed_by_settings.format(id=1)


async def test_a_groups_grant_holds_only_in_that_group(run, shop):
    tester = await run(shop, **OWNED)
    group = tester.telegram.group()
    assert await ask(group, "/invite", user=1) == TEXTS.private_only
    assert await ask(group, "/allow", user=1) == f"{group.id} is let in."
    assert "You said" in await ask(group, "@proteus_test_bot hello", user=2)
    assert await ask(tester.telegram.private(2), "hello") == refusal(2)
    assert await ask(group, "/forget", user=2) == TEXTS.private_only
    await ask(group, "/remove", user=1)
    assert await ask(group, "@proteus_test_bot hello", user=2) == refusal(2)


@pytest.mark.parametrize("retention_days", [None, 30])
async def test_forget_leaves_nothing_of_the_chat_in_the_store(run, any_store, retention_days):
    shop = Shop(approvers=Approvers(chat=-100))
    script = calls("remember", text="Secret allergy."), "Noted.", *[ValueError("a bug")] * 3
    tester = await run(shop, *script, store=any_store, retention_days=retention_days)
    staff, chat = tester.telegram.group(-100), tester.telegram.private(424242)
    await ask(chat, "secret: remember this")
    assert await ask(chat, "secret poison") == TEXTS.set_aside
    await ask(chat.topic(5), "secret in a topic")
    await ask(chat.topic(6), "secret refund 7")
    await card_in(staff, 7)
    await ask(tester.telegram.private(2), "find 2")
    assert "ecret" in repr(await kept(any_store))

    assert await ask(chat.topic(5), "/forget") == TEXTS.forgotten_but_audit
    await staff.wait_for(TEXTS.card_withdrawn)
    await settled(any_store)
    left = await kept(any_store)
    traces = [repr(entry) for entry in left if re.search("ecret|424242", repr(entry))]
    assert [trace for trace in traces if "ecret" in trace or "audit" not in trace] == []
    assert "found 2" in repr(left)


async def test_forget_leaves_no_text_in_the_database_files(run, shop, tmp_path):
    tester = await run(shop, store=SQLiteStore(tmp_path / "bot.db"))
    await ask(tester.chat, "my-secret-word, find 7")
    await ask(tester.chat, "/forget")
    assert not any(b"my-secret-word" in file.read_bytes() for file in tmp_path.iterdir())


async def test_forget_closes_its_own_card_and_keeps_no_trace_of_it(run, shop):
    tester = await run(shop)
    card = await card_for(tester.chat, 7)
    await ask(tester.chat, "/forget")
    await settled(tester.store)
    assert (card.buttons, len(tester.chat.messages)) == ([], 2)
    assert "order" not in repr(await kept(tester.store))


async def test_forget_does_not_reset_a_budget(run, shop):
    tester = await run(shop)
    await ask(tester.chat, "hello")
    before = await ask(tester.chat, "/usage")
    await ask(tester.chat, "/forget")
    assert await ask(tester.chat, "/usage") == before


async def test_an_idle_conversation_is_deleted_after_the_retention(run, shop, any_store):
    tester = await run(shop, store=any_store, retention_days=2)
    for text in ("first", "second", "third"):
        await ask(tester.chat, text)
        await settled(any_store)
        await tester.advance(1.5 * DAY)
    assert "first" in prompt_of(tester.model)
    await tester.advance(DAY)

    async def is_empty():
        return not await kept(any_store)

    await eventually(is_empty)
    await ask(tester.chat, "fourth")
    assert "first" not in prompt_of(tester.model)


@pytest.mark.parametrize(("channel", "is_let_in"), [("http", True), ("a-new-one", False)])
async def test_only_a_channel_that_says_so_goes_unchecked(run, shop, channel, is_let_in):
    await run(shop, allowed_users={1})
    admitted = await shop.bot.running.access.admit(User("x:2"), Chat("2", channel=channel))
    assert (admitted is not None) == is_let_in
