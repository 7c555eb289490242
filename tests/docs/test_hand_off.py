"""The example of a shop whose staff can step in."""

from tests.docs.scenarios import scenario


@scenario("hand-off.md", "Handing a chat to staff")
async def test_a_command_and_outside_code_hand_off(example, run_bot):
    shop = example.load()
    tester = await run_bot(shop.bot)
    staff, other = tester.telegram.group(-1001234567890), tester.telegram.private(2)
    await tester.say("/complain It leaks")
    staff.send("We are sorry.", user=7, reply_to=await staff.wait_for("A complaint: It leaks"))
    await tester.chat.wait_for("We are sorry.")
    await shop.on_chargeback(other.id)
    await staff.wait_for("The bank has reversed a payment.")
    assert await shop.hand_off.is_open(other.id)
