"""The files that `proteus-bot init` writes besides `.env`."""

_BOT = '''\
from proteus_bot import Bot, ToolError

bot = Bot(instructions="You are a shop's support agent. Answer briefly.")

ORDERS = {1: "a teapot, delivered", 2: "two cups, on their way"}


@bot.tool(idempotent=True)
def find_order(order_id: int) -> str:
    """Look up an order."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@bot.tool(confirm=True)
def refund(order_id: int) -> str:
    """Refund an order."""
    return f"Refunded: {find_order(order_id)}"
'''

_TEST = """\
from bot import bot

from proteus_bot.testing import calls


async def test_a_refund_waits_for_approval(run_bot):
    # What the model will answer: first a tool call, then text.
    tester = await run_bot(bot, calls("refund", order_id=1), "Done.")

    card = await tester.say("Refund order 1")
    assert "Approve refund?" in card.text

    answer = await tester.press("Approve")
    assert answer.text == "Done."
    assert tester.tool_results == ["Refunded: a teapot, delivered"]
"""

PYTEST_INI = "[pytest]\nasyncio_mode = auto\nasyncio_default_fixture_loop_scope = function\n"
STARTER_FILES = {"bot.py": _BOT, "test_bot.py": _TEST, ".gitignore": ".env\ndata/\n__pycache__/\n"}
