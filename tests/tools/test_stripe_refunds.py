import sys
from urllib.parse import parse_qsl

import pytest
from django.core.exceptions import ImproperlyConfigured

from agentweb.models import Call
from tests.support.local_http import serving

pytest.importorskip("stripe", reason="needs the stripe extra")

KEY = "sk_test_standin"
REFUND = {"charge_id": "ch_1", "amount": 100, "currency": "usd"}


def error(status, message, kind="invalid_request_error"):
    return status, {"error": {"type": kind, "message": message}}


class StandIn:
    """One charge, and refunds that honour idempotency keys."""

    def __init__(self):
        self.key = KEY
        self.charge = {
            "id": "ch_1",
            "object": "charge",
            "status": "succeeded",
            "currency": "usd",
            "amount_captured": 10_000,
            "amount_refunded": 0,
            "billing_details": {"name": "Maya", "email": None},
        }
        self.refunds, self.attempts = {}, 0
        self.status, self.refusal, self.replies_lost = "succeeded", None, 0

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {self.key}":
            return error(401, f"Invalid API Key provided: {KEY}")
        if request.path == "/v1/payment_intents/pi_1":
            return 200, {"id": "pi_1", "object": "payment_intent", "latest_charge": "ch_1"}
        if request.path == "/v1/charges/ch_1":
            return 200, self.charge
        if request.path == "/v1/refunds":
            self.attempts += 1
            reply = self.refusal or self.refund(request)
            return reply if self.attempts > self.replies_lost else None
        return error(404, "No such charge")

    def refund(self, request):
        key, form = request.headers["Idempotency-Key"], dict(parse_qsl(request.body))
        if key not in self.refunds:
            self.refunds[key] = form
            self.charge["amount_refunded"] += int(form["amount"])
        if self.refunds[key] != form:
            return error(400, "The key was used with other parameters", "idempotency_error")
        amount = int(form["amount"])
        return 200, {"id": "re_1", "object": "refund", "status": self.status, "amount": amount}


@pytest.fixture
def stripe(load):
    stand_in = StandIn()
    with serving(stand_in.answer) as address:
        load("tools.stripe_refunds", STRIPE_API_KEY=KEY, STRIPE_BASE_URL=address)
        yield stand_in


@pytest.mark.parametrize(
    ("currency", "amount", "minor", "shown"),
    [
        ("usd", 19.99, "1999", "19.99 USD"),
        ("jpy", 5000, "5000", "5,000 JPY"),
        ("isk", 5, "500", "5.00 ISK"),
        ("kwd", 1.25, "1250", "1.250 KWD"),
    ],
)
def test_stripe_gets_the_currencys_minor_units(stripe, approved, currency, amount, minor, shown):
    stripe.charge["currency"] = currency

    call = approved("refund_stripe_charge", charge_id="ch_1", amount=amount, currency=currency)

    [refund] = stripe.refunds.values()
    assert (call["state"], refund["charge"], refund["amount"]) == ("succeeded", "ch_1", minor)
    assert Call.objects.get().preview["title"] == f"Refund {shown} through Stripe"


def test_a_payment_intent_stands_for_its_charge(stripe, approved, read):
    approved("refund_stripe_charge", **REFUND | {"charge_id": "pi_1", "amount": 30})

    assert Call.objects.get().resource == "stripe:ch_1"
    assert [refund["payment_intent"] for refund in stripe.refunds.values()] == ["pi_1"]
    charge = read("get_stripe_charge", charge_id="pi_1")
    assert (charge["paid"], charge["refunded"], charge["customer"]) == ("100.00", "30.00", "Maya")


@pytest.mark.parametrize(
    ("charge", "change", "why"),
    [
        ({"amount_refunded": 1}, {}, "Only 99.99 USD"),
        ({"amount_captured": 0}, {}, "none to refund"),
        ({"currency": "jpy"}, {}, "is in JPY"),
        ({"currency": "jpy"}, {"currency": "JPY", "amount": 1.5}, "steps of 1"),
        ({"currency": "ugx"}, {"currency": "UGX", "amount": 1.5}, "steps of 1.00"),
        ({}, {"amount": 1.005}, "steps of 0.01"),
        ({}, {"charge_id": "ch_2"}, "No such charge"),
        ({}, {"charge_id": "ch_1/../x"}, "charge_id"),
    ],
)
def test_a_refund_that_does_not_fit_the_charge_is_refused(stripe, ask, charge, change, why):
    stripe.charge |= charge
    call = ask("refund_stripe_charge", **REFUND | change)
    assert (call["state"], stripe.attempts) == ("refused", 0)
    assert why in call["result"]


def test_a_reply_lost_after_the_refund_took_effect_is_recovered_with_the_key(stripe, approved):
    stripe.replies_lost = 1

    call = approved("refund_stripe_charge", **REFUND)

    assert (call["state"], stripe.attempts) == ("succeeded", 2)
    assert list(stripe.refunds) == [f"agentweb-{call['id']}"]
    assert stripe.charge["amount_refunded"] == 10_000


@pytest.mark.parametrize(
    ("behaviour", "state", "refunds"),
    [
        ({"status": "pending"}, "succeeded", 1),
        ({"status": "failed"}, "failed", 1),
        ({"refusal": error(400, "Charged back")}, "failed", 0),
        ({"refusal": error(500, "Oops", "api_error")}, "unknown", 0),
        ({"refusal": error(400, "Charged back"), "replies_lost": 1}, "unknown", 0),
        ({"replies_lost": 100}, "unknown", 1),
    ],
)
def test_only_a_certain_refusal_counts_as_failed(stripe, approved, behaviour, state, refunds):
    vars(stripe).update(behaviour)
    assert approved("refund_stripe_charge", **REFUND)["state"] == state
    assert len(stripe.refunds) == refunds


def test_a_wrong_key_is_named_but_not_quoted(stripe, ask):
    stripe.key = "another"
    result = ask("get_stripe_charge", charge_id="ch_1")["result"]
    assert "STRIPE_API_KEY" in result
    assert KEY not in result


def test_start_up_names_what_is_missing(load, monkeypatch):
    with pytest.raises(ImproperlyConfigured, match="needs STRIPE_API_KEY"):
        load("tools.stripe_refunds", STRIPE_API_KEY="")
    monkeypatch.setitem(sys.modules, "stripe", None)
    with pytest.raises(ImproperlyConfigured, match=r"\.\[stripe\]"):
        load("tools.stripe_refunds")
