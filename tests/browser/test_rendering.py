import gzip
import threading

import pytest

from agentweb import Preview, ToolError, tool
from agentweb.models import Assistant, Call, Rule
from tests.support.browser import assert_accessible, say
from tests.support.model import calls, held, says, together

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "\"'><img class=planted src=/x><script class=planted>0</script>"


def test_markup_in_every_field_stays_text_live_and_after_a_load(window, model, person, group):
    @tool(effect="read", domain="notes", description=MARKUP)
    def find(text: str, fail: bool = False) -> str:
        if fail:
            raise ToolError(text)
        return text

    @tool(domain="notes", description=MARKUP)
    def post(text: str, extra: dict[str, str]) -> str:
        return text

    @post.preview
    def preview(text: str) -> Preview:
        return Preview(title=text, facts={text: text}, details={text: text})

    Assistant.objects.create(name=MARKUP, scopes=["*"])
    Rule.objects.create(name=MARKUP, scope="post", approvers=group(MARKUP))
    agent, approver = person("agent", use="*"), person("approver", groups=[MARKUP], approve="*")
    release = threading.Event()
    image = "![chart](http://localhost:1/chart.png?order=12345)"
    reply = together(
        says(f"{image} {MARKUP}", reasoning=MARKUP),
        calls("find", text=MARKUP),
        calls("find", text=MARKUP, fail=True),
        calls("post", text=MARKUP, extra={MARKUP: MARKUP}),
    )
    model.script(held(reply, release, after=2), says(f"```{MARKUP}\n{MARKUP}\n```"))
    chat, inbox = window(agent), window(approver, "/approvals")

    def assert_is_text(page):
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator(".planted, .prose img").count() == 0

    say(chat, MARKUP)
    expect(chat.get_by_role("link", name="chart")).to_be_visible()
    release.set()
    chat.locator(".read.succeeded summary").click()
    expect(chat.locator(".read pre")).to_have_text(MARKUP)
    inbox.get_by_text("What led to this").click()
    expect(inbox.locator("blockquote")).to_have_text(MARKUP)
    chat.get_by_role("button", name="Edit").click()
    chat.get_by_label("Text", exact=True).fill(MARKUP * 2)
    assert_is_text(chat)
    chat.get_by_role("button", name="Save").click()
    expect(inbox.locator(".revisions")).to_be_visible()
    assert_is_text(inbox)
    inbox.get_by_label("Reason for rejecting", exact=True).fill(MARKUP)
    inbox.keyboard.press("Enter")
    expect(chat.locator(".code .copy")).to_be_visible()
    assert_is_text(chat)
    request = Call.requests().get()
    for address in (chat.url, "/tools", "/approvals/history", f"/requests/{request.pk}"):
        chat.goto(address)
        assert_is_text(chat)


def test_the_viewer_chooses_language_and_theme_and_sees_her_own_zone(window, ask, approver):
    call = approver.reject(ask())
    Call.objects.filter(pk=call["id"]).update(created_at="2020-03-01T20:30Z")
    page = window(approver, "/approvals/history", timezone_id="Asia/Shanghai")
    expect(page.locator("time")).to_contain_text("Mar 2, 2020")
    page.locator(".account summary").click()
    assert_accessible(page)
    page.get_by_label("Appearance").select_option("dark")
    page.get_by_label("Language").select_option("zh-hans")
    expect(page.locator("time")).to_have_text("2020年3月2日 04:30")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_heaviest_page_has_under_100_kb_of_script_and_style(window, agent):
    responses = []
    page = window(agent, before=lambda page: page.on("response", lambda it: responses.append(it)))
    files = [it.body() for it in responses if it.request.resource_type in ("script", "stylesheet")]
    assert len(files) > 5
    assert sum(len(gzip.compress(file)) for file in files) < 100_000
    for address in ("/tools", "/account/password", "/account/tokens"):
        page.goto(address)
        assert_accessible(page)
