"""Each write makes its checks twice: in its preview, and again holding the order's lock."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from agentweb import Preview, ToolContext, ToolError, tool

from .models import Order
from .records import find_order

Amount = Annotated[Decimal, Field(gt=0, max_digits=10, decimal_places=2)]
Reason = Annotated[str, Field(max_length=1000)]


@tool(domain="orders", resource="order:{order_id}", atomic=True, owner="Shop")
def refund_order(ctx: ToolContext, order_id: str, amount: Amount, reason: Reason = "") -> str:
    """Refund part or all of an order, giving the customer money back.

    Args:
        order_id: The order's number, such as 12345.
        amount: How much to refund, in USD.
        reason: Why, for the shop's records.
    """
    order = find_order(order_id, lock=True)
    _check_refundable(order, amount)
    remaining = order.refundable - amount
    order.refunds.create(amount=amount, reason=reason, requested_by=ctx.user.get_username())
    return f"Refunded ${amount:,.2f} on order {order.pk}. ${remaining:,.2f} remains refundable."


@refund_order.preview
def preview_refund(order_id: str, amount: Decimal) -> Preview:
    order = find_order(order_id)
    _check_refundable(order, amount)
    return _preview(
        order, f"Refund ${amount:,.2f} on order {order.pk}", refunded_before=order.refunded
    )


@tool(domain="orders", resource="order:{order_id}", atomic=True, owner="Shop")
def cancel_order(order_id: str, reason: Reason = "") -> str:
    """Cancel an order that has not shipped yet. This does not refund it.

    Args:
        order_id: The order's number, such as 12346.
        reason: Why, for the shop's records.
    """
    order = find_order(order_id, lock=True)
    _check_cancellable(order)
    order.status, order.cancel_reason = Order.Status.CANCELLED, reason
    order.save(update_fields=["status", "cancel_reason"])
    return f"Cancelled order {order.pk}. ${order.refundable:,.2f} remains refundable."


@cancel_order.preview
def preview_cancellation(order_id: str) -> Preview:
    order = find_order(order_id)
    _check_cancellable(order)
    return _preview(order, f"Cancel order {order.pk}")


def _check_refundable(order: Order, amount: Decimal) -> None:
    if amount > order.refundable:
        raise ToolError(f"Only ${order.refundable:,.2f} of order {order.pk} remains refundable.")


def _check_cancellable(order: Order) -> None:
    if order.status != Order.Status.PROCESSING:
        raise ToolError(f"Order {order.pk} is already {order.status}, so it cannot be cancelled.")


def _preview(order: Order, title: str, **facts: Decimal) -> Preview:
    items = ", ".join(map(str, order.items.all()))
    return Preview(
        title=title,
        facts={"order_total": order.total, **facts},
        details={"Customer": str(order.customer), "Items": items, "Status": order.status},
        resource=f"order:{order.pk}",
    )
