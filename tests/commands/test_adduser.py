import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError

from agentweb.models import ApiToken

GOOD = "correct horse battery "


def test_a_token_is_the_last_line_and_no_password_is_set(run):
    output = run("adduser", "fran", "--group", "finance", "--group", "ops", "--admin", "--token")

    fran = ApiToken.objects.get(digest=ApiToken.digest_of(output.splitlines()[-1])).user
    assert (fran.username, fran.is_superuser, fran.has_usable_password()) == ("fran", True, False)
    assert {group.name for group in fran.groups.all()} == {"finance", "ops"}


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_piped_password_loses_only_its_line_end(run, monkeypatch, end):
    monkeypatch.setattr("sys.stdin", io.StringIO(GOOD + end))

    run("adduser", "fran")

    assert User.objects.get().check_password(GOOD) and not User.objects.get().is_staff


def test_on_a_terminal_the_password_is_typed_twice(run, monkeypatch):
    typed = iter([GOOD, "a slip", GOOD, GOOD])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("agentweb.management.commands.adduser.getpass", lambda _: next(typed))

    with pytest.raises(CommandError, match="differ"):
        run("adduser", "fran")
    run("adduser", "fran")

    assert User.objects.get().check_password(GOOD)


@pytest.mark.parametrize(
    ("arguments", "piped", "cause"),
    [
        (["ann"], GOOD, "“ann” already exists"),
        (["ANN", "--token"], "", "“ann” already exists"),
        (["fran"], "", "no terminal"),
        (["fran"], "1234", "too short"),
        (["fran smith"], GOOD, "valid username"),
        (["fran", "--token", "--group", " "], "", "group's name"),
    ],
)
def test_a_refusal_names_its_cause_and_adds_nobody(run, user, monkeypatch, arguments, piped, cause):
    user("ann")
    monkeypatch.setattr("sys.stdin", io.StringIO(piped))

    with pytest.raises(CommandError, match=cause):
        run("adduser", *arguments)

    assert User.objects.count() == 1
