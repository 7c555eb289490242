"""The page for people who come from aiogram, with the real aiogram."""

from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, TelegramSimulator
from tests.docs.manual import BLOCKS
from tests.docs.scenarios import scenario
from tests.embedding.kit import aiogram_client, point_at, polling


async def choose_tea(chat):
    chat.send("/order")
    assert (await chat.reply()).text == "What would you like?"
    chat.press("Tea")
    assert (await chat.reply()).text == "How many?"


async def ask_for_two(chat):
    chat.send("Lots")
    assert "whole number" in (await chat.reply()).text
    chat.send("2")
    assert (await chat.reply()).text == "Ordered: 2 × Tea."


@scenario("aiogram.md", "The same dialogue in both")
async def test_the_dialogue_in_aiogram(example):
    dispatcher = example.load().dispatcher
    async with TelegramSimulator() as telegram:
        main = dispatcher.start_polling(aiogram_client(telegram), handle_signals=False)
        async with polling(telegram, dispatcher, main):
            await choose_tea(telegram.private())
            await ask_for_two(telegram.private())


@scenario("aiogram.md", "The same dialogue in both", 2)
async def test_the_dialogue_as_a_flow_through_a_restart(example, run_bot):
    tester = await run_bot(example.load().bot)
    await choose_tea(tester.chat)
    await tester.restart()
    await ask_for_two(tester.chat)


@scenario("aiogram.md", "Move one handler at a time")
async def test_aiogram_keeps_its_command_and_the_bot_gets_the_rest(example, caplog):
    docs = example.load()
    async with TelegramSimulator() as telegram:
        model = FakeModel(default="Hello, Ada.")
        point_at(telegram, docs.bot, model, SQLiteStore(None), streaming="drafts")
        chat = telegram.private()
        async with polling(telegram, docs.dispatcher, docs.main(aiogram_client(telegram))):
            for text, answer in [
                ("/start", "Welcome to the shop."),
                ("/hours", "We are open from 9 to 5."),
                ("Hi", "Hello, Ada."),
                ("/unknown", "Hello, Ada."),
                ("/new", "Started a fresh conversation."),
            ]:
                chat.send(text)
                assert (await chat.reply()).text == answer
        assert telegram.commands == {}
        assert telegram.calls_to("getWebhookInfo")
        assert "allowed_updates" not in caplog.text


@scenario("aiogram.md", "Move one handler at a time")
async def test_a_moved_dialogue_gets_its_presses_and_answers(example):
    docs, flow = example.load(), {}
    exec(BLOCKS["aiogram.md: The same dialogue in both (2)"].code, flow)
    docs.bot.command("order")(flow["order"])
    async with TelegramSimulator() as telegram:
        point_at(telegram, docs.bot, FakeModel(), SQLiteStore(None))
        chat = telegram.private()
        async with polling(telegram, docs.dispatcher, docs.main(aiogram_client(telegram))):
            await choose_tea(chat)
            for command in "/start", "/hours":
                chat.send(command)
                await chat.reply()
            await ask_for_two(chat)
