"""Chromium, a real server process, and a real OpenID Connect provider on loopback."""

import json
import re

import pytest

from tests.support.local_http import free_port
from tests.support.site import Site

pytest.importorskip("allauth")
mock = pytest.importorskip("oidc_provider_mock")
requests = pytest.importorskip("requests")

PREPARE = """
from django.contrib.auth.models import Group, User
from agentweb.actions.accounts import add_user
from agentweb.models import Grant

boss = add_user("boss", password=None, groups=["finance", "by-hand"], admin=True, actor=None)
boss.email = "boss@example.com"
boss.save()
Grant.objects.create(group=Group.objects.get(name="finance"), can="approve", scope="*")
"""
ACCOUNT = """
import json, sys
from django.contrib.auth.models import User

user = User.objects.get(username=sys.argv[1])
groups = sorted(group.name for group in user.groups.all())
print(json.dumps([user.email, groups, user.is_staff, user.has_usable_password()]))
"""


@pytest.fixture(scope="module")
def issuer():
    with mock.run_server_in_thread() as provider:
        yield f"http://localhost:{provider.server_port}"


@pytest.fixture(scope="module")
def site(issuer):
    options = {
        "ISSUER": issuer,
        "CLIENT_ID": "agentweb",
        "CLIENT_SECRET": "a-client-secret",
        "NAME": "Example ID",
        "GROUPS_CLAIM": "realm.groups",
        "GROUPS": '{"ap-team": "finance"}',
    }
    with Site(env={f"AGENTWEB_OIDC_{name}": value for name, value in options.items()}) as site:
        site.serve()
        site.python(PREPARE)
        yield site


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        # The provider's page links to a stylesheet on the internet.
        context.route(re.compile("^https://"), lambda route: route.abort())
        yield context.new_page()


@pytest.fixture
def sign_in(page, site, issuer):
    def sign_in(subject, groups=("ap-team",), *, path="/account/tokens", **claims):
        claims |= {"realm": {"groups": groups}} if groups else {}
        requests.put(f"{issuer}/users/{subject}", json=claims, timeout=10).raise_for_status()
        page.context.clear_cookies()
        page.goto(site.url + path)
        page.get_by_role("link", name="Continue with Example ID").click()
        page.wait_for_url(re.compile("code_challenge="))
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()
        page.wait_for_url(f"{site.url}/**")
        return page.locator("main").inner_text()

    return sign_in


def is_signed_in(page, site):
    return page.request.get(f"{site.url}/account/tokens", max_redirects=0).status == 200


def test_groups_follow_the_claim_and_there_is_no_session_without_access(sign_in, page, site):
    fran = {"preferred_username": "fran", "email": "fran@example.com"}
    assert "fran, has no access yet" in sign_in("s1", ["finance", "others"], **fran)
    assert not is_signed_in(page, site)

    sign_in("s1", ["ap-team"], **fran | {"preferred_username": "renamed"})
    assert page.url == f"{site.url}/account/tokens" and is_signed_in(page, site)
    account = json.loads(site.python(ACCOUNT, "fran"))
    assert account == ["fran@example.com", ["finance"], False, False]

    assert "fran, has no access yet" in sign_in("s1", [], **fran)


def test_a_matching_name_and_address_take_over_no_account(sign_in, page, site):
    claims = {"preferred_username": "Boss", "email": "boss@example.com", "email_verified": True}

    sign_in("s2", **claims)

    assert "Boss-2" in page.content() and is_signed_in(page, site)
    assert page.request.get(f"{site.url}/admin/", max_redirects=0).status == 302


def test_a_deactivated_account_stays_out(sign_in, page, site):
    sign_in("s3")
    site.python(
        "from django.contrib.auth.models import User\n"
        "User.objects.filter(username='s3').update(is_active=False)"
    )

    assert not is_signed_in(page, site)
    assert "Your account is deactivated" in sign_in("s3")


def test_signing_in_leads_on_only_within_the_site(page, site, sign_in):
    sign_in("s4")
    page.goto(f"{site.url}/sign-in/oidc?next=http://localhost:1/&process=connect")
    page.get_by_role("button", name="s4").click()

    page.wait_for_url(f"{site.url}/approvals")


def test_a_refusal_or_an_answer_nobody_asked_for_signs_nobody_in(page, site):
    page.goto(f"{site.url}/sign-in/oidc")
    page.get_by_role("button", name="Deny").click()
    page.get_by_text("cancelled or failed").wait_for()

    assert page.goto(f"{site.url}/sign-in/oidc/callback?code=a&state=b").status == 403
    assert page.goto(f"{site.url}/accounts/signup/").status == 404
    assert not is_signed_in(page, site)


def test_a_provider_that_is_down_gives_a_page_and_no_crash(site):
    source = (
        "from django.test import Client\n"
        "print(Client(SERVER_NAME='localhost').get('/sign-in/oidc').text)"
    )
    down = {"AGENTWEB_OIDC_ISSUER": f"http://127.0.0.1:{free_port()}"}

    assert "cancelled or failed" in site.python(source, env=down)
