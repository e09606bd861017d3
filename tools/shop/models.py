from decimal import Decimal

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import pgettext, pgettext_lazy

ZERO = Decimal("0.00")


class Customer(models.Model):
    name = models.CharField(pgettext_lazy("shop", "name"), max_length=200)
    email = models.EmailField(pgettext_lazy("shop", "email"), unique=True)
    orders: "models.Manager[Order]"

    class Meta:
        verbose_name = pgettext_lazy("shop", "customer")
        verbose_name_plural = pgettext_lazy("shop", "customers")

    def __str__(self) -> str:
        return f"{self.name} ({self.email})"


class Product(models.Model):
    sku = models.CharField("SKU", primary_key=True, max_length=40)
    name = models.CharField(pgettext_lazy("shop", "name"), max_length=200)
    price = models.DecimalField(pgettext_lazy("shop", "price"), max_digits=10, decimal_places=2)
    in_stock = models.PositiveIntegerField(pgettext_lazy("shop", "in stock"))

    class Meta:
        verbose_name = pgettext_lazy("shop", "product")
        verbose_name_plural = pgettext_lazy("shop", "products")

    def __str__(self) -> str:
        return self.name


class Order(models.Model):
    class Status(models.TextChoices):
        PROCESSING = "processing", pgettext_lazy("shop", "Processing")
        SHIPPED = "shipped", pgettext_lazy("shop", "Shipped")
        DELIVERED = "delivered", pgettext_lazy("shop", "Delivered")
        CANCELLED = "cancelled", pgettext_lazy("shop", "Cancelled")

    id = models.CharField(pgettext_lazy("shop", "number"), primary_key=True, max_length=20)
    customer = models.ForeignKey(
        Customer,
        models.PROTECT,
        related_name="orders",
        verbose_name=pgettext_lazy("shop", "customer"),
    )
    status = models.CharField(
        pgettext_lazy("shop", "status"), max_length=20, choices=Status, default=Status.PROCESSING
    )
    placed_on = models.DateField(pgettext_lazy("shop", "placed on"), db_index=True)
    cancel_reason = models.TextField(pgettext_lazy("shop", "cancel reason"), blank=True)
    items: "models.Manager[Item]"
    refunds: "models.Manager[Refund]"

    class Meta:
        verbose_name = pgettext_lazy("shop", "order")
        verbose_name_plural = pgettext_lazy("shop", "orders")

    def __str__(self) -> str:
        return pgettext("shop", "Order %(number)s") % {"number": self.pk}

    # Summed here, since SQLite adds decimals as floats.
    @property
    def total(self) -> Decimal:
        return sum((item.quantity * item.unit_price for item in self.items.all()), ZERO)

    @property
    def refunded(self) -> Decimal:
        return sum((refund.amount for refund in self.refunds.all()), ZERO)

    @property
    def refundable(self) -> Decimal:
        return self.total - self.refunded


class Item(models.Model):
    order = models.ForeignKey(
        Order, models.CASCADE, related_name="items", verbose_name=pgettext_lazy("shop", "order")
    )
    product = models.ForeignKey(
        Product, models.PROTECT, verbose_name=pgettext_lazy("shop", "product")
    )
    quantity = models.PositiveIntegerField(pgettext_lazy("shop", "quantity"))
    unit_price = models.DecimalField(
        pgettext_lazy("shop", "unit price"), max_digits=10, decimal_places=2
    )

    class Meta:
        verbose_name = pgettext_lazy("shop", "item")
        verbose_name_plural = pgettext_lazy("shop", "items")

    def __str__(self) -> str:
        return f"{self.quantity} × {self.product}"


class Shipment(models.Model):
    order = models.OneToOneField(Order, models.CASCADE, verbose_name=pgettext_lazy("shop", "order"))
    carrier = models.CharField(pgettext_lazy("shop", "carrier"), max_length=100)
    tracking_number = models.CharField(pgettext_lazy("shop", "tracking number"), max_length=100)
    last_seen = models.CharField(pgettext_lazy("shop", "last seen"), max_length=200)
    arrives_on = models.DateField(pgettext_lazy("shop", "arrives on"))

    class Meta:
        verbose_name = pgettext_lazy("shop", "shipment")
        verbose_name_plural = pgettext_lazy("shop", "shipments")

    def __str__(self) -> str:
        return f"{self.carrier} {self.tracking_number}"


class Refund(models.Model):
    order = models.ForeignKey(
        Order, models.PROTECT, related_name="refunds", verbose_name=pgettext_lazy("shop", "order")
    )
    amount = models.DecimalField(pgettext_lazy("shop", "amount"), max_digits=10, decimal_places=2)
    reason = models.TextField(pgettext_lazy("shop", "reason"), blank=True)
    requested_by = models.CharField(
        pgettext_lazy("shop", "requested by"), max_length=255, blank=True
    )
    made_at = models.DateTimeField(pgettext_lazy("shop", "made at"), default=timezone.now)
    order_id: str

    class Meta:
        verbose_name = pgettext_lazy("shop", "refund")
        verbose_name_plural = pgettext_lazy("shop", "refunds")
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="refund_is_positive")]

    def __str__(self) -> str:
        values = {"amount": self.amount, "number": self.order_id}
        return pgettext("shop", "$%(amount)s on order %(number)s") % values


class Email(models.Model):
    to = models.EmailField(pgettext_lazy("shop", "to"))
    subject = models.CharField(pgettext_lazy("shop", "subject"), max_length=200)
    body = models.TextField(pgettext_lazy("shop", "body"))
    requested_by = models.CharField(pgettext_lazy("shop", "requested by"), max_length=255)
    sent_at = models.DateTimeField(pgettext_lazy("shop", "sent at"), default=timezone.now)
    confirmed = models.BooleanField(
        pgettext_lazy("shop", "confirmed"),
        default=False,
        help_text=pgettext_lazy(
            "shop", "The mail backend accepted it. If not, it may or may not have left."
        ),
    )

    class Meta:
        verbose_name = pgettext_lazy("shop", "e-mail")
        verbose_name_plural = pgettext_lazy("shop", "outbox")

    def __str__(self) -> str:
        return self.subject
