"""The app that the replicas run."""

from pathlib import Path

from proteus_bot import Bot

bot = Bot("You are a shop's support agent.")


@bot.tool(confirm=True)
def refund(order_id: int) -> str:
    """Refund an order."""
    with Path("refunds.txt").open("a") as ledger:
        print(order_id, file=ledger)
    return "Done."
