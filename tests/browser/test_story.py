"""The main job, from signing in to the refund, in two windows."""

import threading
from decimal import Decimal

import pytest

from agentweb import tool
from tests.support.browser import assert_accessible, assert_equals_fresh_load, say, sign_in
from tests.support.model import calls, says, together
from tests.support.people import PASSWORD
from tools.shop.models import Email, Order

expect = pytest.importorskip("playwright.sync_api").expect


def test_an_agent_asks_and_an_approver_decides_without_a_reload(
    window, model, agent, approver, shop
):
    order = Order.objects.get(pk="12345")
    her = window(None)
    assert_accessible(her)
    sign_in(her, "agent", PASSWORD)
    his = window(approver, "/approvals")
    expect(his.get_by_text("Nothing is waiting")).to_be_visible()

    model.script(
        together(
            calls("refund_order", order_id="12345", amount="20.00"),
            calls("send_email", to=order.customer.email, subject="Refund", body="$20, not $30."),
        ),
        says("The refund is **done**, and no mail left."),
    )
    say(her, "Refund $20 and tell the customer")
    expect(her.locator(".card.pending")).to_have_count(2)
    expect(his.locator(".card.pending")).to_have_count(2)
    expect(his).to_have_title("(2) Approvals · Agentweb")
    expect(her.get_by_role("button", name="Approve")).to_have_count(0)
    refund, mail = his.locator(".card").all()
    expect(mail).to_contain_text("$20, not $30.")
    for page in (her, his):
        assert_equals_fresh_load(page)
    assert_accessible(her)

    mail.get_by_label("Reason for rejecting").fill("We phoned her")
    refund.get_by_role("button", name="Approve").click()
    expect(refund).to_contain_text("Succeeded")
    his.locator(".card.pending").get_by_role("button", name="Reject").click()

    expect(her.locator(".prose strong")).to_have_text("done")
    expect(her.locator(".card.rejected")).to_contain_text("We phoned her")
    assert "We phoned her" in model.last_results()[1].text
    assert order.refunded == Decimal("20")
    assert not Email.objects.exists()
    for page in (her, his):
        assert_equals_fresh_load(page)

    his.get_by_role("link", name="History").click()
    expect(his.locator(".history .badge")).to_have_count(2)
    assert_accessible(his)


def test_parallel_reads_run_at_once_on_one_axis_with_the_time_saved(window, model, agent):
    release = threading.Event()

    @tool(effect="read", domain="orders")
    def look_up(what: str) -> dict[str, str]:
        """Look something up."""
        release.wait(20)
        return {"found": what.upper()}

    wanted = ("order", "stock", "arrival")
    model.script(together(*(calls("look_up", what=what) for what in wanted)), says("All well."))
    page = window(agent)
    say(page, "Where is it?")
    expect(page.locator(".read.running")).to_have_count(3)
    release.set()

    expect(page.locator(".prose").last).to_have_text("All well.")
    assert "3 calls at once" in page.locator("[data-saved]").get_attribute("data-saved")
    assert all(bar.bounding_box()["width"] > 20 for bar in page.locator(".axis i").all())
    assert_equals_fresh_load(page)
    page.locator(".read summary").nth(1).click()
    expect(page.locator(".read pre")).to_contain_text('"STOCK"')
