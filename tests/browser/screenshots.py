"""Makes the README's pictures from the demo: `python -m tests.browser.screenshots`."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.browser import launched_chromium, say, sign_in, wait_until_live

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"


@contextmanager
def running_demo():
    """The address and password of a new demo with the offline stand-in."""
    with TemporaryDirectory() as data:
        command = [sys.executable, "-u", str(ROOT / "manage.py"), "demo", "--port", "0"]
        environ = os.environ | {"AGENTWEB_DATA_DIR": data, "AGENTWEB_MODEL": "offline"}
        with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as demo:
            try:
                printed = ""
                while "Password: " not in printed:
                    printed += next(demo.stdout)
                yield re.search(r"http://\S+", printed)[0], printed.split()[-1]
            finally:
                demo.terminate()


def signed_in(browser, demo, name, **options):
    address, password = demo
    options = {"viewport": {"width": 1180, "height": 680}, "reduced_motion": "reduce", **options}
    page = browser.new_context(base_url=address, **options).new_page()
    page.goto("/")
    sign_in(page, name, password)
    return page


def ask(page, text, *, until):
    say(page, text)
    page.locator(".question", has_text=text).first.wait_for()
    page.wait_for_selector(f".chat[data-status={until}] #thread .answer:last-child > :not(:empty)")


def save(page, name):
    page.mouse.move(0, 0)
    page.screenshot(path=IMAGES / f"{name}.png")
    print(IMAGES / f"{name}.png")


def main():
    with running_demo() as demo, launched_chromium() as browser:
        agent = signed_in(browser, demo, "agent", viewport={"width": 1180, "height": 1120})
        ask(agent, "Refund $600 on order 12347", until="waiting")
        agent.goto("/")
        where = "Where is order 12345, is the item in stock and when will it arrive?"
        ask(agent, where, until="idle")
        ask(agent, "Refund $20 on order 12345", until="waiting")
        save(agent, "chat")

        finance = signed_in(browser, demo, "finance1")
        finance.goto("/approvals")
        finance.get_by_role("button", name="Approve", exact=True).first.click()
        finance.get_by_text("Approved by finance1").wait_for()
        second = signed_in(browser, demo, "finance2")
        second.goto("/approvals")
        wait_until_live(second)
        save(second, "approvals")


if __name__ == "__main__":
    main()
