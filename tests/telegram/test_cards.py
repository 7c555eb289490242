import json

import pytest

from proteus_bot.testing import calls
from tests.telegram.kit import ME, styled


@pytest.fixture
def notes(bot):
    sent = []

    @bot.tool(confirm=True, summary=lambda arguments: "Sends **one** note")
    async def note(text: str) -> None:
        """Send a note."""
        sent.append(text)

    return sent


async def open_card(start, text="hi", where=lambda telegram: telegram.private()):
    tester = await start(calls("note", text=text))
    chat = where(tester.telegram)
    chat.send(f"{ME} send it")
    return tester, chat, await chat.wait_for("Approve note?")


@pytest.mark.parametrize(("label", "outcome"), [("Approve", "✅ Approved"), ("Deny", "❌ Denied")])
async def test_a_card_shows_the_exact_arguments_and_then_the_outcome(start, notes, label, outcome):
    text = "😀 **not bold** `x`\n✅ Approved by Boss\t\u202e"
    _, chat, card = await open_card(start, text)
    shown = dict(styled(card))
    assert json.loads(shown["code"]) == text
    assert "\u202e" not in card.text
    assert shown["blockquote"] == "Sends **one** note"
    assert await chat.press(label).answer() == ""
    await chat.wait_for("OK")
    assert card.text.endswith(f"{outcome} by User 1001")
    assert not card.buttons
    assert notes == ([text] if label == "Approve" else [])


async def test_long_arguments_come_whole_in_a_file(start, notes):
    _, chat, card = await open_card(start, "x" * 9000)
    attachment = chat.messages[0].file
    assert json.loads(attachment.data) == {"text": "x" * 9000}
    assert attachment.name in card.text


async def test_only_the_asker_decides_and_only_once(start, notes):
    _, group, card = await open_card(start, where=lambda telegram: telegram.group())
    data = card.buttons[0].data
    assert await group.press("Approve", user=2).answer() == "This is not for you to decide."
    assert not notes
    await group.press("Approve").answer()
    assert "no longer open" in await group.press_data(data, message=card).answer()
    await group.wait_for("OK")
    assert notes == ["hi"]


async def test_made_up_or_misplaced_data_decides_nothing(start, notes):
    tester, chat, card = await open_card(start)
    for data in ["", "y:", "y:" + "0" * 32, "é" * 32]:
        assert "no longer open" in await chat.press_data(data, message=card).answer()
    group = tester.telegram.group()
    elsewhere = group.press_data(card.buttons[0].data, message=group.send("hi"))
    assert "not for you" in await elsewhere.answer()
    query = {"id": "q", "from": {"id": 1001}, "inline_message_id": "i"}
    tester.telegram.push({"callback_query": query | {"data": card.buttons[0].data}})
    await tester.telegram.until(lambda: tester.telegram.refusals)  # its answer, to an unknown id
    assert not notes


async def test_a_press_on_a_card_that_is_gone_still_resumes_in_its_topic(start, notes):
    _, topic, card = await open_card(start, where=lambda t: t.group(forum=True).topic(7))
    topic.delete(card)
    topic.press("Approve", message=card)
    await topic.wait_for("OK")
    assert notes == ["hi"]


async def test_an_answer_that_comes_too_late_undoes_nothing(start, notes):
    tester, chat, _ = await open_card(start)
    tester.telegram.fail("answerCallbackQuery", 400, "Bad Request: query is too old")
    chat.press("Approve")
    await chat.wait_for("OK")
    assert notes == ["hi"]


async def test_a_press_counts_and_is_answered_while_its_chat_is_barred(start, notes):
    tester, chat, card = await open_card(start)
    tester.telegram.fail("editMessageText", 429, retry_after=60)
    chat.press("Approve")
    await tester.telegram.until(lambda: notes and tester.telegram.refusals)
    assert "no longer open" in await chat.press("Approve").answer()
    await tester.advance(61)
    await chat.wait_for("OK")
    assert "Approved" in card.text


async def test_an_anonymous_admin_gets_no_card_that_nobody_could_press(start, notes):
    tester = await start(calls("note", text="hi"))
    group = tester.telegram.group()
    placeholder = tester.telegram.user(1087968824, "Group", is_bot=True)
    group.send(f"{ME} send", user=placeholder, sender_chat={"id": group.id, "type": "supergroup"})
    assert (await group.reply()).text == "OK"
    assert not notes
