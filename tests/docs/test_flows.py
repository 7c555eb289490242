"""The examples of flows."""

from tests.conversation.kit import put_off
from tests.docs.scenarios import scenario
from tests.documents.samples import picture


@scenario("flows.md", "Flows")
async def test_a_return_is_opened_once_and_followed_up(example, run_bot):
    docs = example.load()
    tester = await run_bot(docs.bot)
    tester.chat.send("/return")
    await tester.press("Pan")
    tester.chat.send_photo(picture())
    await tester.chat.wait_for("Return 1 is open.")
    await put_off(tester.store, "flow:", 86_400)
    await tester.advance(3 * 86_400)
    assert (await tester.press("Yes")).text == "Good."
    assert docs.returns == [("Pan", picture())]


@scenario("flows.md", "A step that needs approval")
async def test_staff_approve_a_step(example, run_bot):
    tester = await run_bot(example.load().bot)
    staff = tester.telegram.group(-1001234567890)
    await tester.say("/claim")
    await tester.say("12,50")
    await staff.wait_for("Euros: 12.50")
    staff.press("Approve", user=2)
    await tester.chat.wait_for("We have refunded 12.50 €.")
