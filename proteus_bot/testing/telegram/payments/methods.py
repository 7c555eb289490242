"""The bot's side of payments."""

from collections.abc import Callable
from functools import partial

from proteus_bot.testing.telegram.content import read_keyboard
from proteus_bot.testing.telegram.payments.checkout import Ledger, Payment
from proteus_bot.testing.telegram.payments.invoices import STARS, read_invoice
from proteus_bot.testing.telegram.records import (
    QUERY_IS_TOO_OLD,
    ChatMessage,
    Json,
    Method,
    bad_request,
)
from proteus_bot.testing.telegram.world import Room

_MAX_TRANSACTIONS = 100


class PaymentMethods:
    """`send` puts a message of the bot's in a chat, as the call's parameters say."""

    def __init__(self, ledger: Ledger, send: Callable[[Room, ChatMessage], Json]) -> None:
        self._ledger, self._world, self._send = ledger, ledger.world, send
        self.by_name: dict[str, Method] = {
            "sendInvoice": self.send_invoice,
            "createInvoiceLink": self.create_link,
            "answerShippingQuery": partial(self.answer, "shipping_query"),
            "answerPreCheckoutQuery": partial(self.answer, "pre_checkout_query"),
            "refundStarPayment": self.refund,
            "editUserStarSubscription": self.edit_subscription,
            "getStarTransactions": self.get_transactions,
            "getMyStarBalance": self.get_balance,
        }

    def send_invoice(self, params: Json) -> Json:
        world = self._world
        room, invoice = world.room_of(params), read_invoice(params)
        keyboard = read_keyboard(params) or [[{"text": "Pay", "pay": True}]]
        if not keyboard[0][0].get("pay"):
            raise bad_request("REPLY_MARKUP_BUY_EMPTY")
        fields = {"invoice": invoice.to_json()}
        message = ChatMessage(0, world.bot, "", keyboard=keyboard, params=params, fields=fields)
        sent = self._send(room, message)
        self._ledger.invoices[message] = invoice
        return sent

    def create_link(self, params: Json) -> str:
        invoice = read_invoice(params, may_recur=True)
        link = f"https://t.me/$invoice-{next(self._world.ids)}"
        self._ledger.invoices[link] = invoice
        return link

    def answer(self, kind: str, params: Json) -> bool:
        payment = self._ledger.payments.get(str(params.get(f"{kind}_id")))
        if payment is None or not payment.awaits(kind):
            raise bad_request(QUERY_IS_TOO_OLD)
        payment.answer(params)
        return True

    def refund(self, params: Json) -> bool:
        payment = self._charge(params)
        if payment.status == "refunded":
            raise bad_request("CHARGE_ALREADY_REFUNDED")
        payment.refund()
        return True

    def edit_subscription(self, params: Json) -> bool:
        payment = self._charge(params)
        if not payment.invoice.is_subscription:
            raise bad_request("CHARGE_ID_INVALID")
        for one in self._ledger.payments.values():
            if one.invoice is payment.invoice and one.user.id == payment.user.id:
                one.is_canceled = bool(params["is_canceled"])
        return True

    def get_transactions(self, params: Json) -> Json:
        limit = min(max(int(params.get("limit") or _MAX_TRANSACTIONS), 1), _MAX_TRANSACTIONS)
        offset = int(params.get("offset") or 0)
        return {"transactions": self._ledger.star_transactions[offset : offset + limit]}

    def get_balance(self, params: Json) -> Json:
        entries = self._ledger.star_transactions
        return {"amount": sum(e["amount"] if "source" in e else -e["amount"] for e in entries)}

    def _charge(self, params: Json) -> Payment:
        if (user_id := int(params.get("user_id") or 0)) <= 0:
            raise bad_request("invalid user_id specified")
        if not (charge_id := params.get("telegram_payment_charge_id")):
            raise bad_request("CHARGE_ID_EMPTY")
        payment = self._ledger.payments.get(charge_id)
        is_theirs = payment and (payment.charge_id, payment.user.id) == (charge_id, user_id)
        if not (payment and is_theirs and payment.invoice.currency == STARS):
            raise bad_request("CHARGE_NOT_FOUND")
        return payment
