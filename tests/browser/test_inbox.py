import re

import pytest

from agentweb.models import Rule
from tests.support.browser import PHONE, assert_accessible, assert_equals_fresh_load
from tests.support.people import until

expect = pytest.importorskip("playwright.sync_api").expect

RECORD_NOTIFICATIONS = """
  window.notified = [];
  window.Notification = class { static permission = "granted";
    static requestPermission = async () => "granted";
    constructor(title, { body }) { notified.push(body); } };
  document.hasFocus = () => false;
"""


def card_of(page, call):
    return page.locator(f"#c-{call['id']}")


def test_keys_move_approve_reject_and_select(window, ask, agent, approver, paid):
    first, second, *others = (ask(to=name) for name in ("ann", "bob", "cyd", "dee"))
    agent.edit(others[-1], amount="11")
    page = window(approver, "/approvals")
    page.keyboard.type("jajrjust no")
    page.keyboard.press("Enter")
    expect(card_of(page, second)).to_be_focused()
    page.keyboard.type("jxjx")
    expect(page.get_by_text("2 selected")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("I have read what changed").press("Space")
    page.get_by_role("button", name="Approve selected").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("2 of 2")
    for call in (first, *others):
        approver.wait_for(call, "succeeded")
    assert approver.call(second)["result"] == "just no"
    assert len(paid) == 3


def test_updates_move_no_button_take_no_focus_and_wipe_no_reason(
    window, ask, person, agent, approver
):
    Rule.objects.create(name="Two", scope="pay", count=2)
    colleague = person("colleague", approve="*")
    above, watched = ask(), ask()
    page = window(approver, "/approvals", viewport={"width": 1280, "height": 1200})
    reason = card_of(page, watched).get_by_label("Reason for rejecting")
    reason.fill("Half a thou")
    button = card_of(page, watched).get_by_role("button", name="Approve")
    button.hover()
    place = button.bounding_box()["y"]

    def stays_through(change, shown):
        change()
        expect(page.locator("#cards")).to_contain_text(shown)
        assert button.bounding_box()["y"] == pytest.approx(place, abs=1)
        expect(reason).to_be_focused()
        expect(reason).to_have_value("Half a thou")

    stays_through(lambda: agent.withdraw(above), "It was withdrawn")
    stays_through(lambda: colleague.approve(watched), "Approved by colleague")
    stays_through(lambda: ask(to="newcomer"), "newcomer")
    assert_equals_fresh_load(page)


def test_the_second_half_of_a_double_click_decides_nothing(window, ask, approver):
    uncovered, meant = ask(), ask()
    page, posted = window(approver, "/approvals"), []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))
    card_of(page, uncovered).get_by_role("button", name="Approve").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    card_of(page, meant).get_by_role("button", name="Approve").click()
    expect(card_of(page, meant)).to_contain_text("Succeeded")
    assert len(posted) == 1


def test_an_edit_is_checked_accepted_and_acknowledged(window, ask, person, agent, approver, paid):
    Rule.objects.create(name="Two", scope="pay", count=2)
    call = ask(to="ann")
    second = window(person("colleague", approve="*"), "/approvals")
    second.get_by_label("Select", exact=True).check()
    editor = window(approver, f"/requests/{call['id']}")
    editor.get_by_role("button", name="Edit").click()
    editor.get_by_label("Amount").fill("lots")
    editor.keyboard.press("Enter")
    expect(editor.locator(".field", has_text="Amount").locator(".errorlist")).to_be_visible()
    assert_accessible(editor)
    editor.get_by_label("Amount").fill("7.50")
    editor.keyboard.press("Enter")
    expect(editor.get_by_role("dialog")).to_be_hidden()

    expect(second.locator(".revisions")).to_contain_text("Amount: 10 → 7.50")
    expect(second.get_by_label("Select", exact=True)).not_to_be_checked()
    second.get_by_role("button", name="Approve").click()
    expect(second.get_by_label("I have read what changed")).to_be_focused()
    second.get_by_label("I have read what changed").check()
    assert_accessible(second)
    second.get_by_role("button", name="Approve").click()
    expect(editor.get_by_text("Approved by colleague")).to_be_visible()
    assert not paid

    requester = window(agent, f"/conversations/{call['chat'].id}")
    requester.get_by_role("button", name="Accept the edit").click()
    expect(editor.locator(".result")).to_have_text("Paid ann.")
    assert paid == [("ann", "7.50", "")]
    assert_equals_fresh_load(editor)


def test_filters_stay_in_the_address_and_a_new_request_notifies(window, ask, approver):
    page = window(approver, "/approvals", before=lambda p: p.add_init_script(RECORD_NOTIFICATIONS))
    page.get_by_role("button", name="Notify me").click()
    page.get_by_role("searchbox", name="Search requests").fill("bob")
    page.keyboard.press("Enter")
    page.wait_for_url("**/approvals?q=bob*")
    ask(to="ann"), ask(to="bob")
    expect(page.locator(".card h2")).to_have_text("Pay $10 to bob")
    until(lambda: "Requests that need you: 2" in page.evaluate("notified"))


def test_a_phone_settles_an_unknown_write_and_no_page_is_wider_than_it(window, ask, approver):
    call = approver.wait_for(approver.approve(ask(memo="crash")), "unknown")
    ask(to="x" * 200)
    page = window(approver, "/approvals", viewport=PHONE, is_mobile=True, has_touch=True)
    too_wide = "main => main.scrollWidth > 360 || document.documentElement.scrollWidth > 360"
    assert not page.locator("main").evaluate(too_wide)
    assert_accessible(page)
    page.get_by_label("What happened").select_option("failed")
    page.get_by_role("button", name="Settle").tap()
    approver.wait_for(call, "failed")

    page.get_by_role("button", name="Menu").tap()
    page.get_by_role("link", name="Your tools").tap()
    page.wait_for_url("**/tools")
    for address in ("/", "/approvals/history", f"/requests/{call['id']}"):
        page.goto(address)
        assert not page.locator("main").evaluate(too_wide), address


def test_an_alert_arrives_live_and_leaves_when_it_is_dismissed(window, late_write, approver):
    call, release = late_write
    approver.settle(call, "failed")
    page = window(approver, "/approvals")

    release.set()

    expect(page).to_have_title(re.compile(r"^\(1\)"))
    assert_equals_fresh_load(page)
    page.get_by_role("button", name="Dismiss the alert").press("Enter")
    expect(card_of(page, call)).to_have_count(0)
    assert_equals_fresh_load(page)
