"""Payments, as raw updates: a query that the bot must answer, and then the payment itself."""

import asyncio
import time
from collections import defaultdict

DEADLINE = 10  # Telegram's, for the answer to a query


class Till:
    def __init__(self, telegram):
        self.charges = []
        self.late_checkouts = 0
        self._telegram = telegram
        self._answered = defaultdict(asyncio.Event)
        telegram.define("answerPreCheckoutQuery", self._take_answer)

    def _take_answer(self, params):
        self._answered[params["pre_checkout_query_id"]].set()
        return True

    async def pay(self, chat):
        """It outwaits the deadline, so that a query which is never answered is a lost payment."""
        self.charges.append(charge := f"p{len(self.charges)}")
        order = {"currency": "XTR", "total_amount": 100, "invoice_payload": charge}
        query, asked_at = {"id": charge, "from": chat.user.to_json(), **order}, time.monotonic()
        self._telegram.push({"pre_checkout_query": query})
        await self._answered[charge].wait()
        self.late_checkouts += time.monotonic() - asked_at > DEADLINE
        ids = {"telegram_payment_charge_id": charge, "provider_payment_charge_id": ""}
        chat.send(successful_payment=order | ids)
        await chat.wait_for(f"Paid: {charge}.")

    def lost(self, ledger):
        return len(set(self.charges) - {line["charge"] for line in ledger})


def booked_twice(ledger):
    """A crash may run the handler again, but only with the same key."""
    bookings = {(line["charge"], line["key"]) for line in ledger}
    return len(bookings) - len({charge for charge, _ in bookings})
