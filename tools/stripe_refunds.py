"""Refunds through Stripe. Amounts are in major units: 12.50 is twelve and a half dollars."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from agentweb import Preview, ToolContext, ToolError, tool

from .requirements import require_extra, require_variable

require_extra("tools.stripe_refunds", package="stripe", extra="stripe")
API_KEY = require_variable("tools.stripe_refunds", "STRIPE_API_KEY", holding="a Stripe secret key")
REQUEST_TIMEOUT = 20

# Stripe's own units, which differ from ISO 4217's: https://docs.stripe.com/currencies
NO_DECIMALS = {
    *("BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"),
    *("PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"),
}
THREE_DECIMALS = {"BHD", "JOD", "KWD", "OMR", "TND"}
WHOLE_HUNDREDS = {"ISK", "UGX"}

PaymentId = Annotated[
    str,
    Field(
        pattern=r"^(ch|py|pi)_[A-Za-z0-9_]{1,250}$",
        description="The id of a charge (ch_...) or of its payment intent (pi_...).",
    ),
]


@tool(effect="read", domain="payments", retries=1)
def get_stripe_charge(charge_id: PaymentId) -> dict[str, Any]:
    """Return a Stripe charge's status, currency, amount paid and amount refunded so far."""
    return _read_charge(charge_id)


@tool(domain="payments", resource="stripe:{charge_id}", idempotent=True, timeout=60)
def refund_stripe_charge(
    ctx: ToolContext,
    charge_id: PaymentId,
    amount: Annotated[Decimal, Field(gt=0, max_digits=15)],
    currency: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)],
    reason: Literal["requested_by_customer", "duplicate"] = "requested_by_customer",
) -> dict[str, Any]:
    """Refund part or all of a Stripe charge to the customer's payment method.

    Args:
        amount: How much, in major units: 12.50 for $12.50, 500 for ¥500.
        currency: The charge's currency, such as USD.
        reason: Why, for Stripe's records.
    """
    # No look at what remains: on a retry, our own first attempt may have taken it.
    refund_of = "payment_intent" if charge_id.startswith("pi_") else "charge"
    with _stripe() as api:
        refund = api.refunds.create(
            {
                refund_of: charge_id,
                "amount": _to_minor(amount, currency),
                "reason": reason,
                "metadata": {"agentweb_call": ctx.call_id},
            },
            {"idempotency_key": ctx.idempotency_key},
        )
    if refund.status in ("failed", "canceled"):
        raise ToolError(f"Stripe reports refund {refund.id} as {refund.status}. No money moved.")
    refunded = _to_major(refund.amount, currency)
    return {"refund": refund.id, "status": refund.status, "amount": refunded, "currency": currency}


@refund_stripe_charge.preview
def preview_refund(charge_id: str, amount: Decimal, currency: str) -> Preview:
    charge = _read_charge(charge_id)
    if currency != charge["currency"]:
        raise ToolError(f"This charge is in {charge['currency']}, not {currency}.")
    if charge["status"] != "succeeded" or not charge["paid"]:
        raise ToolError("No money has been taken for this charge, so there is none to refund.")
    remaining = charge["paid"] - charge["refunded"]
    amount = _to_major(_to_minor(amount, currency), currency)
    if amount > remaining:
        raise ToolError(f"Only {remaining:,} {currency} of this charge remains refundable.")
    return Preview(
        title=f"Refund {amount:,} {currency} through Stripe",
        facts={
            "paid": charge["paid"],
            "refunded_before": charge["refunded"],
            "disputed": charge["disputed"],
        },
        details={key.capitalize(): charge[key] for key in ("customer", "description", "mode")},
        resource=f"stripe:{charge['id']}",
    )


def _read_charge(charge_id: str) -> dict[str, Any]:
    with _stripe() as api:
        if charge_id.startswith("pi_"):
            charge_id = api.payment_intents.retrieve(charge_id).latest_charge
            if not charge_id:
                raise ToolError("This payment intent has no charge yet.")
        charge = api.charges.retrieve(charge_id).to_dict()
    currency = charge["currency"].upper()
    billing = charge.get("billing_details") or {}
    return {
        "id": charge["id"],
        "status": charge["status"],
        "currency": currency,
        "paid": _to_major(charge["amount_captured"], currency),
        "refunded": _to_major(charge["amount_refunded"], currency),
        "disputed": bool(charge.get("disputed")),
        "customer": ", ".join(filter(None, [billing.get("name"), billing.get("email")])),
        "description": charge.get("description") or "",
        "mode": "live" if charge.get("livemode") else "test",
    }


@contextmanager
def _stripe() -> Iterator[Any]:
    """Stripe's API. Its definite refusals become `ToolError`; anything doubtful propagates."""
    import stripe

    base = os.environ.get("STRIPE_BASE_URL")
    http = stripe.RequestsClient(timeout=REQUEST_TIMEOUT)
    # Retries are the engine's: after one of the SDK's, a refusal would no longer be definite.
    client = stripe.StripeClient(
        API_KEY,
        base_addresses={"api": base} if base else {},
        max_network_retries=0,
        http_client=http,
    )
    try:
        yield client.v1
    except (stripe.AuthenticationError, stripe.PermissionError) as error:
        # Stripe's message quotes part of the key.
        raise ToolError("Stripe does not accept STRIPE_API_KEY for this.") from error
    except (stripe.InvalidRequestError, stripe.CardError) as error:
        raise ToolError(f"Stripe refused: {error.user_message}") from error
    finally:
        http.close()


def _decimals(currency: str) -> int:
    return 0 if currency in NO_DECIMALS else 3 if currency in THREE_DECIMALS else 2


def _to_major(minor: int, currency: str) -> Decimal:
    return Decimal(minor).scaleb(-_decimals(currency))


def _to_minor(amount: Decimal, currency: str) -> int:
    smallest = 100 if currency in WHOLE_HUNDREDS else 10 if currency in THREE_DECIMALS else 1
    step = _to_major(smallest, currency)
    if amount % step:
        raise ToolError(f"Stripe refunds {currency} in steps of {step}; nothing is rounded.")
    return int(amount.scaleb(_decimals(currency)))
