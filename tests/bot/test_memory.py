import pytest

from proteus_bot import Bot, Chat, Texts, ToolError, User
from proteus_bot.features.memory.service import MAX_MEMORIES, Memory
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import calls
from tests.agent.kit import echo


async def use(tester, chat, tool, **arguments):
    tester.model.queue(calls(tool, **arguments), echo)
    return await say(chat, f"@{tester.telegram.username} please")


async def say(chat, text):
    chat.send(text)
    return (await chat.reply()).text


async def test_a_memory_outlives_new_and_a_restart_and_stays_in_its_chat(run_bot, any_store):
    tester = await run_bot(Bot("Be kind.", memory=True), store=any_store, streaming="off")
    await use(tester, tester.chat, "remember", text="Ada is allergic to nuts")
    await say(tester.chat, "/new")
    await tester.restart()

    assert "Ada is allergic to nuts" in await use(tester, tester.chat, "recall", query="allergy")
    assert "nuts" not in str(tester.model.requests[-2])  # neither in the history nor the prompt
    for elsewhere in (tester.telegram.group(), tester.telegram.private(555)):
        assert await use(tester, elsewhere, "recall") == "Nothing is remembered."
    tester.model.queue(calls("recall"), echo)
    same_id = await tester.bot.chat.send(str(tester.chat.id), "Recall")
    assert same_id["text"] == "Nothing is remembered."


async def test_people_and_the_model_see_and_delete_memories(run_bot):
    tester = await run_bot(Bot(memory=True))
    chat, other = tester.chat, tester.telegram.private(555)
    for text in ("Likes tea", "Likes tea", "Has a cat", "Lives in **Oslo**"):
        await use(tester, chat, "remember", text=text)
    lines = (await say(chat, "/memory")).splitlines()[1:]
    ids = {text: name for name, text in (line.split(": ") for line in lines)}
    assert [line[10:] for line in lines] == ["Lives in **Oslo**", "Has a cat", "Likes tea"]

    assert await use(tester, other, "forget", id=ids["Has a cat"]) == "There is no such memory."
    assert await use(tester, chat, "forget", id=ids["Has a cat"]) == "Forgotten."
    assert await say(chat, f"/memory delete {ids['Likes tea']}") == "Deleted."
    assert (await say(chat, "/memory")).splitlines()[1:] == lines[:1]
    await say(chat, "/memory delete all")
    assert await say(chat, "/memory") == "I remember nothing here."


def test_memory_is_opt_in_and_on_in_the_built_in_assistant():
    from proteus_bot.cli.assistant import bot

    assert not Bot().definition().agent.tools
    assert {"remember", "recall", "forget"} <= {tool.name for tool in bot.definition().agent.tools}


async def test_a_full_memory_refuses_more_and_still_finds_its_oldest():
    store, chat, user = SQLiteStore(None), Chat(1), User(1)
    await store.open()
    memory, oldest = (
        Memory(store, {}, Texts()),
        {"аллергия": "Аллергию вызывают орехи", "猫": "她有一只猫"},
    )
    for text in (*oldest.values(), *(f"Note {n}" for n in range(MAX_MEMORIES - 2))):
        await memory.remember(chat, user, text)

    for query, text in oldest.items():
        assert (await memory.recall(chat, query))[0].value == text
    with pytest.raises(ToolError, match="Forget one first"):
        await memory.remember(chat, user, "One more")
    with pytest.raises(ToolError, match="1 to 1000 characters"):
        await memory.remember(Chat(2), user, "x" * 1001)
    await store.close()
