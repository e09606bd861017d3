from tests.support.browser import PHONE, assert_accessible
from tests.support.people import PASSWORD, Person


def test_from_a_link_through_sign_in_to_a_new_token_on_a_phone(window, agent, server):
    page = window(None, "/account/tokens", viewport=PHONE)
    assert_accessible(page)
    page.get_by_label("Username").fill("agent")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    page.get_by_label("Name", exact=True).fill("x" * 100)
    page.get_by_role("button", name="Create token").click()

    script = Person(server.url, page.locator("#new-token").inner_text())
    assert script.get("tool-calls").status_code == 200
    assert_accessible(page)
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")

    page.get_by_role("button", name="Revoke xxx").click()

    page.locator("#new-token").wait_for(state="detached")
    assert script.get("tool-calls").status_code == 401
