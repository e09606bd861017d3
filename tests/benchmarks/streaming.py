"""A chat page's weight, and how smoothly Chromium shows a 20,000-character answer."""

import gzip
import time

from tests.benchmarks.measure import cpu_seconds
from tests.benchmarks.ours import ours
from tests.benchmarks.workload import PACED_ANSWER, model_url
from tests.support.browser import launched_chromium

WATCH_FRAMES = """() => {
    window.gaps = [];
    const note = last => now => { gaps.push(now - last); requestAnimationFrame(note(now)); };
    requestAnimationFrame(now => requestAnimationFrame(note(now)));
}"""


def run(options):
    with model_url() as url, ours(url) as server, launched_chromium() as browser:
        context, loaded = browser.new_context(), []
        name, value = server.cookie.split("=")
        context.add_cookies([{"name": name, "value": value, "url": server.site.url}])
        page = context.new_page()
        page.on("response", lambda response: loaded.append(response))
        page.goto(f"{server.site.url}/conversations/{server.agent.chat().id}")
        files = [each for each in loaded if each.request.resource_type in ("script", "stylesheet")]
        size = sum(len(gzip.compress(each.body())) for each in files)
        print(f"{len(files)} scripts and stylesheets, compressed: {size / 1000:.0f} KB")

        time.sleep(3)  # The server imports the provider's SDK.
        page.evaluate(WATCH_FRAMES)
        before, started = cpu_seconds(server.process), time.perf_counter()
        page.fill("textarea", "paced")
        page.keyboard.press("Enter")
        page.wait_for_function("() => document.body.textContent.includes('The end.')", polling=500)
        gaps, seconds = page.evaluate("gaps"), time.perf_counter() - started
        print(
            f"{len(PACED_ANSWER):,} characters in {seconds:.1f} s: {len(gaps)} frames,"
            f" {sum(gap > 50 for gap in gaps)} later than 50 ms, the latest {max(gaps):.0f} ms;"
            f" {cpu_seconds(server.process) - before:.2f} s of the server's CPU"
        )
