from decimal import Decimal

from django.db import models
from django.db.models import Q
from django.utils import timezone

ZERO = Decimal("0.00")


class Customer(models.Model):
    name = models.CharField(max_length=200)
    email = models.EmailField(unique=True)
    orders: "models.Manager[Order]"

    def __str__(self) -> str:
        return f"{self.name} ({self.email})"


class Product(models.Model):
    sku = models.CharField("SKU", primary_key=True, max_length=40)
    name = models.CharField(max_length=200)
    price = models.DecimalField(max_digits=10, decimal_places=2)
    in_stock = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.name


class Order(models.Model):
    class Status(models.TextChoices):
        PROCESSING = "processing"
        SHIPPED = "shipped"
        DELIVERED = "delivered"
        CANCELLED = "cancelled"

    id = models.CharField("number", primary_key=True, max_length=20)
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="orders")
    status = models.CharField(max_length=20, choices=Status, default=Status.PROCESSING)
    placed_on = models.DateField(db_index=True)
    cancel_reason = models.TextField(blank=True)
    items: "models.Manager[Item]"
    refunds: "models.Manager[Refund]"

    def __str__(self) -> str:
        return f"Order {self.pk}"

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
    order = models.ForeignKey(Order, models.CASCADE, related_name="items")
    product = models.ForeignKey(Product, models.PROTECT)
    quantity = models.PositiveIntegerField()
    unit_price = models.DecimalField(max_digits=10, decimal_places=2)

    def __str__(self) -> str:
        return f"{self.quantity} × {self.product}"


class Shipment(models.Model):
    order = models.OneToOneField(Order, models.CASCADE)
    carrier = models.CharField(max_length=100)
    tracking_number = models.CharField(max_length=100)
    last_seen = models.CharField(max_length=200)
    arrives_on = models.DateField()

    def __str__(self) -> str:
        return f"{self.carrier} {self.tracking_number}"


class Refund(models.Model):
    order = models.ForeignKey(Order, models.PROTECT, related_name="refunds")
    amount = models.DecimalField(max_digits=10, decimal_places=2)
    reason = models.TextField(blank=True)
    requested_by = models.CharField(max_length=255, blank=True)
    made_at = models.DateTimeField(default=timezone.now)
    order_id: str

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="refund_is_positive")]

    def __str__(self) -> str:
        return f"${self.amount} on order {self.order_id}"


class Email(models.Model):
    to = models.EmailField()
    subject = models.CharField(max_length=200)
    body = models.TextField()
    requested_by = models.CharField(max_length=255)
    sent_at = models.DateTimeField(default=timezone.now)
    confirmed = models.BooleanField(
        default=False,
        help_text="The mail backend accepted it. If not, it may or may not have left.",
    )

    class Meta:
        verbose_name = "e-mail"
        verbose_name_plural = "outbox"

    def __str__(self) -> str:
        return self.subject
