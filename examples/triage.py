"""A router hands each part of a message to a specialist, and an evaluator checks the answer.

    proteus-bot dev examples/triage.py

Ask whether invoice 1 is paid, and where its parcel is.
"""

from proteus_bot import Bot, Evaluator, Orchestrator, Specialist


async def find_invoice(number: int) -> str:
    """Look up an invoice."""
    return f"Invoice {number} is paid, and went out as parcel {number}."


async def track_parcel(number: int) -> str:
    """Say where a parcel is."""
    return f"Parcel {number} arrives on Friday."


desk = Orchestrator(
    [
        Specialist("general", "Anything else", "Answer briefly."),
        Specialist("billing", "Invoices and payments", "Quote amounts exactly.", [find_invoice]),
        Specialist("shipping", "Parcels and delivery", "Be exact about dates.", [track_parcel]),
    ],
    instructions="You are a shop's support desk.",
    evaluator=Evaluator("It is polite, and promises nothing that no tool has confirmed."),
)
bot = Bot(agent=desk)
