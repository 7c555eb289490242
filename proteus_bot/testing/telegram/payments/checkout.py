"""One person's payment of one invoice: a shipping query, a pre-checkout query, then the charge."""

from dataclasses import dataclass, field
from typing import Literal

from proteus_bot.testing.telegram.payments.invoices import (
    STARS,
    SUBSCRIPTION_SECONDS,
    Invoice,
    total,
)
from proteus_bot.testing.telegram.records import ChatMessage, Json, User, bad_request, present
from proteus_bot.testing.telegram.world import World

Status = Literal["pending", "paid", "refused", "timed out", "refunded"]

_DEADLINE = 10
_ADDRESS = {
    "country_code": "DE",
    "state": "",
    "city": "Berlin",
    "street_line1": "Musterweg 1",
    "street_line2": "",
    "post_code": "10115",
}


@dataclass(slots=True)
class Ledger:
    """All that the bot has offered and been paid."""

    world: World
    invoices: dict[ChatMessage | str, Invoice] = field(default_factory=dict)  # by message or link
    payments: dict[str, "Payment"] = field(default_factory=dict)  # by query id and by charge id
    star_transactions: list[Json] = field(default_factory=list)


class Payment:
    """A payment as its payer sees it. `error` is what the bot gave as its reason to refuse."""

    def __init__(
        self,
        ledger: Ledger,
        invoice: Invoice,
        user: User,
        tip: int,
        option: str | None,
        order: Json,
    ) -> None:
        self.invoice, self.user, self.amount = invoice, user, invoice.amount + tip
        self.charge_id = self.error = ""
        self.is_canceled = False
        self._ledger, self._world, self._option = ledger, ledger.world, option
        self._status: Status = "pending"
        self._query_kind = ""
        self._asked_at = 0.0
        filled = {"name": user.name, "phone_number": "4930123456", "email": "payer@example.com"}
        filled |= order
        address = {"shipping_address": _ADDRESS | order.get("shipping_address", {})}
        self._order = {name: (filled | address)[name] for name in invoice.needs}

    def __repr__(self) -> str:
        return f"Payment({self.amount} {self.invoice.currency}, {self.status})"

    @property
    def status(self) -> Status:
        if self._status == "pending" and self._world.now() > self._asked_at + _DEADLINE:
            self._status = "timed out"
        return self._status

    async def outcome(self, timeout: float | None = None) -> Status:
        """Wait until it is paid or refused, or the bot has missed a query's deadline."""
        seconds = _DEADLINE + self._world.timeout if timeout is None else timeout
        await self._world.until(lambda: self.status != "pending", "the checkout's end", seconds)
        return self.status

    def renew(self) -> "Payment":
        """Charge a subscription again, as Telegram does every 30 days, with no query."""
        if not self.invoice.is_subscription or self.status != "paid" or self.is_canceled:
            raise LookupError(f"This is no running subscription: {self!r}")
        renewal = Payment(self._ledger, self.invoice, self.user, 0, None, {})
        renewal._charge(is_first=False)
        return renewal

    def refund(self) -> None:
        """Give Stars back, as `refundStarPayment` and a chargeback do."""
        if self.invoice.currency != STARS or self.status != "paid":
            raise LookupError(f"Only Stars that are paid can be refunded: {self!r}")
        self._status = "refunded"
        self._book("receiver")
        charge = {"telegram_payment_charge_id": self.charge_id}
        self._announce(self._world.bot, refunded_payment=self._sum() | charge)

    def begin(self) -> None:
        if self.invoice.is_flexible:
            address = self._order["shipping_address"]
            query = {"invoice_payload": self.invoice.payload, "shipping_address": address}
            self._ask("shipping_query", query)
        else:
            self._option = None
            self._ask("pre_checkout_query", self._details())

    def awaits(self, kind: str) -> bool:
        return self._query_kind == kind and self.status == "pending"

    def answer(self, params: Json) -> None:
        """Take the bot's answer to the open query."""
        if not params.get("ok"):
            if not params.get("error_message"):
                raise bad_request('parameter "error_message" is required')
            self._status, self.error = "refused", str(params["error_message"])
        elif self._query_kind == "shipping_query":
            self._choose_shipping(params.get("shipping_options") or [])
        else:
            self._charge(is_first=True)

    def _choose_shipping(self, options: list[Json]) -> None:
        if not options:
            raise bad_request('parameter "shipping_options" is required')
        if not all(one.get("id") and one.get("title") and one.get("prices") for one in options):
            raise bad_request("can't parse shipping option: it needs an id, a title and prices")
        prices = {str(option["id"]): total(option["prices"]) for option in options}
        self._option = self._option or next(iter(prices))
        if self._option not in prices:
            self._status = "refused"
            self.error = f"The shipping options are {list(prices)}, not {self._option!r}."
            return
        self.amount += prices[self._option]
        self._ask("pre_checkout_query", self._details())

    def _ask(self, kind: str, query: Json) -> None:
        world = self._world
        query_id = str(next(world.ids))
        self._query_kind, self._asked_at = kind, world.now()
        self._ledger.payments[query_id] = self
        if world.updates.allows(kind):
            world.updates.push({kind: {"id": query_id, "from": self.user.to_json(), **query}})
        else:  # no answer can come, so a test need not wait for the deadline
            self._status, self.error = "timed out", f"The bot has no handler for {kind}."

    def _charge(self, *, is_first: bool) -> None:
        world, number = self._world, next(self._world.ids)
        self._status, self.charge_id = "paid", f"charge-{number}"
        self._ledger.payments[self.charge_id] = self
        is_stars = self.invoice.currency == STARS
        paid = self._details() | {
            "telegram_payment_charge_id": self.charge_id,
            "provider_payment_charge_id": "" if is_stars else f"provider-{number}",
        }
        if self.invoice.is_subscription:
            paid["subscription_expiration_date"] = int(world.now()) + SUBSCRIPTION_SECONDS
            paid |= present(is_recurring=True, is_first_recurring=is_first)
        if is_stars:
            self._book("source")
        self._announce(self.user, successful_payment=paid)

    def _book(self, side: Literal["source", "receiver"]) -> None:
        partner = {
            "type": "user",
            "transaction_type": "invoice_payment",
            "user": self.user.to_json(),
            "invoice_payload": self.invoice.payload,
        }
        entry = {"id": self.charge_id, "amount": self.amount, "date": int(self._world.now())}
        self._ledger.star_transactions.append({**entry, side: partner})

    def _announce(self, sender: User, **fields: Json) -> None:
        """In the payer's private chat, wherever the invoice was."""
        world = self._world
        message = ChatMessage(0, sender, "", fields=fields)
        world.post(world.private_room(self.user), message)
        world.updates.push({"message": message.to_json()})

    def _sum(self) -> Json:
        currency, payload = self.invoice.currency, self.invoice.payload
        return {"currency": currency, "total_amount": self.amount, "invoice_payload": payload}

    def _details(self) -> Json:
        return self._sum() | present(shipping_option_id=self._option, order_info=self._order)
