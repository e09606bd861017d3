"""The demo's invented records."""

from datetime import date, timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from .models import Customer, Order, Product, Shipment

PRODUCTS = [
    ("LAMP-01", "Brass desk lamp", "129.00", 14),
    ("CHAIR-02", "Oak dining chair", "185.00", 22),
    ("DESK-03", "Walnut standing desk", "1150.00", 3),
    ("RUG-04", "Wool rug", "340.00", 0),
    ("MUG-05", "Stoneware mug", "18.50", 120),
    ("THROW-06", "Linen throw", "64.00", 31),
]
MAYA = ("Maya Okafor", "maya@example.com")
LIAM = ("Liam Novak", "liam@example.com")
WEI = ("Wei Chen", "wei@example.com")
SOFIA = ("Sofia Marquez", "sofia@example.com")
# Number, customer, status, age in days, quantities.
ORDERS = [
    ("12341", SOFIA, "delivered", 48, {"RUG-04": 1}),
    ("12342", MAYA, "delivered", 36, {"MUG-05": 4}),
    ("12343", LIAM, "delivered", 27, {"CHAIR-02": 2, "THROW-06": 1}),
    ("12344", WEI, "cancelled", 15, {"THROW-06": 1}),
    ("12345", MAYA, "shipped", 3, {"LAMP-01": 1}),
    ("12346", LIAM, "processing", 1, {"THROW-06": 1, "MUG-05": 2}),
    ("12347", WEI, "delivered", 9, {"DESK-03": 1, "LAMP-01": 1}),
    ("12348", SOFIA, "processing", 0, {"CHAIR-02": 4}),
]
REFUNDS = [("12342", "18.50", "One mug arrived chipped"), ("12344", "64.00", "Order cancelled")]
DAYS_IN_TRANSIT = 5


@transaction.atomic
def seed() -> None:
    """Fill an empty shop. One that has products is left as it is."""
    if Product.objects.exists():
        return
    products = {
        sku: Product.objects.create(sku=sku, name=name, price=Decimal(price), in_stock=in_stock)
        for sku, name, price, in_stock in PRODUCTS
    }
    for number, (name, email), status, age, quantities in ORDERS:
        customer, _ = Customer.objects.get_or_create(email=email, defaults={"name": name})
        placed_on = date.today() - timedelta(days=age)
        order = customer.orders.create(id=number, status=status, placed_on=placed_on)
        for sku, quantity in quantities.items():
            order.items.create(product_id=sku, quantity=quantity, unit_price=products[sku].price)
        if status in ("shipped", "delivered"):
            Shipment.objects.create(
                order=order,
                carrier="Parcelway",
                tracking_number=f"PW{number}0US",
                last_seen="Denver sorting centre" if status == "shipped" else "the front door",
                arrives_on=placed_on + timedelta(days=DAYS_IN_TRANSIT),
            )
    for number, amount, reason in REFUNDS:
        order = Order.objects.get(pk=number)
        made_at = timezone.now() - (date.today() - order.placed_on) + timedelta(days=7)
        order.refunds.create(amount=Decimal(amount), reason=reason, made_at=made_at)
