import pytest

from agentweb.actions.identities import account_for, set_groups
from agentweb.models import AuditEntry

CLAIMS = {"iss": "https://id.example.com", "sub": "1", "preferred_username": "fran"}


def test_the_same_subject_at_another_issuer_is_someone_else(db):
    fran = account_for(CLAIMS)

    assert account_for(CLAIMS | {"preferred_username": "renamed"}) == fran
    assert account_for(CLAIMS | {"iss": "https://other.example.com"}).username == "fran-2"


@pytest.mark.parametrize(
    "wish", ["Fran Smith", "<b>\0\n", "王芳", "ｆｒａｎ", "x" * 500, 7], ids=repr
)
def test_any_name_becomes_a_valid_one(db, wish):
    account_for(CLAIMS | {"preferred_username": wish}).full_clean()


@pytest.mark.parametrize(
    ("claims", "address"),
    [
        ({"email": "a@example.com"}, "a@example.com"),
        ({"email": "a@example.com", "email_verified": False}, ""),
        ({"email": "a@example.com\nBcc: b@example.com"}, ""),
    ],
)
def test_only_a_credible_address_is_kept(db, claims, address):
    assert account_for(CLAIMS | claims).email == address


@pytest.mark.parametrize(
    ("names", "after"),
    [(None, {"support"}), ({"ap": "finance", "care": "support"}, {"by-hand"})],
)
def test_the_provider_decides_every_group_or_the_mapped_ones(group, names, after):
    fran = account_for(CLAIMS)
    group("support")
    fran.groups.set([group("finance"), group("by-hand")])

    set_groups(fran, ["support", "no-such-group"], names)

    assert {each.name for each in fran.groups.all()} == after
    assert set(AuditEntry.objects.latest("number").details["after"]["groups"]) == after
