from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.utils import timezone

from agentweb.conf import conf
from tests.support.people import PASSWORD


def fail(visitor, name="agent", *, times=None):
    """Each from a new browser, which claims a new address."""
    return [
        visitor()
        .sign_in(name, "a wrong guess", X_Forwarded_For=f"192.0.2.{n}", User_Agent=str(n))
        .status_code
        for n in range(times or conf.sign_in_attempts)
    ]


def test_signing_out_takes_a_post(signed_in):
    assert signed_in.get("/sign-out").status_code == 405
    assert signed_in.is_signed_in

    signed_in.post("/sign-out")

    assert not signed_in.is_signed_in


@pytest.mark.parametrize(
    ("wanted", "reached"), [("/account/tokens", "/account/tokens"), ("//other.example", "/")]
)
def test_signing_in_leads_on_only_within_the_site(visitor, agent, wanted, reached):
    assert visitor().sign_in(path=f"/sign-in?next={wanted}").url == reached


@pytest.mark.parametrize(
    ("grants", "first"),
    [({"approve": "*"}, "/approvals"), ({"approve": "*", "use": "*"}, "/"), ({}, "/")],
)
def test_someone_who_only_approves_begins_at_the_dashboard(visitor, person, grants, first):
    person("fran", **grants)

    assert visitor().sign_in("fran").url == first


def test_failures_lock_one_name_and_no_other(visitor, person, configure):
    configure(sign_in_attempts=3)
    person("boss", admin=True)
    person("other", admin=True)

    assert fail(visitor, "boss") == [200, 200, 429]

    locked = visitor()
    answer = locked.sign_in("boss")
    assert (answer.status_code, answer["Retry-After"]) == (429, "900")
    locked.sign_in("boss", path="/admin/login/")
    assert not locked.is_signed_in
    assert visitor().sign_in("other").status_code == 302
    assert "a wrong guess" not in str(list(AccessAttempt.objects.values()))


def test_the_admin_takes_no_unthrottled_guesses_from_someone_signed_in(visitor, person):
    person("boss", admin=True)
    person("other", admin=True)
    other = visitor()
    other.sign_in("other")

    for _ in range(conf.sign_in_attempts):
        answer = other.sign_in("boss", "a wrong guess", path="/admin/login/")

    assert answer.status_code == 429


def test_the_answers_do_not_tell_which_names_exist(visitor, agent):
    assert fail(visitor, "nobody") == fail(visitor, "agent")


def test_a_stranger_cannot_lock_her_out_of_her_own_browser(visitor, signed_in):
    signed_in.post("/sign-out")
    fail(visitor)

    assert signed_in.sign_in().status_code == 302
    assert visitor().sign_in().status_code == 429


def test_a_known_browser_gets_no_extra_guesses_at_another_name(visitor, signed_in, approver):
    fail(visitor, "approver")

    assert signed_in.sign_in("approver").status_code == 429
    assert fail(lambda: signed_in)[-1] == 429


def test_a_lock_ends_with_time_or_by_command(visitor, agent):
    fail(visitor)
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert visitor().sign_in().status_code == 302

    fail(visitor)
    call_command("axes_reset_username", "agent")
    assert visitor().sign_in().status_code == 302


def test_a_success_forgives_earlier_slips(visitor, agent):
    for _ in range(2):
        fail(visitor, times=conf.sign_in_attempts - 1)
        assert visitor().sign_in().status_code == 302


@pytest.mark.parametrize("name", ["", "nul\0", "x" * 100_000, "名字"], ids=len)
def test_an_odd_name_is_an_ordinary_failure(visitor, name):
    assert visitor().sign_in(name).status_code == 200


def change(client, password):
    fields = {"old_password": PASSWORD, "new_password1": password, "new_password2": password}
    return client.post("/account/password", fields, follow=True).text


@pytest.mark.parametrize(
    ("weak", "why"),
    [("tr0ub4dor", "too short"), ("qwerty123456", "too common"), ("730184629573", "numeric")],
)
def test_a_weak_password_is_refused(signed_in, agent, weak, why):
    assert why in change(signed_in, weak).partition("errorlist")[2]
    agent.user.refresh_from_db()
    assert agent.user.check_password(PASSWORD)


def test_a_new_password_signs_other_browsers_out(visitor, signed_in):
    other = visitor()
    other.sign_in()

    assert "Your password is changed" in change(signed_in, "four plain words together")

    assert signed_in.is_signed_in and not other.is_signed_in
    assert visitor().sign_in(password="four plain words together").status_code == 302
