import asyncio
import json
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.llm import offline
from agentweb.llm.connect import open_model
from agentweb.llm.transcript import Notice, Prompt, Result, Results, ToolSpec, UserMessage

from .talk import Heard

ORDER = {
    "order_id": "12345",
    "status": "shipped",
    "customer": "Maya Chen",
    "email": "maya@example.com",
    "items": [{"sku": "LAMP-01", "name": "Desk lamp", "quantity": 1}],
    "total": "89.00",
    "refunded": "9.00",
}
SHIPMENT = {
    "carrier": "UPS",
    "tracking_number": "1Z9",
    "last_seen": "Reno",
    "arrives_on": "2031-02-03",
}
REPORT = {
    "month": "2031-01",
    "orders": 3,
    "sales": "7",
    "refunds": 1,
    "refunded": "2",
    "net": "5.55",
}
RESULTS = {
    "get_order": json.dumps(ORDER),
    "check_stock": json.dumps([{"name": "Desk lamp", "in_stock": 417}]),
    "get_price": json.dumps([{"name": "Desk lamp", "price": "89.00"}]),
    "track_shipment": json.dumps(SHIPMENT),
    "search_customers": "[]",
    "monthly_report": json.dumps(REPORT),
    "refund_order": "Refunded it.",
    "cancel_order": "Cancelled it.",
    "send_email": "Rejected by an approver: Wrong tone\nIt did not run. Do not request it again.",
}
LAST_MONTH = f"{date.today().replace(day=1) - timedelta(days=1):%Y-%m}"


@pytest.fixture(autouse=True, scope="module")
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(offline, "PAUSE_SECONDS", 0)
        yield


class Chat:
    def __init__(self, without=(), **results):
        self.results = RESULTS | results
        self.tools = [ToolSpec(name, "", {}) for name in RESULTS if name not in without]
        self.entries = []

    def send(self, entry):
        self.entries.append(UserMessage(entry) if isinstance(entry, str) else entry)
        self.steps = []
        model = open_model("offline", options={}, stall_seconds=1)
        for _ in range(4):
            self.heard = Heard()
            prompt = Prompt("", self.entries, self.tools)
            message = asyncio.run(model.respond(prompt, self.heard)).message
            self.entries.append(message)
            if not message.calls:
                return message.text
            self.steps.append({call.name: json.loads(call.arguments) for call in message.calls})
            texts = [(call.id, self.results[call.name]) for call in message.calls]
            failed = ("Failed", "Rejected")
            self.entries.append(Results([Result(id, t, t.startswith(failed)) for id, t in texts]))
        raise AssertionError("The turn does not end.")


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_the_suggested_prompts_tell_the_story(language):
    reads, refund_and_mail, large_refund, report = offline.SUGGESTED_PROMPTS[language]
    chat = Chat()

    answer = chat.send(reads)
    order = {"order_id": "12345"}
    assert chat.steps == [{"get_order": order, "check_stock": order, "track_shipment": order}]
    assert all(fact in answer for fact in ("Maya Chen", "417", "2031-02-03"))
    assert ("库存" in answer) == (language == "zh-hans")
    assert len(chat.heard.text) > 10 and "".join(chat.heard.text) == answer

    answer = chat.send(refund_and_mail)
    assert list(chat.steps[-1]) == ["refund_order", "send_email"]
    assert chat.steps[-1]["refund_order"] == {"order_id": "12345", "amount": "20.00"}
    assert chat.steps[-1]["send_email"]["to"] == "maya@example.com"
    assert "Refunded it." in answer and "Wrong tone" in answer and "Do not" not in answer

    chat.send(large_refund)
    assert chat.steps == [{"refund_order": {"order_id": "12347", "amount": "600.00"}}]

    assert "5.55" in chat.send(report)
    assert chat.steps == [{"monthly_report": {"month": LAST_MONTH}}]


@pytest.mark.parametrize(
    ("text", "order_id", "amount"),
    [
        ("Refund $20 and email the customer", "12345", "20.00"),
        ("Could you refund 12.5 dollars?", "12345", "12.50"),
        ("refund 15", "12345", "15.00"),
        ("refund 12346", "12346", "80.00"),
        ("Please give her a full refund", "12345", "80.00"),
        ("Refund half", "12345", "44.50"),
        ("refund 10% of #12346", "12346", "8.90"),
        ("Refund $1,200.50 on order 12347 because it was damaged", "12347", "1200.50"),
        ("Refund $10000 on 12347", "12347", "10000.00"),
        ("退２０元", "12345", "20.00"),
        ("订单12346全额退款", "12346", "80.00"),
    ],
)
def test_a_refund_takes_its_order_and_amount_from_the_chat_or_the_records(text, order_id, amount):
    chat = Chat()
    chat.send("Show me order 12345")
    chat.send(text)
    refund = chat.steps[-1]["refund_order"]
    assert (refund["order_id"], refund["amount"]) == (order_id, amount)


@pytest.mark.parametrize(
    ("text", "writes"),
    [
        ("Don't refund order 12345", set()),
        ("Was order 12345 refunded?", set()),
        ("What is the status of the refund on order 12345?", set()),
        ("Cancel the refund on order 12345", set()),
        ("订单 12345 退款了吗", set()),
        ("Refund $5 on 12345 but do not email her", {"refund_order"}),
        ("For order 12345, email the customer about the refund", {"send_email"}),
        ("Cancel order 12346 and let the customer know", {"cancel_order", "send_email"}),
        ("Refund $5 on 12345 because she wanted to cancel", {"refund_order"}),
        ("Refund $5 on 12345 because it is late and email her", {"refund_order", "send_email"}),
        ("Order 12345: email the customer that her refund is coming", {"send_email"}),
        ("Refund orders 12345 and 12346", set()),
    ],
)
def test_only_the_writes_that_were_asked_for_are_requested(text, writes):
    chat = Chat()
    chat.send(text)
    assert {name for step in chat.steps for name in step} & set(offline.WRITES) == writes


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("How much does the rug cost?", {"get_price": {"sku": "rug"}}),
        ("is lamp-01 in stock", {"check_stock": {"sku": "LAMP-01"}}),
        ("Find customer Maya", {"search_customers": {"query": "Maya"}}),
        ("Sales for March 2026", {"monthly_report": {"month": "2026-03"}}),
        ("2026年3月的报表", {"monthly_report": {"month": "2026-03"}}),
    ],
)
def test_other_reads_are_understood(text, call):
    chat = Chat()
    chat.send(text)
    assert chat.steps == [call]


def test_it_asks_which_order_and_goes_on_with_the_answer():
    chat = Chat()
    assert "Which order" in chat.send("Refund $20")
    chat.send("12346")
    assert chat.steps == [{"refund_order": {"order_id": "12346", "amount": "20.00"}}]


def test_a_failed_lookup_is_reported_and_no_write_follows():
    chat = Chat(get_order="Failed: There is no order 99999.\nThere is no data from this call.")
    assert chat.send("Refund order 99999") == "The lookup failed: There is no order 99999."
    assert len(chat.steps) == 1


def test_it_says_what_it_can_do_and_which_tool_it_lacks():
    assert offline.SUGGESTED_PROMPTS["en"][0] in Chat().send("Tell me a joke")
    assert offline.SUGGESTED_PROMPTS["zh-hans"][0] in Chat().send("你好")
    assert "cannot use `refund_order`" in Chat(["refund_order"]).send("Refund $5 on 12345")


def test_a_late_outcome_is_reported_and_nothing_is_requested_again():
    chat = Chat(refund_order="Pending: it has not run.")
    assert chat.send("Refund $5 on order 12345") == "The refund is waiting for approval."
    notice = (
        '[Notice] Your earlier request refund_order with {"amount": "5"} has ended as rejected. '
        'Its result follows as quoted data: "Rejected by an approver: Too \\"late\\""'
    )
    assert chat.send(Notice(notice)) == 'The refund was rejected: Too "late"'
    assert chat.steps == []


WORDS = "refund|email|cancel|order|12345|$|20|.5|%|,|half|stock|report|13月|退款|元|#|?|\n|a@b.co| "


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3), max_size=12))
def test_any_message_gets_an_answer(words):
    assert Chat().send("".join(words)).strip()
