"""The demo's stand-in for a model: rules that call the shop's tools and report their results."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from .draft import Draft, parse_object
from .offline_answers import data_in, describe, say
from .offline_wishes import Wish, language_of, understand
from .transcript import (
    AssistantMessage,
    Entry,
    Listener,
    Notice,
    Prompt,
    Response,
    Result,
    Results,
    UserMessage,
)

SUGGESTED_PROMPTS: dict[str, list[str]] = {
    "en": [
        "Where is order 12345, is the item in stock and when will it arrive?",
        "Refund $20 on order 12345 and email the customer",
        "Refund $600 on order 12347",
        "Show me last month's report",
    ],
    "zh-hans": [
        "订单 12345 到哪了？商品有货吗？什么时候送达？",
        "给订单 12345 退款 20 美元，并发邮件通知客户",
        "给订单 12347 退款 600 美元",
        "查看上个月的月报",
    ],
}
PAUSE_SECONDS = 0.015
WRITES = ("refund_order", "cancel_order", "send_email")
_WORD = re.compile(r"[\u4e00-\u9fff]{1,2}|[^\s\u4e00-\u9fff]+\s*|\s+")
_OUTCOME = re.compile(r'request (\S+) with .*? has ended as (\w+)\.[^"]*: ("(?:[^"\\]|\\.)*+")$')

Planned = tuple[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class _Made:
    tool: str
    arguments: dict[str, Any]
    result: Result


class _Unclear(Exception):
    """Holds the name of the phrase that says what is missing."""


class OfflineModel:
    name = "offline"

    async def respond(self, prompt: Prompt, listener: Listener) -> Response:
        paragraphs, calls = _decide(prompt)
        draft = Draft(listener)
        for word in _WORD.findall("\n\n".join(paragraphs)):
            draft.add_text(word)
            await asyncio.sleep(PAUSE_SECONDS)
        for name, arguments in calls:
            draft.add_to_call(draft.open_call(), arguments, name=name)
        return draft.as_response(None)

    async def close(self) -> None:
        """It holds no connection."""


def _decide(prompt: Prompt) -> tuple[list[str], list[Planned]]:
    entries = prompt.entries
    texts = [entry.text for entry in entries if isinstance(entry, UserMessage)] or [""]
    turn = _after_last(UserMessage, entries)
    language = language_of(next((text for text in texts[::-1] if re.search(r"\D", text)), ""))
    news = list(_news(_after_last(AssistantMessage, entries), language))
    if news and any(isinstance(entry, AssistantMessage) and not entry.calls for entry in turn):
        return news, []

    wish, made = _wish_of(texts, entries, language), list(_made_calls(turn))
    reports = [
        describe(each.tool, each.result.text, is_error=each.result.is_error, language=language)
        for each in made
        if each.tool != "get_order" or each.result.is_error or _asks_for_order(wish)
    ]
    try:
        planned = _plan(wish, entries, made, language)
    except _Unclear as unclear:
        return [*news, *reports, say(str(unclear), language)], []
    offered = {tool.name for tool in prompt.tools}
    if calls := [call for call in planned if call[0] in offered]:
        asks = any(name in WRITES for name, _ in calls)
        return news + [say("asking", language)] * asks, calls
    missing = [say("no_tool", language, tool=f"`{name}`") for name in dict(planned)]
    examples = "\n".join(f"- {example}" for example in SUGGESTED_PROMPTS[language])
    return [*news, *reports, *missing] or [say("help", language), examples], []


def _wish_of(texts: list[str], entries: Sequence[Entry], language: str) -> Wish:
    """The last message, read together with the one before if it answers "Which order?"."""
    wish = understand(texts[-1], date.today())
    before = entries[: len(entries) - len(_after_last(UserMessage, entries))]
    answers = [entry.text for entry in before if isinstance(entry, AssistantMessage)]
    asked = answers and answers[-1].endswith(say("which_order", language))
    if asked and wish.order_ids and not wish.tools and len(texts) > 1:
        return understand(f"order {wish.order_ids[0]}, {texts[-2]}", date.today())
    return wish


def _asks_for_order(wish: Wish) -> bool:
    return "get_order" in wish.tools or not wish.tools


def _plan(wish: Wish, entries: Sequence[Entry], made: list[_Made], language: str) -> list[Planned]:
    """The calls that the wish still needs and that can be made now."""
    tools = wish.tools or (("get_order",) if wish.order_ids else ())
    order_ids = wish.order_ids or _last_order(entries)
    calls = [call for tool in tools if tool not in WRITES for call in _reads(tool, wish, order_ids)]
    if writes := [tool for tool in tools if tool in WRITES]:
        if len(order_ids) != 1:
            raise _Unclear("one_order" if order_ids else "which_order")
        lookup: Planned = ("get_order", {"order_id": order_ids[0]})
        found = (each for each in made if (each.tool, each.arguments) == lookup)
        order = next((data_in(each.result.text) for each in found), None)
        if isinstance(order, dict) and order.keys() >= {"customer", "email", "total", "refunded"}:
            calls += _writes(writes, wish, order_ids[0], order, language)
        elif "send_email" in writes or ("refund_order" in writes and wish.amount is None):
            calls += [] if lookup in calls else [lookup]
        else:
            calls += _writes(writes, wish, order_ids[0], {}, language)
    # Each tool has one step in a turn. Its arguments cannot tell: a person may have edited them.
    return [call for call in calls if all(call[0] != each.tool for each in made)]


def _reads(tool: str, wish: Wish, order_ids: tuple[str, ...]) -> list[Planned]:
    if tool == "monthly_report":
        return [(tool, {"month": wish.month})]
    if tool == "search_customers":
        return [(tool, {"query": wish.customer})]
    if tool in ("check_stock", "get_price") and wish.product:
        return [(tool, {"sku": wish.product})]
    if not order_ids:
        raise _Unclear("which_order")
    return [(tool, {"order_id": order_id}) for order_id in order_ids]


def _writes(
    tools: list[str], wish: Wish, order_id: str, order: dict[str, Any], language: str
) -> Iterator[Planned]:
    arguments = {"order_id": order_id} | ({"reason": wish.reason} if wish.reason else {})
    news = ""
    if "cancel_order" in tools:
        news += say("mail_cancel", language)
        yield "cancel_order", arguments
    if "refund_order" in tools:
        amount = _amount(wish, order)
        news += say("mail_refund", language, amount=amount)
        yield "refund_order", {**arguments, "amount": amount}
    if "send_email" in tools:
        body = say("mail", language, customer=order["customer"], order_id=order_id, news=news)
        subject = say("subject", language, order_id=order_id)
        yield "send_email", {"to": wish.address or order["email"], "subject": subject, "body": body}


def _amount(wish: Wish, order: dict[str, Any]) -> str:
    if wish.amount is not None:
        # An amount with more than two decimals stays as typed, for the tool to refuse.
        return f"{wish.amount:.2f}" if wish.amount * 100 % 1 == 0 else str(wish.amount)
    total, refunded = Decimal(str(order["total"])), Decimal(str(order["refunded"]))
    return f"{total - refunded if wish.share is None else total * wish.share:.2f}"


def _after_last(kind: type, entries: Sequence[Entry]) -> Sequence[Entry]:
    positions = (at for at in reversed(range(len(entries))) if isinstance(entries[at], kind))
    return entries[next(positions, -1) + 1 :]


def _made_calls(entries: Sequence[Entry]) -> Iterator[_Made]:
    for message, results in zip(entries, entries[1:], strict=False):
        if isinstance(message, AssistantMessage) and isinstance(results, Results):
            for call, result in zip(message.calls, results.results, strict=True):
                yield _Made(call.name, parse_object(call.arguments) or {}, result)


def _last_order(entries: Sequence[Entry]) -> tuple[str, ...]:
    for entry in reversed(entries):
        text = entry.text if isinstance(entry, UserMessage) else ""
        if text and (order_ids := understand(text, date.today()).order_ids):
            return order_ids
    return ()


def _news(entries: Sequence[Entry], language: str) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, Notice) and (match := _OUTCOME.search(entry.text)):
            tool, state, quoted = match.groups()
            text = data_in(quoted) or state
            yield describe(tool, text, is_error=state != "succeeded", language=language)
