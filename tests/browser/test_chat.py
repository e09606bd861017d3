import threading

import pytest

from agentweb import Preview, ToolContext, tool
from agentweb.models import Assistant, Conversation
from agentweb.web.chat import thread
from tests.support.browser import assert_accessible, assert_equals_fresh_load, say, wait_until_live
from tests.support.model import calls, fails, held, says

expect = pytest.importorskip("playwright.sync_api").expect

RICH = """**合计：**三百元, from $20 to $30. See [the terms](https://shop.example/terms).

| Item | Price |
|---|--:|
| Lamp | $129 |

```python
def total(prices):  # In dollars.
    return sum(prices) * 1.5 or "none"
```
"""
HAND_OVER = """(target, kind) => {
  const data = new DataTransfer();
  data.items.add(new File(["Some notes"], `${kind}.txt`));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  target.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


def test_an_answer_has_tables_and_code_that_can_be_copied(window, model, agent):
    model.script(says(RICH, reasoning="Adding up"))
    page = window(agent, permissions=["clipboard-read", "clipboard-write"])
    assert_accessible(page)
    say(page, "Total?")
    expect(page.locator(".reasoning")).to_be_visible()
    expect(page.get_by_text("Adding up")).to_be_hidden()
    expect(page.locator(".prose p")).to_have_text(
        "合计：三百元, from $20 to $30. See the terms (shop.example)."
    )
    for figure, copied in ((".table", "Lamp\t$129"), (".code", "def total(prices):")):
        page.locator(f"{figure} .copy").click()
        expect(page.locator(f"{figure} .copy")).to_have_text("Copied")
        assert copied in page.evaluate("navigator.clipboard.readText()")
    assert_accessible(page)


def test_enter_sends_except_in_a_composition_and_a_draft_survives_a_reload(window, model, agent):
    model.script(says("好"))
    page = window(agent)
    box = page.get_by_role("textbox", name="Message")
    box.fill("退")
    page.reload()
    expect(box).to_have_value("退")
    # As Chromium and Firefox report the Enter that confirms a candidate, and then as Safari does.
    for event in ({"isComposing": True}, {"keyCode": 229}):
        box.dispatch_event("keydown", {"key": "Enter", **event})
    box.press("End")
    box.press("Shift+Enter")
    box.press_sequentially("款")
    expect(box).to_have_value("退\n款")
    box.press("Enter")
    expect(page.locator(".prose")).to_have_text("好")
    page.reload()
    expect(page.locator(".question")).to_have_count(1)
    expect(box).to_have_value("")


def test_a_declined_message_goes_back_into_the_box(window, configure, model, agent, chat):
    configure(messages_per_minute=1)
    model.script(says("Hello"))
    chat.send()
    page = window(agent, f"/conversations/{chat.id}")
    say(page, "One too many")
    expect(page.get_by_role("alert")).to_contain_text("Wait a moment")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("One too many")


def test_scrolling_follows_the_stream_until_the_reader_scrolls_up(window, model, agent):
    release = threading.Event()
    model.script(held(says("Line.\n\n" * 120 + "End."), release, after=60))
    page = window(agent)
    say(page, "Go on")
    expect(page.locator(".prose p")).to_have_count(60)
    expect(page.locator(".prose p").last).to_be_in_viewport()
    page.locator("#scroller").evaluate("scroller => scroller.scrollTop = 0")
    latest = page.get_by_role("button", name="Go to the latest message")
    expect(latest).to_be_visible()
    release.set()
    expect(page.locator("#announcer")).to_have_text("The assistant has finished.")
    expect(page.locator(".question")).to_be_in_viewport()
    latest.click()
    expect(page.get_by_text("End.")).to_be_in_viewport()


def test_queueing_stop_and_retry_leave_the_page_as_a_fresh_load(window, model, agent):
    model.script(held(says("One two three"), threading.Event()), fails(401), says("Back"))
    page = window(agent)
    say(page, "Count")
    expect(page.locator(".prose")).to_have_text("One")
    say(page, "Next")
    expect(page.get_by_text("Queued until")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("This answer was cut off.")).to_be_visible()
    say(page, "Again")
    expect(page.locator(".note.error")).to_contain_text("API key")
    assert_equals_fresh_load(page)
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".prose").last).to_have_text("Back")
    expect(page.get_by_role("button", name="Retry")).to_be_hidden()


def test_reads_made_by_a_preview_appear_in_its_card(window, model, agent, shop):
    @tool(domain="orders")
    def reorder() -> str:
        """Order again."""
        return "Ordered"

    @reorder.preview
    async def preview(ctx: ToolContext) -> Preview:
        await ctx.acall("get_order", order_id="12345")
        return Preview(title="Order again")

    model.script(calls("reorder"))
    page = window(agent)
    say(page, "Again")
    expect(page.locator(".card .read.succeeded")).to_contain_text("get_order")
    assert_equals_fresh_load(page)


def test_a_conversation_is_paged_renamed_found_archived_and_deleted(
    window, model, agent, chat, monkeypatch
):
    monkeypatch.setattr(thread, "PAGE_OF_MESSAGES", 2)
    model.respond_with(lambda request: says("Fine"))
    chat.send("About a lamp"), chat.send("And a desk")
    page = window(agent, f"/conversations/{chat.id}")
    page.get_by_role("button", name="Show earlier messages").click()
    expect(page.locator(".question")).to_have_text(["About a lamp", "And a desk"])

    def choose(action):
        page.locator("#chat-menu summary").click()
        page.locator("#chat-menu").get_by_role("button", name=action).click()

    choose("Rename")
    page.get_by_label("Title").fill("Furniture")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Furniture · Agentweb")
    listed = page.locator("#conversations a")
    expect(listed).to_have_text("Furniture")
    choose("Archive")
    expect(listed).to_have_count(0)
    page.get_by_label("Search conversations").fill("desk")
    expect(listed).to_have_text("Furniture")
    choose("Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("How can I help?")).to_be_visible()
    assert Conversation.objects.get().deleted


def test_files_are_picked_pasted_and_dropped_for_the_chosen_assistant(window, model, agent):
    for name in ("Billing", "Shipping"):
        Assistant.objects.create(name=name, scopes=["*"])
    model.script(says("Read"))
    page = window(agent)
    page.get_by_label("Assistant", exact=False).first.select_option("Shipping")
    picked = [
        {"name": name, "mimeType": "text/plain", "buffer": data}
        for name, data in (("picked.txt", b"Notes"), ("odd.bin", b"\0\1"))
    ]
    page.locator("#picker").set_input_files(picked)
    expect(page.get_by_role("alert")).to_contain_text("odd.bin is not an image")
    for kind in ("paste", "drop"):
        page.locator("#text").evaluate(HAND_OVER, kind)
    expect(page.locator("#files [aria-busy=false]")).to_have_count(3)
    page.get_by_role("button", name="Remove paste.txt").click()
    wait_until_live(page)
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#thread .file")).to_have_text(["picked.txt", "drop.txt"])
    expect(page.locator("#chat-head .badge")).to_have_text("Shipping")
    expect(page.locator(".prose")).to_have_text("Read")


def test_stop_is_offered_only_while_it_has_something_to_stop(window, model, agent, paid):
    model.script(calls("pay", to="ann", amount="1"), says("Still waiting."))
    page = window(agent)
    stop = page.get_by_role("button", name="Stop")

    say(page, "Pay")
    page.wait_for_selector(".chat[data-status=waiting] .card.pending")
    expect(stop).to_be_visible()

    say(page, "Well?")
    page.wait_for_selector(".chat[data-status=waiting] .prose:has-text('Still waiting.')")
    expect(stop).to_be_hidden()
