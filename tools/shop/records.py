"""Finds records by what people call them."""

import re

from django.db.models import Q

from agentweb import ToolError

from .models import Order, Product


def order_number(text: str) -> str:
    return re.sub(r"^(order)?\s*#?", "", text.strip(), flags=re.IGNORECASE)


def find_order(order_id: str, *, lock: bool = False) -> Order:
    orders = Order.objects.select_for_update() if lock else Order.objects.select_related("customer")
    try:
        return orders.prefetch_related("items__product", "refunds").get(pk=order_number(order_id))
    except Order.DoesNotExist:
        raise ToolError(f"There is no order {order_id}.") from None


def find_products(sku: str, order_id: str) -> list[Product]:
    if bool(sku.strip()) == bool(order_id.strip()):
        raise ToolError("Give either sku or order_id.")
    if order_id.strip():
        return [item.product for item in find_order(order_id).items.all()]
    matching = Q(sku__iexact=sku.strip()) | Q(name__icontains=sku.strip())
    if products := list(Product.objects.filter(matching).order_by("sku")[:20]):
        return products
    raise ToolError(f"There is no product {sku}.")
