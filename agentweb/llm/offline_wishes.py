"""What the offline stand-in understands of a message, in English and Simplified Chinese."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

LONGEST_MESSAGE = 2000
MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_FLAGS = re.I | re.A
_NUMBER = r"(?<![\d.])(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,9}(?:\.\d+)?)(?!\d)"
_MONEY = re.compile(
    rf"(?:\$|usd) ?{_NUMBER}|{_NUMBER} ?(?:\$|usd|dollar|buck|美元|美金|元|块)", _FLAGS
)
_PERCENT = re.compile(rf"{_NUMBER} ?(?:%|percent)", _FLAGS)
_BARE_AMOUNT = re.compile(rf"(?:refund(?: of| her| him| them)?|退款|退) *{_NUMBER}", _FLAGS)
_ORDER = re.compile(r"(?:order(?: number| no\.?)?|订单号?|#)[ :#]*(\d{1,20})", _FLAGS)
_BARE_ORDER = re.compile(r"(?<![\w.-])(\d{5,20})(?![\w-]|\.\d)", _FLAGS)
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", _FLAGS)
_SKU = re.compile(r"\b[a-z]{2,10}-\d{2}\b", _FLAGS)
_REASON = re.compile(
    r"(?:\bbecause\b|\bsince\b|\breason:|因为|原因[是:]?) *(.+?)(?= and |[,;。\n]|\. |$)", _FLAGS
)
_CLAUSE = re.compile(r"[^.,;!?。\n]+\??")
_PRODUCT = re.compile(
    r"\b(desk lamp|lamp|chair|desk|rug|mug|throw)s?\b|台灯|椅|桌|地毯|杯|毯", _FLAGS
)
_PRODUCTS = {"台灯": "lamp", "椅": "chair", "桌": "desk", "地毯": "rug", "杯": "mug", "毯": "throw"}
_CUSTOMER = re.compile(
    r"(?:(?:find|search(?: for)?|look up)(?: the| a)? customers?(?: named| called)?|who is"
    r"|(?:查找|搜索|查询)(?:客户|顾客)|orders (?:has|did|of|from)) *([^\s?.,。]+)",
    _FLAGS,
)
_READS = {
    "get_order": r"\bwhere|\bstatus|look up|\bdetails|\brefunded|在哪|到哪|状态|详情",
    "check_stock": r"stock|availab|inventory|库存|有货|现货",
    "get_price": r"\bprice|\bcosts?\b|how much is|价格|多少钱|售价",
    "track_shipment": r"\barriv(e|es|al|ing)\b|\btrack|\bdeliver|\bship|\beta\b|\bwhere"
    r"|在哪|到哪|送达|到货|物流|快递|发货|(时候|何时|几天).{0,2}到",
    "monthly_report": r"\breport\b|\brevenue|\bsales\b|did we do|月报|报告|报表|销售|营收",
}
_WRITES = {
    "refund_order": r"(?<!the |her |his |our )\brefund\b(?! status| policy)|reimburse|money back"
    r"|(?<![的已])退款(?![已的])|退钱|退还|退 *[$%\d]",
    "cancel_order": r"\bcancel\b(?! (the |that |my )?(refund|e-?mail|request))|取消(?!退款|邮件)",
    "send_email": r"\b(e-?)?mail\b(?! address)|\bnotify|write to|tell (the customer|her|him|them)"
    r"|let \w+( \w+)? know|邮件|通知|告知",
}
# A write is asked for only by a clause that neither forbids it nor merely talks about it.
_NOT_AN_ORDER = re.compile(
    r"\b(don['’]?t|do not|never|without|no)\b( \w+)? (refund|cancel|e-?mail|mail|send|notify)"
    r"|^\W*(was|were|is|has|did|does|what|why|how|when|where|should)\b"
    r"|\bcancel (that|my) refund|status of"
    r"|不要|不用|无需|别|是否|有没有|了吗|了没|取消退款|退款(状态|进度)",
    _FLAGS,
)


@dataclass(frozen=True, slots=True)
class Wish:
    tools: tuple[str, ...]
    order_ids: tuple[str, ...]
    amount: Decimal | None
    share: Decimal | None  # Of the order's total.
    address: str
    product: str
    customer: str
    month: str
    reason: str


def language_of(text: str) -> str:
    return "zh-hans" if re.search(r"[\u4e00-\u9fff]", text) else "en"


def understand(message: str, today: date) -> Wish:
    text = unicodedata.normalize("NFKC", message[:LONGEST_MESSAGE])
    address, reason, customer = (_first(each, text) for each in (_ADDRESS, _REASON, _CUSTOMER))
    text = _REASON.sub(" ", _ADDRESS.sub(" ", text))
    amount, percent = _first(_MONEY, text), _first(_PERCENT, text)
    rest = _PERCENT.sub(" % ", _MONEY.sub(" $ ", text))
    order_ids = _ORDER.findall(rest)
    if not amount and len(bare := _first(_BARE_AMOUNT, rest)) < (21 if order_ids else 5):
        amount = "" if bare in order_ids else bare
    order_ids += [number for number in _BARE_ORDER.findall(rest) if number != amount]
    if re.search(r"\bhalf\b|一半", text, _FLAGS):
        percent = "50"

    clauses = _CLAUSE.findall(re.sub(r"\b(and|but|then)\b|并且?|然后", ",", rest, flags=_FLAGS))
    # "E-mail her about the refund" asks for an e-mail, though not for a refund.
    clauses = [re.sub(r"\babout\b.*", "", clause) for clause in clauses]
    orders = [clause for clause in clauses if not _NOT_AN_ORDER.search(clause)]
    writes = _matching(_WRITES, ",".join(orders))
    reads = _matching(_READS, rest)
    if customer:
        reads = [*(name for name in reads if name != "get_order" or order_ids), "search_customers"]
    return Wish(
        tools=(*reads, *writes),
        order_ids=tuple(dict.fromkeys(order_ids))[:5],
        amount=Decimal(amount.replace(",", "")) if amount else None,
        share=Decimal(percent.replace(",", "")) / 100 if percent else None,
        address=address,
        product=_first(_SKU, text).upper() or _product(text),
        customer=address or customer,
        month=_month(text.lower(), today),
        reason=reason.strip(" .")[:200],
    )


def _matching(patterns: dict[str, str], text: str) -> list[str]:
    return [name for name, pattern in patterns.items() if re.search(pattern, text, _FLAGS)]


def _first(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return next(filter(None, match.groups()), match[0]) if match else ""


def _product(text: str) -> str:
    word = _first(_PRODUCT, text).lower()
    return _PRODUCTS.get(word, word)


def _month(text: str, today: date) -> str:
    if match := re.search(r"(20\d\d) ?[-/年] ?(\d\d?)", text):
        return f"{match[1]}-{int(match[2]):02}"
    if re.search(r"(last|previous) month|上个?月", text):
        return f"{today.replace(day=1) - timedelta(days=1):%Y-%m}"
    if match := re.search(rf"\b({MONTHS})\b(?! i\b)(?: (20\d\d))?|(\d\d?) ?月", text):
        month = int(match[3]) if match[3] else MONTHS.split("|").index(match[1]) + 1
        return f"{match[2] or today.year - (month > today.month)}-{month:02}"
    return f"{today:%Y-%m}"
