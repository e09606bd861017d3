import json
from datetime import date
from decimal import Decimal

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import transaction
from django.test import Client

from agentweb import ToolContext, ToolError
from agentweb.models import Call
from tests.support.model import calls, says, together
from tools.shop.models import Order, Refund
from tools.shop.seed import seed
from tools.shop.writes import refund_order

pytestmark = pytest.mark.usefixtures("shop")


def test_seeding_again_changes_nothing():
    Order.objects.filter(pk="12346").update(status="cancelled")
    before = list(Order.objects.values()), Refund.objects.count()
    seed()
    assert (list(Order.objects.values()), Refund.objects.count()) == before


def test_the_migration_matches_the_models():
    call_command("makemigrations", "shop", check=True, dry_run=True)


def test_order_stock_and_arrival_are_answered_in_one_step(model, chat):
    names = ("get_order", "check_stock", "track_shipment")
    model.script(together(*(calls(name, order_id="12345") for name in names)), says("On its way."))

    chat.send("Where is order 12345, is the item in stock and when will it arrive?")

    order, [stock], parcel = (json.loads(result.text) for result in model.last_results())
    assert (order["status"], order["total"]) == ("shipped", "129.00")
    assert (stock["sku"], stock["in_stock"]) == ("LAMP-01", 14)
    assert date.fromisoformat(parcel["arrives_on"]) > date.today()


def test_records_are_found_by_what_people_call_them(read):
    assert read("get_order", order_id="Order #12347")["total"] == "1279.00"
    assert read("get_price", sku="rug") == [
        {"sku": "RUG-04", "name": "Wool rug", "price": "340.00"}
    ]
    assert read("search_customers", query="MAYA")[0]["orders"] == ["12342", "12345"]
    assert read("search_customers", query="%") == []


@pytest.mark.parametrize(
    ("name", "arguments", "state", "why"),
    [
        ("get_order", {"order_id": "9"}, "failed", "no order 9"),
        ("check_stock", {}, "failed", "either sku or order_id"),
        ("track_shipment", {"order_id": "12346"}, "failed", "has no shipment"),
        ("monthly_report", {"month": "2027-13"}, "refused", "month"),
        ("refund_order", {"order_id": "12342", "amount": 55.51}, "refused", "Only $55.50"),
        ("refund_order", {"order_id": "12345", "amount": -5}, "refused", "greater than 0"),
        ("refund_order", {"order_id": "12345", "amount": 1.005}, "refused", "2 decimal places"),
        ("cancel_order", {"order_id": "12345"}, "refused", "already shipped"),
    ],
)
def test_what_cannot_be_done_says_why_and_troubles_no_approver(ask, name, arguments, state, why):
    call = ask(name, **arguments)
    assert call["state"] == state
    assert why in call["result"]


def test_the_monthly_report_chains_two_recorded_reads(read):
    Order.objects.filter(pk__in=["12342", "12345"]).update(placed_on=date(2020, 2, 29))
    Refund.objects.filter(order="12342").update(made_at="2020-02-15T12:00Z")

    assert read("monthly_report", month="2020-02") == {
        "month": "2020-02",
        "orders": 2,
        "sales": "203.00",
        "refunds": 1,
        "refunded": "18.50",
        "net": "184.50",
    }
    assert {call.tool for call in Call.objects.all()} == {
        "monthly_report",
        "sum_sales",
        "sum_refunds",
    }


def test_an_approved_refund_is_recorded_exactly_under_the_orders_own_name(approved):
    call = approved("refund_order", order_id="#12345", amount=40.1, reason="Dented")

    refund = Refund.objects.get(order="12345")
    assert (refund.amount, refund.reason, refund.requested_by) == (
        Decimal("40.10"),
        "Dented",
        "agent",
    )
    assert "$88.90 remains" in call["result"]
    assert Call.objects.get().resource == "order:12345"


def test_two_requests_that_each_fit_never_refund_more_than_the_total(ask, approver):
    first, second = (ask("refund_order", order_id="12345", amount=n) for n in (100, 99))

    approver.approve(first)
    approver.wait_for(first, "succeeded")
    approver.approve(second)

    assert "Only $29.00" in approver.wait_for(second, "refused")["result"]
    assert Order.objects.get(pk="12345").refunded == 100


def test_the_refund_checks_what_remains_without_its_preview(agent):
    with transaction.atomic(), pytest.raises(ToolError, match="Only"):
        refund_order(ToolContext(agent.user, "", "", None), "12345", Decimal("129.01"))


def test_an_approved_cancellation_cancels_and_does_not_refund(approved):
    assert approved("cancel_order", order_id="12346", reason="Moved")["state"] == "succeeded"
    order = Order.objects.get(pk="12346")
    assert (order.status, order.cancel_reason, order.refunded) == ("cancelled", "Moved", 0)


def test_the_admin_shows_the_records_and_lets_nobody_add_a_refund(person):
    browser = Client(headers={"host": "127.0.0.1"})
    browser.force_login(person("root", admin=True).user)

    for name in apps.get_app_config("shop").models.keys() - {"item", "shipment"}:
        assert browser.get(f"/admin/shop/{name}/?q=a").status_code == 200
    assert "One mug arrived chipped" in browser.get("/admin/shop/order/12342/change/").text
    assert browser.get("/admin/shop/refund/add/").status_code == 403
