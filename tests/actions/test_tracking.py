from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection, transaction

from agentweb.actions import accounts
from agentweb.actions.tracking import acting_as, audit_differences
from agentweb.models import ApiToken, AuditEntry, Grant, Rule


class Office:
    def __init__(self):
        self.admin = User.objects.create(username="root")
        self.finance, self.sales = (Group.objects.create(name=n) for n in ("finance", "sales"))
        self.ann = User.objects.create(username="ann")
        self.ann.groups.add(self.finance)
        self.grant = Grant.objects.create(group=self.finance, scope="*")
        self.rule = Rule.objects.create(name="All", scope="*")
        self._last = AuditEntry.objects.count()

    def as_admin(self):
        return acting_as(lambda: self.admin)

    def entries(self):
        return list(AuditEntry.objects.filter(number__gt=self._last).order_by("number"))

    def news(self):
        return [(entry.kind, entry.details.get("by")) for entry in self.entries()]


@pytest.fixture
def office(db):
    return Office()


def save(row, **values):
    vars(row).update(values)
    row.save()


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


SIGNALLED = {
    "grant": (lambda o: Grant.objects.create(user=o.ann, scope="*"), ["grant.added"]),
    "regrant": (lambda o: save(o.grant, can="deny"), ["grant.changed"]),
    "revoke": (lambda o: Grant.objects.all().delete(), ["grant.removed"]),
    "rule": (lambda o: save(o.rule, count=2), ["rule.changed"]),
    "deactivate": (lambda o: save(o.ann, is_active=False), ["account.changed"]),
    "promote": (lambda o: save(o.ann, is_superuser=True), ["account.changed"]),
    "join": (lambda o: o.ann.groups.add(o.sales), ["account.changed"]),
    "leave": (lambda o: o.ann.groups.clear(), ["account.changed"]),
    "take in": (lambda o: o.sales.user_set.add(o.ann, o.admin), ["account.changed"] * 2),
    "put out": (lambda o: o.finance.user_set.remove(o.ann), ["account.changed"]),
    "empty": (lambda o: o.finance.user_set.clear(), ["account.changed"]),
    "rename": (lambda o: save(o.finance, name="money"), ["account.changed", "grant.changed"]),
    "disband": (lambda o: o.finance.delete(), ["account.changed", "grant.removed"]),
    "delete": (lambda o: o.ann.delete(), ["account.removed"]),
    "nothing": (lambda o: save(o.ann, first_name="Ann"), []),
}
SILENT = {
    "update": (lambda o: Rule.objects.update(allow_self=True), "rule.changed"),
    "bulk": (lambda o: Grant.objects.bulk_create([Grant(user=o.ann, scope="*")]), "grant.added"),
    "sql grant": (lambda o: sql("DELETE FROM agentweb_grant"), "grant.removed"),
    "sql membership": (lambda o: sql("DELETE FROM auth_user_groups"), "account.changed"),
    "sql status": (
        lambda o: sql("UPDATE auth_user SET is_active = false WHERE username = 'ann'"),
        "account.changed",
    ),
}


@pytest.mark.parametrize(("act", "kinds"), SIGNALLED.values(), ids=SIGNALLED)
def test_a_change_is_audited_once_with_its_actor(office, act, kinds):
    with office.as_admin(), transaction.atomic():
        act(office)
    audit_differences()

    assert sorted(office.news()) == [(kind, "root") for kind in kinds]


@pytest.mark.parametrize(("act", "kind"), SILENT.values(), ids=SILENT)
def test_a_change_that_sends_no_signal_is_found_and_laid_to_nobody(office, act, kind):
    act(office)

    with office.as_admin():
        office.sales.delete()
    audit_differences()

    assert office.news() == [(kind, None)]


def test_undoing_an_unseen_change_does_not_hide_it(office):
    Rule.objects.update(allow_self=True)

    with office.as_admin():
        office.rule.save()

    assert office.news() == [("rule.changed", None), ("rule.changed", "root")]
    assert [entry.details["after"]["allow_self"] for entry in office.entries()] == [True, False]


def test_a_change_that_is_rolled_back_leaves_no_entry(office):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        save(office.rule, count=2)
        raise ZeroDivisionError
    audit_differences()

    assert office.news() == []


def test_reactivating_an_account_brings_no_token_back(office):
    accounts.create_token(office.ann, name="laptop", actor=None)
    User.objects.filter(pk=office.ann.pk).update(is_active=False)

    save(office.ann, is_active=True)

    assert not ApiToken.objects.exists()


def test_a_rules_times_are_recorded_as_a_policy_spells_them(office):
    save(office.rule, expires_after=timedelta(days=1))

    assert office.entries()[0].details["after"]["expires_after"] == "24h"
