"""The examples of what people send, of sending, and of tiers and languages."""

import re

from proteus_bot.testing import FakeModel, ModelServer, calls
from tests.docs.scenarios import scenario


@scenario("messages.md", "Reading what people send")
async def test_a_tool_reads_the_messages_files(example, run_bot):
    tester = await run_bot(example.load().bot, calls("report_damage"), "Done.")
    tester.chat.send_document(b"dent", "a.txt", "It is bent")
    await tester.press("Approve")
    assert tester.tool_results == ["Reported, with 4 bytes: It is bent"]


@scenario("messages.md", "A file as a tool's argument")
async def test_the_model_names_a_file(example, run_bot):
    def file_it(request):
        [name] = re.findall(r"file-\w+", request.messages[-1].text)
        return calls("file_receipt", receipt=name, month="May")

    docs = example.load()
    tester = await run_bot(docs.bot, file_it, "Filed.")
    tester.chat.send_document(b"12.50", "taxi.txt")
    await tester.chat.wait_for("Filed.")
    assert docs.receipts == {"May": b"12.50"}


@scenario("messages.md", "Taking messages from the model")
async def test_only_ones_own_contact_is_linked(example, run_bot):
    tester = await run_bot(example.load().bot, calls("phone_number"), "Found.")
    tester.chat.send_contact("+4930", of=2)
    assert (await tester.chat.reply()).text == "Please share your own number."
    tester.chat.send_contact("+4989")
    assert (await tester.chat.reply()).text == "Your account is linked."
    await tester.say("My number?")
    assert tester.tool_results == ["+4989"]


@scenario("messages.md", "Sending")
async def test_paging_a_keyboard_and_a_die(example, run_bot):
    tester = await run_bot(example.load({"https://shop.example": "https://127.0.0.1"}).bot)
    assert (await tester.say("/orders")).text == "Kettle, toaster"
    assert (await tester.press("Back")).text == "Sofa"
    await tester.say("/phone")
    assert tester.chat.keyboard == [["Share my number", "Not now"]]
    await tester.say("/dice")
    await tester.telegram.until(lambda: tester.telegram.calls_to("sendDice"))
    assert tester.chat.keyboard == []


@scenario("users.md", "Tiers")
async def test_a_paid_user_gets_the_large_model(example, run_bot):
    async with ModelServer(FakeModel("Large.")) as host:
        docs = example.load({"https://models.example/v1": host.base_url("compat")})
        tester = await run_bot(docs.bot, "Small.", keep="providers")
        assert (await tester.say("Hi")).text == "Large."
    assert (await tester.say("Hi", chat=tester.telegram.private(2))).text == "Small."


@scenario("users.md", "Languages")
async def test_each_reads_their_own_language(example, run_bot):
    tester = await run_bot(example.load().bot, language_code="de")
    assert (await tester.say("/start")).text == "Willkommen im Laden!"
    assert "/hours - Öffnungszeiten" in (await tester.say("/help")).text
    assert (await tester.say("/hours")).text.endswith("Uhr")
    french = tester.telegram.private(2, language_code="fr")
    assert (await tester.say("/start", chat=french)).text == "Bienvenue !"
