import pytest
from django.contrib.auth import get_user_model

from agentweb.actions import accounts
from agentweb.models import AuditEntry, Grant
from agentweb.policy.access import access_of

JSON = {"Accept": "application/json"}


@pytest.fixture
def fran(tools, group):
    user = accounts.add_user("fran", password=None, groups=["finance"], admin=False, actor=None)
    Grant.objects.create(group=group("finance"), scope="domain:bank", can="use")
    return user


def new_grant(scope, can):
    return {"agentweb_grants-0-scope": scope, "agentweb_grants-0-can": can}


def test_a_grant_saved_on_the_users_page_is_audited_and_explained(boss, fran):
    page = f"/admin/auth/user/{fran.pk}/change/"

    assert boss.submit(page, **new_grant("pay", "deny")).status_code == 302

    rows = boss.rows(page)
    from_group = "Use on domain:bank, from the group finance"
    assert f"balance bank Use {from_group}" in rows
    assert f"pay bank Denied Deny on pay, the user's own grant {from_group}" in rows
    assert "get_order orders No access No grant reaches it." in rows
    entry = AuditEntry.objects.latest("number")
    assert (entry.kind, entry.details["by"], entry.subject) == ("grant.added", "boss", str(fran.pk))


def test_a_grant_saved_on_the_groups_page_reaches_its_members(boss, fran, group):
    page = f"/admin/auth/group/{group('finance').pk}/change/"

    boss.submit(page, **new_grant("pay", "approve"))

    assert access_of(fran.pk).may("approve", "pay", "bank")
    assert any(row.startswith("pay bank Approve") for row in boss.rows(page))


def test_a_misspelt_scope_or_a_repeated_grant_is_refused(boss, fran):
    page = f"/admin/auth/user/{fran.pk}/change/"
    assert "Did you mean “balance”?" in boss.submit(page, **new_grant("balanse", "use")).text

    Grant.objects.create(user=fran, scope="pay", can="use")
    again = {"agentweb_grants-1-scope": "pay", "agentweb_grants-1-can": "use"}
    assert boss.submit(page, **again).status_code == 200
    assert boss.submit("grant/add/", user=fran.pk, scope="pay").status_code == 200
    assert "Choose a user or a group" in boss.submit("grant/add/", scope="pay").text
    assert Grant.objects.filter(user=fran).count() == 1


def test_someone_who_may_only_change_users_can_neither_see_nor_give_grants(staff, fran):
    clerk, page = staff("change_user"), f"/admin/auth/user/{fran.pk}/change/"
    forms = {"agentweb_grants-TOTAL_FORMS": 1, "agentweb_grants-INITIAL_FORMS": 0}

    clerk.submit(page, **forms, **new_grant("*", "approve"))

    assert "Effective access" not in clerk.read(page)
    assert not Grant.objects.filter(user=fran).exists()


def test_the_grid_shows_effective_access_and_none_for_the_inactive(boss, fran):
    Grant.objects.create(user=fran, scope="pay", can="approve")
    assert boss.rows("grant/grid/", tool="bank") == [
        "boss No access No access",
        "fran Use Use, approve , own grant",
    ]

    fran.is_active = False
    fran.save()

    assert boss.rows("grant/grid/", tool="bank", user="fr") == ["fran Inactive No access No access"]


def test_the_grid_pages_both_ways_and_keeps_its_place(boss, fran, monkeypatch):
    monkeypatch.setattr("agentweb.admin.grants.COLUMNS", 1)
    get_user_model().objects.bulk_create(get_user_model()(username=f"a{n}") for n in range(20))

    page = boss.get("grant/grid/", {"tool": "bank", "page": 2, "tools": 2}).context

    assert [user.username for user in page["users"].rows] == ["boss", "fran"]
    assert [listing.tool.name for listing in page["tools"].rows] == ["pay"]
    assert (page["tools"].previous, page["tools"].next) == ("?tool=bank&page=2&tools=1", "")


def test_a_cell_sets_only_that_users_own_grants_on_that_tool(boss, fran):
    cell = f"grant/cell/?user={fran.pk}&tool=pay"

    assert "Denied" in boss.post(cell, {"can": ["deny", "approve"]}, headers=JSON).json()["cell"]
    assert ">Use<" in boss.post(cell, {}, headers=JSON).json()["cell"]
    assert boss.post(cell, {"can": "own"}).status_code == 422

    assert [grant.scope for grant in Grant.objects.all()] == ["domain:bank"]
    assert AuditEntry.objects.filter(kind="grant.removed", actor=boss.user.pk).count() == 2


@pytest.mark.parametrize("query", ["user=x&tool=pay", "user=99999999999999999999999", "tool=pay"])
def test_a_cell_that_does_not_exist_is_not_found(boss, fran, query):
    assert boss.get(f"grant/cell/?{query}").status_code == 404
