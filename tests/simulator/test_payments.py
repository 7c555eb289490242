import pytest

from proteus_bot import Bot


def prices(*amounts):
    return [{"label": "Tea", "amount": amount} for amount in amounts]


STARS = {
    "title": "Tea",
    "description": "Green",
    "payload": "7",
    "currency": "XTR",
    "prices": prices(50),
}
EUROS = STARS | {"currency": "EUR", "provider_token": "test", "prices": prices(1000, -100)}
SHIPPED = EUROS | {"need_shipping_address": True, "is_flexible": True, "need_email": True}
MONTH = 30 * 24 * 3600


async def answer(api, kind="pre_checkout_query", ok=True, **params):
    query = (await api.updates(kind))[-1]
    method = "answer" + kind.title().replace("_", "")
    return await api.call(method, **{f"{kind}_id": query["id"]}, ok=ok, **params)


async def paid(api, chat, invoice=STARS):
    payment = chat.pay(await api.result("createInvoiceLink", **invoice))
    await answer(api)
    return payment


@pytest.mark.parametrize(
    ("invoice", "reason"),
    [
        (STARS | {"title": ""}, '"title" is required'),
        (STARS | {"payload": "я" * 65}, "INVOICE_PAYLOAD_INVALID"),
        (STARS | {"prices": prices(1, 2)}, "STARS_INVOICE_INVALID"),
        (STARS | {"max_tip_amount": 5}, "STARS_INVOICE_INVALID"),
        (STARS | {"prices": prices(0)}, "CURRENCY_TOTAL_AMOUNT_INVALID"),
        (EUROS | {"prices": prices(9.99)}, "can't parse labeled price"),
        (EUROS | {"provider_token": ""}, "PAYMENT_PROVIDER_INVALID"),
        (EUROS | {"max_tip_amount": 5, "suggested_tip_amounts": [3, 2]}, "TIP_AMOUNTS_INVALID"),
        (EUROS | {"reply_markup": {"inline_keyboard": [[{"text": "a", "url": "a.io"}]]}}, "BUY"),
    ],
)
async def test_a_bad_invoice_is_refused(api, chat, invoice, reason):
    assert reason in await api.error("sendInvoice", chat_id=5, **invoice)


async def test_goods_are_shipped_checked_and_paid_in_the_payers_own_chat(telegram, api):
    group = telegram.group()
    await api.result("sendInvoice", chat_id=group.id, max_tip_amount=30, **SHIPPED)
    assert (await group.reply()).invoice["total_amount"] == 900
    payment = group.pay(user=6, tip=20, shipping_option="air", shipping_address={"city": "Ulm"})
    options = [
        {"id": way, "title": way, "prices": prices(n)} for way, n in [("sea", 1), ("air", 5)]
    ]
    assert not await api.updates("pre_checkout_query")
    assert not (await answer(api, "shipping_query"))["ok"]
    await answer(api, "shipping_query", shipping_options=options)
    assert not (await answer(api, "shipping_query", shipping_options=options))["ok"]
    await answer(api)
    assert await payment.outcome() == "paid"
    [message] = await api.updates()
    receipt = message["successful_payment"]
    assert (message["chat"]["id"], receipt["total_amount"]) == (6, 925)
    assert receipt["order_info"].keys() == {"email", "shipping_address"}
    assert receipt["order_info"]["shipping_address"]["city"] == "Ulm"
    charge = {"user_id": 6, "telegram_payment_charge_id": payment.charge_id}
    assert "CHARGE_NOT_FOUND" in await api.error("refundStarPayment", **charge)


@pytest.mark.parametrize("kind", ["shipping_query", "pre_checkout_query"])
@pytest.mark.parametrize("how", ["refused", "timed out"])
async def test_a_refusal_or_a_late_answer_charges_nothing(api, chat, clock, kind, how):
    await api.result("sendInvoice", chat_id=5, **SHIPPED if kind == "shipping_query" else STARS)
    payment = chat.pay()
    assert "error_message" in (await answer(api, kind, ok=False))["description"]
    if how == "refused":
        await answer(api, kind, ok=False, error_message="Sold out")
        assert payment.error == "Sold out"
    else:
        clock.time += 11
    assert "too old" in (await answer(api, kind))["description"]
    assert (await payment.outcome(), await api.updates()) == (how, [])


async def test_stars_are_refunded_once_and_only_to_their_payer(api, chat):
    first, _ = await paid(api, chat), await paid(api, chat)
    charge = {"telegram_payment_charge_id": first.charge_id}
    assert "CHARGE_NOT_FOUND" in await api.error("refundStarPayment", user_id=6, **charge)
    await api.result("refundStarPayment", user_id=5, **charge)
    assert "ALREADY_REFUNDED" in await api.error("refundStarPayment", user_id=5, **charge)
    assert (await api.updates())[-1]["refunded_payment"]["total_amount"] == 50
    assert await api.result("getMyStarBalance") == {"amount": 50}
    [refund] = (await api.result("getStarTransactions", offset=2))["transactions"]
    assert (refund["id"], refund["receiver"]["user"]["id"]) == (first.charge_id, 5)


async def test_a_subscription_renews_until_it_is_cancelled(api, chat):
    assert "PERIOD_INVALID" in await api.error("createInvoiceLink", subscription_period=9, **STARS)
    first = await paid(api, chat, STARS | {"subscription_period": MONTH})
    second = first.renew()
    receipts = [message["successful_payment"] for message in await api.updates()]
    assert [receipt.get("is_first_recurring") for receipt in receipts] == [True, None]
    charge = {"user_id": 5, "telegram_payment_charge_id": first.charge_id}
    await api.result("editUserStarSubscription", is_canceled=True, **charge)
    with pytest.raises(LookupError, match="no running subscription"):
        second.renew()


async def test_a_bot_with_no_handler_for_the_query_is_never_paid(run_bot):
    tester = await run_bot(Bot())
    await tester.say("/start")
    payment = tester.chat.pay(await tester.bot.call("createInvoiceLink", **STARS))
    assert (await payment.outcome(), "no handler" in payment.error) == ("timed out", True)


async def test_a_refund_reaches_the_handler_as_its_payers(run_bot):
    bot = Bot()

    @bot.on("pre_checkout_query")
    async def check(ctx, query):
        await bot.call("answerPreCheckoutQuery", pre_checkout_query_id=query["id"], ok=True)

    bot.on("message")(lambda ctx, message: f"{'refunded_payment' in message} for {ctx.user.id}")
    tester = await run_bot(bot)
    payment = tester.chat.pay(await bot.call("createInvoiceLink", **STARS))
    assert (await tester.chat.reply()).text == "False for 1001"
    payment.refund()
    assert (await tester.chat.reply()).text == "True for 1001"
