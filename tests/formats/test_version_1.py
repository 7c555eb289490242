"""Shapes of format version 1 that its sample happens not to hold."""

import json

from proteus_bot import Bot, Texts, ToolError
from proteus_bot.agent import SavedRun
from proteus_bot.messaging.entries import ENTRY, Wake
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.store.base import Item, SavedRecord, SavedSequence, SavedSession
from proteus_bot.testing import calls
from tests.conversation.kit import Shop, ask, card_for, kept, obedient, prompt_of, settled

SUMMARY = "[Summary of the earlier conversation]\nThey like tea."
UNPROMPTED = "[Nobody wrote, and you spoke on your own. The reminder 1 came due.]"
UNKNOWN = (
    "The outcome is unknown: the call was cut off, and may or may not have taken effect. "
    "Tell the user, and check before you repeat it."
)
CUT_OFF = [
    {"role": "user", "text": "[Fri 2027-01-01 12:00 UTC]\nsecret"},
    {"role": "assistant", "tool_calls": [{"id": "c", "name": "refund", "arguments": {"order": 7}}]},
    {
        "role": "tool",
        "results": [{"call_id": "c", "name": "refund", "text": UNKNOWN, "is_error": True}],
    },
    {"role": "assistant", "text": "I cannot tell."},
]


def stored(value):
    return json.dumps(value).encode()


def exchange(text):
    return [{"role": "user", "text": text}, {"role": "assistant", "text": "Noted."}]


def origin(chat, topic=None):
    return {"user": {"id": chat}, "chat": {"id": chat, "topic": topic, "channel": "telegram"}}


def conversation(name, turns, *entries):
    items = [Item(n, 0, stored(entry), "") for n, entry in enumerate(entries, 1)]
    return SavedSession(f"chat:telegram:{name}", 0, False, 0, b"", [*map(stored, turns)], items)


async def run_on(run_bot, store, *entries):
    await store.open()
    await store.import_all([SavedSequence(10), *entries])
    await store.close()
    return await run_bot(Shop().bot, model=obedient(), store=store, streaming="off")


async def test_what_was_told_by_its_wording_gets_its_tag(run_bot, any_store):
    later = {"kind": "recollection", "turns": [exchange(UNPROMPTED)], "come_first": False}
    old = conversation(1001, [exchange(SUMMARY), CUT_OFF], later)
    tester = await run_on(run_bot, any_store, old)
    assert Texts().card_repeat in (await card_for(tester.chat, 7)).text
    asked = [m for m in tester.model.requests[-1].messages if m.role == "user"]
    assert [message.tag for message in asked] == ["summary", None, "unprompted", None]


async def test_wording_tags_nothing_that_this_version_stores(run_bot):
    bot = Bot()

    @bot.tool
    async def echo() -> None:
        raise ToolError(UNKNOWN)

    tester = await run_bot(bot, calls("echo"), "First.", "Second.")
    await ask(tester.chat, "Go")
    await ask(tester.chat, "Again")
    assert not tester.model.requests[-1].messages[2].results[0].is_unknown


def test_a_run_that_an_author_has_saved():
    saved = SavedRun.from_json(stored({"history": CUT_OFF, "run": {"messages": []}}))
    assert saved.history[2].results[0].is_unknown


def test_a_verdict_in_a_mailbox_is_a_wake():
    def read(ruling):
        return ENTRY.decode(stored({"kind": "verdict", "approval": "a", "ruling": ruling}))

    assert [read(ruling) for ruling in ("approved", "denied", "expired", "withdrawn")] == [
        Wake("a", "answered", {"approved": True}),
        Wake("a", "answered", {"approved": False}),
        Wake("a", "expired"),
        Wake("a", "withdrawn"),
    ]


async def test_a_forget_in_a_mailbox_takes_topics_and_unlisted_set_aside_items(run_bot, any_store):
    def set_aside(key, session, body):
        record = {"at": 0, "session": session, "reason": "", "body": json.dumps(body)}
        return SavedRecord("set-aside", key, stored(record), None)

    tester = await run_on(
        run_bot,
        any_store,
        conversation(
            1001, [CUT_OFF], {"kind": "control", "origin": origin(1001), "action": "forget"}
        ),
        conversation("1001:5", [CUT_OFF]),
        SavedRecord("chat:telegram:1001", "topic/5", b"1", None),
        set_aside("01", "outbox:telegram:1001", "secret"),
        set_aside("02", "chat:telegram:1001:5", {"origin": origin(1001, 5), "text": "secret"}),
        set_aside("03", "subscriber:x", {"cause": origin(1001), "event": "secret"}),
        set_aside("04", "chat:telegram:10012", {"origin": origin(10012)}),
    )
    await tester.chat.wait_for(Texts().forgotten)
    await settled(any_store)
    assert "secret" not in repr(await kept(any_store))
    assert [key async for key, _ in list_set_aside(any_store)] == ["04"]


async def test_a_new_forget_finds_the_topics_that_were_listed_then(run_bot, any_store):
    listed = SavedRecord("chat:telegram:1001", "topic/5", b"1", None)
    tester = await run_on(run_bot, any_store, conversation("1001:5", [CUT_OFF]), listed)
    await ask(tester.chat, "/forget")
    await ask(tester.chat.topic(5), "Hello")
    assert "secret" not in prompt_of(tester.model)
