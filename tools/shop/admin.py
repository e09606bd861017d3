from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.utils.translation import pgettext_lazy

from .models import Customer, Email, Item, Order, Product, Refund, Shipment


class ReadOnly:
    """Orders, refunds and mail change through approved tools, not by hand."""

    def has_add_permission(self, *args: Any, **kwargs: Any) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission


@admin.register(Customer)
class CustomerAdmin(admin.ModelAdmin):
    list_display = search_fields = ("name", "email")


@admin.register(Product)
class ProductAdmin(admin.ModelAdmin):
    list_display = ("sku", "name", "price", "in_stock")
    search_fields = ("sku", "name")


class Items(ReadOnly, admin.TabularInline):
    model = Item


class Shipments(ReadOnly, admin.TabularInline):
    model = Shipment


class Refunds(ReadOnly, admin.TabularInline):
    model = Refund


@admin.register(Order)
class OrderAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ("id", "customer", "placed_on", "status", "total", "refunded")
    list_filter = ("status",)
    search_fields = ("id", "customer__name", "customer__email")
    ordering = ("-placed_on",)
    inlines = (Items, Shipments, Refunds)

    def get_queryset(self, request: Any) -> Any:
        return super().get_queryset(request).prefetch_related("items", "refunds")

    @admin.display(description=pgettext_lazy("shop", "total"))
    def total(self, order: Order) -> Decimal:
        return order.total

    @admin.display(description=pgettext_lazy("shop", "refunded"))
    def refunded(self, order: Order) -> Decimal:
        return order.refunded


@admin.register(Refund)
class RefundAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ("order", "amount", "reason", "requested_by", "made_at")
    search_fields = ("order__id", "reason")
    ordering = ("-made_at",)


@admin.register(Email)
class EmailAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ("subject", "to", "requested_by", "sent_at", "confirmed")
    search_fields = ("to", "subject")
    ordering = ("-sent_at",)
