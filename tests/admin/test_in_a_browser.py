import pytest

from agentweb.models import Grant, Step, ToolEntry
from tests.support.browser import PHONE, assert_accessible, chromium, window  # noqa: F401
from tests.support.model import calls, says

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(window, boss):  # noqa: F811
    return lambda path, **options: window(boss, f"/admin/{path}", **options)


def test_the_grid_is_edited_in_place_by_keyboard(visit, tools, agent):
    from playwright.sync_api import expect

    page = visit("agentweb/grant/grid/?tool=pay&user=agent")
    page.evaluate("window.neverReloaded = true")
    cell = page.locator(".aw-cell")

    cell.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Use on *, the user's own grant")
    assert_accessible(page)
    page.get_by_label("Deny").press("Space")
    page.keyboard.press("Enter")

    expect(cell).to_have_text("Denied, own grant")
    expect(cell).to_be_focused()
    assert page.evaluate("window.neverReloaded")
    assert Grant.objects.get(user=agent.user, scope="pay").can == "deny"


def test_our_pages_are_accessible_fit_a_phone_and_keep_markup_as_text(visit, tools, model, chat):
    model.script(calls("balance", account=MARKUP), calls("pay", amount=1, memo=MARKUP), says("."))
    chat.send(MARKUP)
    ToolEntry.objects.filter(name="pay").update(owner=MARKUP)
    tool, step = ToolEntry.objects.get(name="pay").pk, Step.objects.first().pk
    page = visit("", viewport=PHONE)
    assert_accessible(page)

    for path in (
        *("auditentry/?tool=pay", f"auditentry/call/{chat.only_request()['id']}/"),
        *("tally/?days=7", "tally/tokens/", "toolentry/", "toolentry/admission/"),
        *(f"toolentry/{tool}/change/", f"toolentry/{tool}/retire/"),
        *("step/", f"step/{step}/change/", f"conversation/{chat.id}/change/"),
    ):
        page.goto(f"/admin/agentweb/{path}")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert page.locator("main img").count() == 0, path
        assert_accessible(page)
