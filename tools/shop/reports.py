"""A fixed chain: the report's steps are code, so no model can skip or reorder them."""

import asyncio
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from agentweb import ToolContext, tool

from .models import ZERO, Order, Refund

Month = Annotated[
    str, Field(pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$", description="The month, as YYYY-MM.")
]


def _within(field: str, month: str) -> dict[str, int]:
    return {f"{field}__year": int(month[:4]), f"{field}__month": int(month[5:])}


@tool(effect="read", domain="reports", owner="Shop")
def sum_sales(month: Month) -> dict[str, Any]:
    """Return the number and value in USD of the orders placed in a month."""
    orders = Order.objects.filter(**_within("placed_on", month)).prefetch_related("items")
    return {"orders": len(orders), "sales": sum((order.total for order in orders), ZERO)}


@tool(effect="read", domain="reports", owner="Shop")
def sum_refunds(month: Month) -> dict[str, Any]:
    """Count the refunds paid out during a month and add up their amounts."""
    amounts = Refund.objects.filter(**_within("made_at", month)).values_list("amount", flat=True)
    return {"refunds": len(amounts), "refunded": sum(amounts, ZERO)}


@tool(effect="read", domain="reports", owner="Shop", examples=["How did we do last month?"])
async def monthly_report(ctx: ToolContext, month: Month) -> dict[str, Any]:
    """Report a month's business: sales, refunds and net revenue."""
    sales, refunds = await asyncio.gather(
        ctx.acall("sum_sales", month=month), ctx.acall("sum_refunds", month=month)
    )
    net = Decimal(sales["sales"]) - Decimal(refunds["refunded"])
    return {"month": month, **sales, **refunds, "net": net}
