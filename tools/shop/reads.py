import time
from typing import Annotated, Any

from django.conf import settings
from django.db.models import Q
from pydantic import StringConstraints

from agentweb import ToolError, tool

from .models import Customer, Shipment
from .records import find_order, find_products

MOST_CUSTOMERS = 20


def _simulate_latency(seconds: float) -> None:
    """Lets the demo show reads overlapping; these tables answer too fast to see it."""
    if getattr(settings, "SHOP_SIMULATES_LATENCY", False):
        time.sleep(seconds)


@tool(effect="read", domain="orders", owner="Shop", examples=["What is the status of order 12345?"])
def get_order(order_id: str) -> dict[str, Any]:
    """Return an order's status, customer, items, total and what has been refunded, in USD.

    Args:
        order_id: The order's number, such as 12345.
    """
    _simulate_latency(0.65)
    order = find_order(order_id)
    return {
        "order_id": order.pk,
        "status": order.status,
        "placed_on": order.placed_on,
        "customer": order.customer.name,
        "email": order.customer.email,
        "items": [
            {"sku": item.product.sku, "name": item.product.name, "quantity": item.quantity}
            for item in order.items.all()
        ],
        "total": order.total,
        "refunded": order.refunded,
    }


@tool(effect="read", domain="products", owner="Shop", examples=["Is the desk lamp available?"])
def check_stock(sku: str = "", order_id: str = "") -> list[dict[str, Any]]:
    """Return how many units are in stock, of one product or of each item in an order.

    Args:
        sku: A product's SKU, or part of its name.
        order_id: An order's number, in place of sku. There is no need to look the order up first.
    """
    _simulate_latency(0.42)
    products = find_products(sku, order_id)
    return [{"sku": each.sku, "name": each.name, "in_stock": each.in_stock} for each in products]


@tool(effect="read", domain="products", owner="Shop", examples=["How much does the rug cost?"])
def get_price(sku: str = "", order_id: str = "") -> list[dict[str, Any]]:
    """Return today's list price in USD, of one product or of each item in an order.

    Args:
        sku: A product's SKU, or part of its name.
        order_id: An order's number, in place of sku.
    """
    _simulate_latency(0.3)
    products = find_products(sku, order_id)
    return [{"sku": each.sku, "name": each.name, "price": each.price} for each in products]


@tool(effect="read", domain="orders", owner="Shop", examples=["When will my parcel arrive?"])
def track_shipment(order_id: str) -> dict[str, Any]:
    """Return where an order's parcel is, its carrier and the day it arrives.

    Args:
        order_id: The order's number, such as 12345.
    """
    _simulate_latency(0.78)
    order = find_order(order_id)
    fields = ("carrier", "tracking_number", "last_seen", "arrives_on")
    shipment = Shipment.objects.filter(order=order).values(*fields).first()
    if shipment is None:
        raise ToolError(f"Order {order.pk} is {order.status} and has no shipment.")
    return {"order_id": order.pk, "status": order.status, **shipment}


@tool(effect="read", domain="customers", owner="Shop", examples=["Which orders has Maya placed?"])
def search_customers(
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)],
) -> list[dict[str, Any]]:
    """Find up to 20 customers, each with their e-mail address and order numbers.

    Args:
        query: Part of a name or of an e-mail address.
    """
    _simulate_latency(0.5)
    matching = Customer.objects.filter(Q(name__icontains=query) | Q(email__icontains=query))
    return [
        {"name": each.name, "email": each.email, "orders": sorted(o.pk for o in each.orders.all())}
        for each in matching.order_by("name").prefetch_related("orders")[:MOST_CUSTOMERS]
    ]
