import pytest
from django.contrib import admin
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.test import Client
from django.urls import include, path
from django.utils import timezone

from tests.support.sockets import client_of

# Someone else's project, with Agentweb under a prefix.
urlpatterns = [
    path("", lambda request: HttpResponse(timezone.get_current_timezone_name())),
    path("admin/", admin.site.urls),
    path("help/desk/", include("agentweb.web.urls")),
]


@pytest.mark.parametrize("address", ["/", "/approvals", "/admin/", "/no-such-page"])
def test_no_page_of_the_site_may_run_inline_script_or_load_a_remote_image(strangers, address):
    policy = strangers.get(address)["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "img-src 'self'"} <= set(policy)


def test_the_admin_shows_times_in_the_browsers_zone(strangers):
    def offset(zone):
        strangers.cookies["agentweb_zone"] = zone
        return strangers.get("/admin/").text.split('data-admin-utc-offset="')[1].split('"')[0]

    assert [offset("Asia/Shanghai"), offset("../nowhere")] == ["28800", "0"]


def test_in_another_project_only_our_pages_are_touched_and_they_keep_its_prefix(
    settings, ask, strangers, hers
):
    call = ask()
    settings.ROOT_URLCONF = __name__
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "OPTIONS": {}}]
    strangers.cookies["agentweb_zone"] = "Asia/Shanghai"
    assert strangers.get("/").text == "UTC"
    assert "Content-Security-Policy" not in strangers.get("/")

    page = hers.get(f"/help/desk/conversations/{call['chat'].id}")
    assert "Content-Security-Policy" in page
    assert f'hx-post="/help/desk/requests/{call["id"]}/withdraw"' in page.text
    assert 'data-root="/help/desk/"' in page.text


def test_the_language_is_the_browsers_until_the_user_chooses(agent):
    client = client_of(agent.user)
    chinese = {"accept-language": "zh-CN"}
    assert '<html lang="zh-hans">' in client.get("/", headers=chinese).text
    client.post("/language", {"language": "en"})
    assert '<html lang="en">' in client.get("/", headers=chinese).text


def test_error_pages_say_what_happened(hers):
    assert "is not yours to see" in hers.get("/no-such-page").text
    forgetful = Client(enforce_csrf_checks=True, headers={"host": "localhost"})
    assert "This form has expired" in forgetful.post("/sign-in").text
    assert "Something went wrong" in render_to_string("500.html")
