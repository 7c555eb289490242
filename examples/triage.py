"""A router hands each part of a message to a specialist: python examples/triage.py"""

import asyncio

from proteus_bot import Orchestrator, Specialist, provider_from_env
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model: the router, and then each specialist twice.
demo = FakeModel(
    """{"mode": "chain", "intents": [
        {"specialist": "billing", "task": "Find invoice 12 and its parcel"},
        {"specialist": "shipping", "task": "Track that parcel"}]}""",
    calls("find_invoice", number=12),
    "Invoice 12 is paid, and went out as parcel 34.",
    calls("track_parcel", number=34),
    "Invoice 12 is paid, and parcel 34 arrives on Friday.",
)


async def find_invoice(number: int) -> str:
    """Look up an invoice."""
    print(f"(billing looks up invoice {number})")
    return "paid, sent as parcel 34"


async def track_parcel(number: int) -> str:
    """Say where a parcel is."""
    print(f"(shipping tracks parcel {number})")
    return "arrives on Friday"


specialists = [
    Specialist("general", "Anything else", "Answer briefly."),
    Specialist("billing", "Invoices and payments", "Quote amounts exactly.", [find_invoice]),
    Specialist("shipping", "Parcels and delivery", "Promise no dates of your own.", [track_parcel]),
]


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        desk = Orchestrator(specialists, model, instructions="You are a shop's support desk.")
        result = await desk.run("Is invoice 12 paid, and where are its goods?")
    print(result.text)


if __name__ == "__main__":
    asyncio.run(main())
