"""What the offline stand-in says. Every fact in an answer is filled in from a tool's result."""

import json
import re
from collections.abc import Mapping
from typing import Any

_PHRASES = {
    "help": (
        "I am a rule-based stand-in, not a language model, and I did not understand that. I can "
        "look up an order, its stock, prices and shipment, find a customer, give the monthly "
        "report, and request a refund, a cancellation or an e-mail. Try:",
        "我是基于规则的替身，不是语言模型，没能理解这句话。我可以查询订单、库存、价格和物流，"
        "查找客户，生成月报，以及申请退款、取消订单或发送邮件。可以试试：",
    ),
    "which_order": ("Which order? Please give its number.", "请问是哪个订单？请提供订单号。"),
    "one_order": (
        "I can request changes to only one order at a time.",
        "我一次只能为一个订单提交申请。",
    ),
    "no_tool": ("I cannot use {tool} in this chat.", "我在此对话中无法使用 {tool}。"),
    "asking": ("I am sending this for approval.", "我这就提交审批。"),
    "nothing": ("Nothing was found.", "没有找到结果。"),
    "subject": ("About your order {order_id}", "关于您的订单 {order_id}"),
    # The e-mail may be approved and the refund rejected, so it promises nothing.
    "mail": (
        "Hello {customer},\n\nWe are looking into your order {order_id}.{news}\n\nCustomer support",
        "{customer}，您好：\n\n我们正在处理您的订单 {order_id}。{news}\n\n客服团队",
    ),
    "mail_refund": (" We have requested a refund of ${amount}.", "我们已为您申请退款 ${amount}。"),
    "mail_cancel": (" We have requested its cancellation.", "我们已为您申请取消该订单。"),
    "get_order": (
        "Order **{order_id}** for {customer} is **{status}**: {items}. "
        "The total is ${total}, of which ${refunded} has been refunded.",
        "{customer} 的订单 **{order_id}** 状态为**{status}**：{items}。"
        "合计 ${total}，已退款 ${refunded}。",
    ),
    "check_stock": ("{name}: **{in_stock}** in stock.", "{name}：库存 **{in_stock}** 件。"),
    "get_price": ("{name} costs **${price}**.", "{name} 售价 **${price}**。"),
    "track_shipment": (
        "Delivery date: **{arrives_on}**, with {carrier} ({tracking_number}). "
        "Last seen: {last_seen}.",
        "送达日期：**{arrives_on}**，承运商 {carrier}（{tracking_number}）。"
        "最新位置：{last_seen}。",
    ),
    "search_customers": (
        "{name} ({email}), orders: {orders}.",
        "{name}（{email}），订单：{orders}。",
    ),
    "monthly_report": (
        "Report for **{month}**:\n\n| | Count | Amount |\n|---|--:|--:|\n"
        "| Orders | {orders} | ${sales} |\n| Refunds | {refunds} | ${refunded} |\n"
        "| **Net** | | **${net}** |",
        "**{month}** 月报：\n\n| | 笔数 | 金额 |\n|---|--:|--:|\n"
        "| 订单 | {orders} | ${sales} |\n| 退款 | {refunds} | ${refunded} |\n"
        "| **净额** | | **${net}** |",
    ),
    "Succeeded": ("{detail}", "{subject}已完成：{detail}"),
    "Rejected": ("{subject} was rejected: {detail}", "{subject}被驳回：{detail}"),
    "Failed": ("{subject} failed: {detail}", "{subject}失败：{detail}"),
    "Refused": ("{subject} was refused: {detail}", "{subject}未被受理：{detail}"),
    "Pending": ("{subject} is waiting for approval.", "{subject}正在等待审批。"),
    "Approved": ("{subject} is approved and has not run yet.", "{subject}已获批准，尚未执行。"),
    "Running": ("{subject} is running.", "{subject}正在执行。"),
    "Unknown": (
        "{subject} may or may not have taken effect. A person will find out.",
        "{subject}是否生效尚不确定，需由人工核实。",
    ),
    "Withdrawn": ("{subject} was withdrawn and did not run.", "{subject}已撤回，未执行。"),
    "Expired": ("{subject} expired and did not run.", "{subject}已过期，未执行。"),
    "Cancelled": ("{subject} was stopped.", "{subject}已停止。"),
}
_SUBJECTS = {
    "refund_order": ("The refund", "退款"),
    "cancel_order": ("The cancellation", "取消订单"),
    "send_email": ("The e-mail", "邮件发送"),
}
_STATUSES = {
    "processing": "处理中",
    "shipped": "已发货",
    "delivered": "已送达",
    "cancelled": "已取消",
}
_STATE = re.compile(r"([A-Z][a-z]+)(?: by [^:\n]*)?: (.*)", re.S)
# The engine ends a result with lines that instruct the model, which are not for the reader.
_FOR_THE_MODEL = re.compile(
    r"\n(It did not run|It had no effect|There is no data|A person ch).*", re.S
)


def say(phrase: str, language: str, /, **values: Any) -> str:
    return _PHRASES[phrase][language != "en"].format(**values)


def data_in(text: str) -> Any:
    """The JSON that a result starts with, if any."""
    try:
        return json.JSONDecoder().raw_decode(text)[0]
    except (ValueError, RecursionError):
        return None


def describe(tool: str, text: str, *, is_error: bool, language: str) -> str:
    """Put one result into words."""
    text = _FOR_THE_MODEL.sub("", text)
    match = _STATE.match(text)
    if match and match[1] in _PHRASES:
        state, detail = match.groups()
    elif not is_error and (facts := _facts(tool, data_in(text), language)):
        return facts
    else:
        state, detail = "Failed" if is_error else "Succeeded", text
    subject = _SUBJECTS.get(tool, ("The lookup", "查询"))[language != "en"]
    return say(state, language, subject=subject, detail=_plain(detail[:1000]))


def _facts(tool: str, data: Any, language: str) -> str:
    if data == []:
        return say("nothing", language)
    try:
        records = data if isinstance(data, list) else [data]
        return "\n\n".join(say(tool, language, **_shown(each, language)) for each in records)
    except (KeyError, TypeError, AttributeError):  # Not the shop's shape: it is quoted instead.
        return ""


def _shown(record: Mapping[str, Any], language: str) -> dict[str, str]:
    shown = {key: _plain(value) for key, value in record.items()}
    if language != "en" and "status" in shown:
        shown["status"] = _STATUSES.get(shown["status"], shown["status"])
    return shown


def _plain(value: Any) -> str:
    """A value as Markdown that shows it as it is."""
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, Mapping):
        return f"{_plain(value['quantity'])} × {_plain(value['name'])}"
    return re.sub(r"[\\`*\[\]<|]", r"\\\g<0>", " ".join(str(value).split()))
