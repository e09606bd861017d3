import re
import shutil
from gettext import GNUTranslations
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

import django
import pytest
from django.test import Client
from django.utils import translation

from agentweb import Preview, tool
from agentweb.actions.catalogue import sync_python_tools
from agentweb.models import ApiToken, Assistant, Budget, Rule, Step, ToolEntry
from tests.support import translations
from tests.support.model import calls, says, together
from tests.support.sockets import client_of
from tests.support.translations import CATALOGUE

needs_gettext = pytest.mark.skipif(not shutil.which("xgettext"), reason="Needs GNU gettext")
CHINESE = {"accept-language": "zh-CN,zh;q=0.9"}
HAN = re.compile("[\u4e00-\u9fff]")
# Not single letters, nor parts of identifiers and addresses.
WORD = re.compile(r"(?<![\w@./:-])[A-Za-z]{2,}(?![\w@/-]|\.\w)", re.ASCII)
NAMES = {"Agentweb", "Axes", "English", "Control", "Command", "Mac", "UTC", "SKU", "ID"}
EXCUSED = re.compile(
    "|".join(
        (
            "^Procrastinate",  # Its own admin pages, on several machines.
            # Stored once for all readers: a result that the model reads, an audit entry's fields.
            r"^The tool met an unexpected error|^[a-z_]+: |^(attempt|result|revision|tests)$",
            r"^(Shop|customers|messages|orders|products|reports)$",  # The shop's owner and domains.
            r": (use|approve) (\*|domain:)",  # A grant, in the policy file's words.
        )
    )
)


def entries(compiled):
    found = GNUTranslations(BytesIO(compiled))._catalog
    return {key[0] if isinstance(key, tuple) else key: text for key, text in found.items() if key}


SHIPPED = entries(CATALOGUE.with_suffix(".mo").read_bytes())


@needs_gettext
def test_every_marked_string_is_translated_and_no_other():
    collected = translations.collected()
    assert not translations.unfinished(collected)
    assert entries(translations.compiled(collected)).keys() == SHIPPED.keys()


@needs_gettext
def test_the_compiled_catalogue_is_current():
    assert entries(translations.compiled(CATALOGUE.read_bytes())) == SHIPPED


@needs_gettext
def test_new_and_reworded_strings_count_as_unfinished(tmp_path):
    for source in translations.SOURCES:
        (tmp_path / source).mkdir()
    (tmp_path / "templates/page.html").write_text('{% translate "Zebra" %}{% translate "Retry" %}')
    (tmp_path / "tools/new.py").write_text("_('The message was empty.')\nf'# {_(\"Quokka\")}'")

    unfinished = translations.unfinished(translations.collected(tmp_path))

    listed = set(re.findall('^msgid "(.*)"', unfinished, re.MULTILINE))
    assert listed == {"Zebra", "Quokka", "The message was empty."}


def test_a_translation_has_the_placeholders_of_its_source():
    def placeholders(text):
        return sorted(re.findall(r"%\(\w+\)\w|%.?|\{\w*\}", text))

    assert {k: v for k, v in SHIPPED.items() if placeholders(k) != placeholders(v)} == {}


def test_none_of_djangos_own_translations_is_overridden():
    catalogues = list(Path(django.__file__).parent.rglob("zh_Hans/LC_MESSAGES/django.mo"))
    theirs = {pair for path in catalogues for pair in entries(path.read_bytes()).items()}
    shared = SHIPPED.keys() & dict(theirs).keys()

    assert "Save" in shared
    assert {source for source in shared if (source, SHIPPED[source]) not in theirs} == set()


class Texts(HTMLParser):
    """What a page shows or says, apart from code."""

    def __init__(self, markup):
        super().__init__()
        self.found, self.skipping = [], None
        self.feed(markup.replace("<wbr>", ""))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("script", "style", "code", "kbd", "pre"):
            self.skipping = self.skipping or tag
        if given.get("src", "").startswith("/static/admin/"):
            return  # Django leaves its icons' alt texts in English.
        shown = ["title", "alt", "placeholder", "aria-label"]
        shown += ["value"] if tag == "input" and given.get("type") == "submit" else []
        self.found += filter(None, map(given.get, shown))

    def handle_endtag(self, tag):
        if tag == self.skipping:
            self.skipping = None

    def handle_data(self, data):
        if not self.skipping:
            self.found.append(data.strip())


# Such as Token and PDF. They pass only within a Chinese phrase.
LOANS = {word for text in SHIPPED.values() for word in WORD.findall(re.sub(r"%\(.*?\)", "", text))}


def english_in(markup):
    return {
        text
        for text in Texts(markup).found
        if set(WORD.findall(text)) - NAMES - (LOANS if HAN.search(text) else set())
    }


def english_on(client, paths):
    """Each English text on these pages, apart from the excused ones, with its page."""
    found = {}
    for path in paths:
        response = client.get(path, headers=CHINESE)
        assert response.status_code == 200 and HAN.search(response.text), path
        found |= {text: path for text in english_in(response.text) if not EXCUSED.search(text)}
    return "\n".join(f"{path}: {text}" for text, path in found.items())


@pytest.fixture(autouse=True)
def _forget_the_last_requests_language():
    yield
    translation.deactivate()


def test_unmarked_text_is_noticed_wherever_a_person_meets_it():
    markup = '<p>批准 now</p><a title="Open">Token 预算</a><b>Token</b><code>ls</code> get_order'
    assert english_in(markup) == {"批准 now", "Open", "Token"}


@pytest.fixture
def site(model, person, group, configure):
    """A request in each state. People, tools and the model write Chinese, so English is ours."""
    configure(model="openai-chat:m-1")

    @tool(effect="read", domain="财务", owner="财务部")
    def get_balance(账户: str) -> str:
        """查询账户的余额。"""
        return "七元"

    @tool(domain="财务")
    def pay_out(金额: int) -> str:
        """向客户付款。"""
        if 金额 == 6:
            raise ConnectionError("断线")
        return "已付款"

    pay_out.preview(lambda 金额: Preview(f"付款 {金额} 元", details={"银行": "第一银行"}))
    sync_python_tools(actor=None)
    boss = person("老板", admin=True, groups=["财务"], use="domain:财务", approve="*")
    approver = person("小李", groups=["财务"], approve="*")
    ApiToken.objects.update(name="测试")
    Rule.objects.create(
        name="大额", scope="pay_out", field="金额", op=">", value="100", count=2,
        approvers=group("财务"),
    )  # fmt: skip
    Budget.objects.create(user=approver.user, tokens_per_day=1000)
    Assistant.objects.create(name="客服", scopes=["*"]).groups.add(group("客服组"))
    payments = [calls("pay_out", 金额=amount) for amount in (1, 2, 3, 4, 5, 6, 700)]
    model.script(calls("get_balance", 账户="甲"), together(*payments))
    model.respond_with(lambda request: says("好的。"))
    chat = boss.chat()
    chat.send("请付款")
    paid, rejected, withdrawn, edited, _, unknown, large = chat.requests()
    approver.wait_for(approver.approve(paid), "succeeded")
    approver.reject(rejected, "重复")
    boss.withdraw(withdrawn)
    approver.edit(edited, 金额=40)
    approver.wait_for(approver.approve(unknown), "unknown")
    approver.approve(large)
    return boss, approver, chat, chat.calls()


def test_the_pages_are_in_chinese(site):
    boss, approver, chat, [_, *requests] = site
    shared = ["/", "/tools", "/approvals", "/approvals?q=无", "/approvals/history"]
    shared += ["/account/tokens", "/account/password"]
    shared += [f"/requests/{call['id']}" for call in requests]
    own = [f"/conversations/{chat.id}", f"/requests/{requests[-1]['id']}/edit?revision=1"]

    assert not english_on(Client(), ["/sign-in"])
    assert not english_on(client_of(approver.user), shared)
    assert not english_on(client_of(boss.user), shared + own)


def test_the_admin_is_in_chinese(site):
    boss, approver, chat, [read, paid, *_] = site
    entry, rule = ToolEntry.objects.get(name="pay_out").pk, Rule.objects.get().pk
    ours = [
        *("auditentry/", f"auditentry/call/{read['id']}/", f"auditentry/call/{paid['id']}/"),
        *("tally/", "tally/tokens/", "conversation/", f"conversation/{chat.id}/change/"),
        *("grant/", "grant/add/", "grant/grid/", f"grant/cell/?user={boss.user.pk}&tool=pay_out"),
        *("rule/", f"rule/{rule}/change/", "budget/", "budget/add/", "apitoken/"),
        *("assistant/", "assistant/add/", "step/", f"step/{Step.objects.first().pk}/change/"),
        *("toolentry/", "toolentry/admission/", f"apitoken/{ApiToken.objects.first().pk}/change/"),
        *(f"toolentry/{entry}/{page}/" for page in ("change", "versions", "retire")),
    ]
    others = ["", "auth/user/", "axes/accessattempt/"]
    others += [
        f"shop/{name}/" for name in ("order", "refund", "email", "customer/add", "product/add")
    ]
    paths = [f"/admin/agentweb/{path}" for path in ours] + [f"/admin/{path}" for path in others]

    assert not english_on(client_of(boss.user), paths)


def test_lint_findings_follow_each_readers_language(site):
    client, path = client_of(site[0].user), "/admin/agentweb/toolentry/admission/"

    assert "缺少负责人" in client.get(path, headers=CHINESE).text
    assert "It has no owner" in client.get(path).text
