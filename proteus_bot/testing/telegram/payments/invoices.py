"""What `sendInvoice` and `createInvoiceLink` accept."""

import re
from dataclasses import dataclass

from proteus_bot.testing.telegram.records import Json, bad_request

STARS = "XTR"
SUBSCRIPTION_SECONDS = 30 * 24 * 3600
_MAX_SUBSCRIPTION_PRICE = 10_000
_MAX_SUGGESTED_TIPS = 4
_ORDER_FIELDS = ("name", "phone_number", "email", "shipping_address")


@dataclass(frozen=True, slots=True)
class Invoice:
    title: str
    description: str
    payload: str
    currency: str
    amount: int
    start_parameter: str
    max_tip: int
    needs: tuple[str, ...]
    """The fields of the order that the payer must fill in."""
    is_flexible: bool
    is_subscription: bool

    def to_json(self) -> Json:
        return {
            "title": self.title,
            "description": self.description,
            "start_parameter": self.start_parameter,
            "currency": self.currency,
            "total_amount": self.amount,
        }


def read_invoice(params: Json, *, may_recur: bool = False) -> Invoice:
    for name in ("title", "description", "payload", "currency", "prices"):
        if not params.get(name):
            raise bad_request(f'parameter "{name}" is required')
    title, description = str(params["title"]), str(params["description"])
    payload, currency = str(params["payload"]), str(params["currency"])
    amount, is_stars = total(params["prices"]), currency == STARS
    max_tip, tips = int(params.get("max_tip_amount") or 0), params.get("suggested_tip_amounts", [])
    period = int(params.get("subscription_period") or 0) if may_recur else 0
    faults = {
        "TITLE_INVALID": len(title) > 32,
        "DESCRIPTION_INVALID": len(description) > 255,
        "INVOICE_PAYLOAD_INVALID": len(payload.encode()) > 128,
        "PAYMENT_PROVIDER_INVALID": is_stars == bool(params.get("provider_token")),
        "CURRENCY_INVALID": not re.fullmatch("[A-Z]{3}", currency),
        "STARS_INVOICE_INVALID": is_stars and (len(params["prices"]) != 1 or max_tip or tips),
        "CURRENCY_TOTAL_AMOUNT_INVALID": amount <= 0,
        "SUGGESTED_TIP_AMOUNTS_INVALID": not _are_valid_tips(tips, max_tip),
        "SUBSCRIPTION_PERIOD_INVALID": period and (period != SUBSCRIPTION_SECONDS or not is_stars),
        "SUBSCRIPTION_AMOUNT_INVALID": period and amount > _MAX_SUBSCRIPTION_PRICE,
    }
    if reason := next((reason for reason, is_so in faults.items() if is_so), None):
        raise bad_request(reason)
    needs = tuple(name for name in _ORDER_FIELDS if params.get(f"need_{name}") and not is_stars)
    return Invoice(
        title,
        description,
        payload,
        currency,
        amount,
        start_parameter=str(params.get("start_parameter") or ""),
        max_tip=max_tip,
        needs=needs,
        is_flexible=bool(params.get("is_flexible")) and "shipping_address" in needs,
        is_subscription=bool(period),
    )


def total(prices: list[Json]) -> int:
    """Amounts are whole numbers of the currency's smallest unit. A discount is negative."""
    for price in prices:
        if not price.get("label"):
            raise bad_request("can't parse labeled price: LabeledPrice label must be non-empty")
        if not re.fullmatch(r"-?\d+", str(price.get("amount"))):
            raise bad_request("can't parse labeled price: Can't parse \"amount\" as Number")
    return sum(int(price["amount"]) for price in prices)


def _are_valid_tips(tips: list[int], most: int) -> bool:
    is_increasing = tips == sorted(set(tips))
    return is_increasing and len(tips) <= _MAX_SUGGESTED_TIPS and all(0 < t <= most for t in tips)
