"""Real Chromium windows on the live server. Import the fixtures in a folder's conftest.py."""

import re
import shutil
from contextlib import contextmanager
from difflib import unified_diff
from importlib.resources import files

import pytest
from django.conf import settings

from tests.support.people import until
from tests.support.sockets import client_of, session_key

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# Chromium logs each of these answers, though they are how a page learns that it was declined.
DECLINED = re.compile(r"Failed to load resource: the server responded with a status of 4(09|13|22)")


@contextmanager
def launched_chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: while it runs, the test's thread has an event loop."""
    pytest.importorskip("playwright")
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH.")
    with pytest.MonkeyPatch.context() as patch, launched_chromium() as browser:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield browser


@pytest.fixture
def window(chromium, server):
    """`window(person, "/approvals")` is a page, signed in unless `person` is None.

    The test fails on a console error, a CSP violation or a request to another host. A test that
    expects an error takes it out of `page.problems`. `before(page)` runs before the first load.
    """
    pages = []

    def window(person, path="/", *, before=None, url=server.url, **options):
        context = chromium.new_context(base_url=url, **{"viewport": DESKTOP, **options})
        if person:
            key = session_key(client_of(person.user))
            cookie = {"name": settings.SESSION_COOKIE_NAME, "value": key, "url": url}
            context.add_cookies([cookie])
        pages.append(page := context.new_page())
        _watch(page, url)
        if before:
            before(page)
        page.goto(path)
        if page.locator("body[data-socket]").count():
            wait_until_live(page)
        return page

    yield window
    problems = [problem for page in pages for problem in page.problems]
    for page in pages:
        page.context.close()
    assert not problems, problems


def _watch(page, url):
    page.problems = []

    def logged(message):
        if message.type == "error" and not DECLINED.match(message.text):
            page.problems.append(message.text)

    page.on("console", logged)
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("request", lambda to: to.url.startswith(url) or page.problems.append(to.url))


def wait_until_live(page):
    page.wait_for_selector("body[data-live]")


def sign_in(page, name, password):
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(password)
    page.keyboard.press("Enter")
    wait_until_live(page)


def say(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def assert_accessible(page):
    """axe-core finds nothing serious or critical, in the light theme or the dark."""
    pytest.importorskip("axe_playwright_python")
    if not page.evaluate("'axe' in window"):
        page.evaluate(files("axe_playwright_python").joinpath("axe.min.js").read_text())
    for scheme, only in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        options = {"resultTypes": ["violations"], "preload": False, **only}
        found = page.evaluate("options => axe.run(options)", options)["violations"]
        serious = [
            (violation["id"], node["html"], node["failureSummary"])
            for violation in found
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        assert not serious, f"{page.url} in {scheme}: {serious}"


# Each element that has an id or is a control, and every word on screen, except the times.
SHOWN = """() => {
  const main = document.querySelector("main");
  const named = [...main.querySelectorAll("[id], button, input")].map(
    (each) => [each.tagName, each.id, each.className, each.hidden].join(" "));
  let text = main.innerText + document.querySelector("#conversations").innerText;
  for (const time of main.querySelectorAll("time")) text = text.replace(time.innerText, "");
  return [document.title, ...named, ...text.split(/\\s+/)];
}"""


def assert_equals_fresh_load(page):
    """The live page comes to show what the server draws for a new one, before any socket."""
    fresh = page.context.new_page()
    fresh.route_web_socket(re.compile("/ws/"), lambda socket: None)
    page.mouse.move(0, 0)

    def is_equal():
        fresh.goto(page.url)
        return page.evaluate(SHOWN) == fresh.evaluate(SHOWN)

    try:
        until(is_equal, "the live page to equal a fresh load", seconds=15)
    except AssertionError:
        difference = unified_diff(fresh.evaluate(SHOWN), page.evaluate(SHOWN), "fresh", "live")
        pytest.fail("\n".join(difference))
    fresh.close()
