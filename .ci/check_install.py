"""Runs the installed `agentweb demo` in an empty directory, signs in, and loads its pages."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))


def load(address, form=None):
    with browser.open(address, form and urlencode(form).encode(), timeout=60) as response:
        return response.read().decode(errors="replace")


def check(address, password):
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', load(f"{address}sign-in"))[1]
    form = {"username": "admin", "password": password, "csrfmiddlewaretoken": token}
    pages = [load(f"{address}sign-in", form)]
    pages += [load(address + path) for path in ("approvals", "admin/shop/order/", "api/docs")]
    assert "12345" in pages[2], "The shop's orders are not shown."
    files = set(re.findall(r'(?:src|href)="(/static/[^"]+)"', "".join(pages)))
    assert any("/agentweb/" in file for file in files), "No page links to our static files."
    for file in files:
        load(urljoin(address, file))
    browser.addheaders = [("Accept-Language", "zh-CN")]
    assert "搜索申请" in load(f"{address}approvals"), "The pages are not in Chinese."
    assert "下单日期" in load(f"{address}admin/shop/order/"), "The shop is not in Chinese."
    print(f"The installed demo served {len(pages)} pages and {len(files)} static files.")


def main():
    ours = ("AGENTWEB_", "OPENAI_", "ANTHROPIC_", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [Path(sys.executable).with_name("agentweb"), "demo", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            command, cwd=directory, env=env, stdout=subprocess.PIPE, text=True
        ) as demo,
    ):
        watchdog = threading.Timer(180, demo.kill)
        watchdog.start()
        try:
            said = ""
            while not (password := re.search(r"Password: (\S+)", said)):
                said += demo.stdout.readline() or sys.exit(f"The demo ended.\n{said}")
            check(re.search(r"http://\S+", said)[0], password[1])
        finally:
            demo.terminate()
            demo.wait()
            watchdog.cancel()


if __name__ == "__main__":
    main()
