"""The examples of tools, and of the approvals that gate them."""

import asyncio
import sys
from pathlib import Path
from types import SimpleNamespace

from proteus_bot.testing import calls
from tests.docs.scenarios import scenario
from tests.kit import Server, free_port

MCP_SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


def echo(request):
    return request.messages[-1].results[0].text


@scenario("README.md", "proteus_bot")
async def test_a_look_up_runs_and_a_refund_asks(example, run_bot):
    tester = await run_bot(example.load().bot, calls("find_order", order_id="7"), echo)
    order = (await tester.say("Where is order 7?")).text
    assert "lost in the post" in order
    assert tester.chat.user.name in order

    tester.model.queue(calls("refund", order_id="7", amount=19.9), echo)
    assert "Approve refund?" in (await tester.say("Refund it")).text
    assert (await tester.press("Approve")).text == "Refunded 19.90 for order 7."


@scenario("tools.md", "Tools")
async def test_a_tool_is_described_validated_and_may_refuse(example, run_bot):
    tester = await run_bot(example.load().bot, calls("refund", order_id="A-1", euros=0), echo)
    assert "greater than 0" in (await tester.say("Refund nothing")).text
    refund, *_ = tester.model.requests[0].tools
    assert refund.description == "Refund an order."
    assert "As on the receipt" in refund.parameters["properties"]["order_id"]["description"]

    for order, result in ("B-2", "There is no such order."), ("A-1", "Refunded 30.0 EUR."):
        tester.model.queue(calls("refund", order_id=order, euros=30), echo)
        assert "Approve refund?" in (await tester.say(f"Refund {order}")).text
        assert result in (await tester.press("Approve")).text


@scenario("tools.md", "Pictures")
async def test_the_model_sees_the_picture(example, run_bot, tmp_path):
    (tmp_path / "door.jpg").write_bytes(b"\xff\xd8\xff")
    tester = await run_bot(example.load().bot, calls("look_at_door"), echo)
    assert "The door is locked." in (await tester.say("Is it shut?")).text
    assert [one.data for one in tester.model.requests[-1].messages[-1].media] == [b"\xff\xd8\xff"]


@scenario("agents.md", "An agent without a bot")
async def test_an_agent_resumes_and_keeps_its_history(example, host, capsys):
    host.model.queue(calls("refund", order_id=7), echo, "I refunded it.")
    await example.load().main()
    assert capsys.readouterr().out == "I refunded it.\n"
    assert "Order 7 is refunded." in [m.text for m in host.model.requests[-1].messages]


@scenario("tools.md", "MCP")
async def test_mcp_tools_are_gated_unless_exempted(example, run_bot):
    port = free_port()
    wiki = Server([*MCP_SERVER, str(port)], port)
    addresses = {
        '["python", "files_server.py"]': repr(MCP_SERVER),
        "http://localhost:8000": f"http://127.0.0.1:{port}",
    }
    try:
        await wiki.start()
        tester = await run_bot(example.load(addresses).bot)
        tester.model.queue(calls("read_file", path="plan"), echo)
        assert (await tester.say("Read the plan")).text == "Read plan."
        tester.model.queue(calls("wiki_search", query="holidays"), echo)
        assert (await tester.say("Search the wiki")).text == "Found holidays."
        tester.model.queue(calls("search", query="plans"))
        assert "Approve search?" in (await tester.say("Search the files")).text
        offered = {tool.name for tool in tester.model.requests[0].tools if "shelf" not in tool.name}
        assert offered == {"read_file", "search", "wiki_search"}
        await tester.bot.stop()  # while its server is still there
    finally:
        await wiki.kill()


@scenario("approvals.md", "Approvals")
async def test_the_asker_approves(example, run_bot):
    tester = await run_bot(example.load().bot, calls("cancel_order", order_id=7), echo)
    assert "Order id: 7" in (await tester.say("Cancel order 7")).text
    assert (await tester.press("Approve")).text == "Order 7 is cancelled."


@scenario("approvals.md", "Asking your staff")
async def test_staff_approve_only_large_refunds(example, run_bot):
    docs = example.load()
    tester = await run_bot(docs.bot, calls("refund", order_id=7, amount=45), echo)
    staff = tester.telegram.group(docs.STAFF.chat)
    assert "Refunded, with the reference" in (await tester.say("Refund 45")).text

    tester.model.queue(calls("refund", order_id=7, amount=44), "The staff agreed.")
    assert not (await tester.say("Refund 44")).buttons
    await staff.wait_for("Pay back 44.00 EUR")
    staff.press("Approve", user=2)
    await tester.chat.wait_for("The staff agreed.")
    assert "Refunded, with the reference" in tester.tool_results[-1]


@scenario("approvals.md", "Reasons and edits")
async def test_staff_change_a_refund(example, run_bot):
    docs = example.load()
    tester = await run_bot(docs.bot, calls("refund", order_id=7, euros=60), echo)
    staff = tester.telegram.group(docs.STAFF.chat)
    await tester.say("Refund 60")
    await tester.press("Change", chat=staff)
    await tester.say("12,50", chat=staff)
    staff.press("Approve")
    await tester.chat.wait_for("Refunded 12.50 EUR.")


@scenario("approvals.md", "Policy")
async def test_a_rule_allows_denies_and_asks(example, run_bot):
    bot = example.load().bot
    bot.tool(lambda: "Ten euros.", name="balance")
    bot.tool(lambda: "Paid.", name="pay", effects=["moves_money"])
    tester = await run_bot(bot, calls("balance"), echo, calls("pay"), echo, owners="1")
    group, owner = tester.telegram.group(), tester.telegram.private(1)
    assert (await tester.say("What is left?")).text == "Ten euros."
    refusal = await tester.say(f"@{tester.telegram.username} pay", chat=group)
    assert "Money is moved only from a private chat." in refusal.text

    tester.model.queue(calls("pay"), echo)
    assert not (await tester.say("Pay")).buttons
    await owner.wait_for("Approve pay?")
    owner.press("Approve")
    await tester.chat.wait_for("Paid.")


@scenario("guarantees.md", "Tool calls")
async def test_a_crashed_refund_is_repeated_with_its_key(example, run_bot):
    attempts = []

    async def refund(order_id, key):
        attempts.append((order_id, key))
        if len(attempts) == 1:
            await asyncio.Event().wait()

    bot = example.load().bot
    bot.deps = SimpleNamespace(payments=SimpleNamespace(refund=refund))
    tester = await run_bot(bot, calls("refund", order_id="7"), echo)
    await tester.say("Refund order 7")
    tester.chat.press("Approve")
    await tester.telegram.until(lambda: attempts)
    await tester.restart(crash=True)
    await tester.chat.wait_for("Refunded.")
    key = attempts[0][1]
    assert key
    assert attempts == [("7", key), ("7", key)]


@scenario("agents.md", "Specialists")
async def test_a_specialist_is_routed_to_gated_and_judged(example, run_bot):
    route = '{"mode": "single", "intents": [{"specialist": "billing", "task": "Refund 7"}]}'
    script = route, calls("refund", order_id=7), "Fine.", '{"passed": false}', "With pleasure."
    tester = await run_bot(example.load().bot, *script)
    assert "Approve refund?" in (await tester.say("Refund order 7")).text
    assert (await tester.press("Approve")).text == "With pleasure."
    assert tester.tool_results == ["Order 7 is refunded."]
