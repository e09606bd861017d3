from django.test import Client

from agentweb.llm.offline import SUGGESTED_PROMPTS
from agentweb.models import Assistant, Conversation, Grant
from tests.support.sockets import client_of


def test_a_site_with_no_accounts_says_how_to_make_one_and_then_asks_to_sign_in(person):
    visitor = Client(headers={"host": "localhost"})
    assert "agentweb adduser" in visitor.get("/").text
    person("first")
    assert visitor.get("/").url == "/sign-in?next=/"
    assert visitor.post("/conversations/start").status_code == 401


def test_someone_without_tools_is_told_what_to_do(person, his):
    assert "Ask an administrator" in client_of(person("new").user).get("/").text
    assert "Add a grant" in client_of(person("boss", admin=True).user).get("/").text
    assert "Open approvals" in his.get("/").text


def test_the_demo_labels_its_stand_in_and_suggests_prompts(configure, hers, strangers):
    assert "stand-in" not in hers.get("/").text
    configure(demo=True, model="offline")
    assert "stand-in" in hers.get("/").text
    chinese = hers.get("/", headers={"accept-language": "zh-CN"}).text
    assert all(prompt in chinese for prompt in SUGGESTED_PROMPTS["zh-hans"])
    assert "/admin/shop/email/" in strangers.get("/").text
    assert "/admin/" not in chinese


def test_only_her_own_assistants_can_be_picked(hers, group):
    general, secret = (Assistant.objects.create(name=name) for name in ("General", "Payroll"))
    secret.groups.add(group("finance"))
    page = hers.get("/").text
    assert "General" in page and "Payroll" not in page
    assert hers.post("/conversations/start", {"assistant": secret.pk}).status_code == 422
    hers.post("/conversations/start", {"assistant": general.pk})
    assert Conversation.objects.get().assistant == general


def test_the_tools_page_lists_only_what_is_granted(agent, hers):
    Grant.objects.create(user=agent.user, can="deny", scope="cancel_order")
    page = hers.get("/tools").text
    assert "refund_order" in page and "cancel_order" not in page
