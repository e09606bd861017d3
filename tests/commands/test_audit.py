import csv
import io
import json
from contextlib import contextmanager

import pytest
from django.core.management import CommandError
from django.db import DatabaseError, connection, transaction

from agentweb import Preview, tool
from agentweb.actions.change import change
from agentweb.actions.erasure import erase_person
from agentweb.models import AuditEntry, AuditHead
from agentweb.models.guards import install_guards, remove_guards
from agentweb.policy.chain import verify_chain
from agentweb.policy.trail import PAGE
from tests.support.model import calls, says

CHANGES = {
    "created_at": "2020-01-01T00:00Z",
    "kind": "other",
    "actor": "9",
    "subject": "9",
    "call": "00000000-0000-0000-0000-000000000001",
    "tool": "other",
    "outcome": "failed",
    "payload_digest": "0" * 64,
    "digest": "0" * 64,
    "payload": "{}",
    "salt": "0" * 32,
}


def append(count, subject=70):
    with change(actor=None) as effects:
        for number in range(count):
            effects.record("test.happened", {"n": number}, subject=subject)


@pytest.fixture
def trail(db):
    append(6)
    return lambda number: AuditEntry.objects.filter(number=number)


@contextmanager
def unguarded():
    """As the database's owner could."""
    with transaction.atomic():
        remove_guards(connection)
        yield
        install_guards(connection)


def exported(run, *filters):
    return list(map(json.loads, run("audit", "export", "--format=jsonl", *filters).splitlines()))


def test_an_empty_trail_and_a_grown_one_verify_against_a_saved_head(run):
    empty = run("audit", "head")
    assert "Entries: 0" in run("audit", "verify", "--head", empty)
    append(3)
    early = run("audit", "head")
    append(PAGE * 2 - 3)

    assert f"Head: {run('audit', 'head')}" in run("audit", "verify", "--head", early)


def test_the_database_refuses_every_change_but_erasure(trail):
    for field, value in [*CHANGES.items(), ("number", 99)]:
        for erasing in ({}, {"payload": "", "salt": ""}):
            with pytest.raises(DatabaseError, match="append-only"):
                trail(3).update(**erasing | {field: value})
    table = AuditEntry._meta.db_table
    other_way = {
        "sqlite": f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}",
        "postgresql": f"TRUNCATE {table}",
    }
    for statement in (f"DELETE FROM {table}", other_way[connection.vendor]):
        with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(statement)

    assert verify_chain().head.number == 6


@pytest.mark.parametrize("field", CHANGES)
@pytest.mark.parametrize("number", [1, 6])
def test_a_changed_field_is_found(run, trail, field, number):
    with unguarded():
        trail(number).update(**{field: CHANGES[field]})

    with pytest.raises(CommandError, match=f"^Entry {number} (was changed|has a changed payload)"):
        run("audit", "verify")


def test_text_moved_between_the_salt_and_the_payload_is_found(run, trail):
    entry = trail(3).get()
    with unguarded():
        trail(3).update(salt=entry.salt[:-1], payload=entry.salt[-1] + entry.payload)

    with pytest.raises(CommandError, match="Entry 3 has a changed payload"):
        run("audit", "verify")


def test_a_value_of_the_wrong_type_is_named_like_any_change(run, trail):
    garbage = {"sqlite": "nonsense", "postgresql": "0" * 32}[connection.vendor]
    with unguarded(), connection.cursor() as cursor:
        cursor.execute("UPDATE agentweb_auditentry SET call = %s WHERE number = 4", [garbage])

    with pytest.raises(CommandError, match="^Entry 4 "):
        run("audit", "verify")


@pytest.mark.parametrize("number", [1, 3, 6])
def test_a_removed_entry_is_found(run, trail, number):
    with unguarded():
        trail(number).delete()

    with pytest.raises(CommandError, match=f"Entry {number} is missing"):
        run("audit", "verify")


def test_only_a_saved_head_exposes_a_tail_cut_along_with_the_head_row(run, trail):
    saved = run("audit", "head")
    AuditHead.objects.update(number=5, digest=trail(5).get().digest)
    with pytest.raises(CommandError, match="Entry 6 lies past the head row"):
        run("audit", "verify")
    with unguarded():
        trail(6).delete()

    assert "intact" in run("audit", "verify")
    with pytest.raises(CommandError, match="Entry 6 is missing.*the saved head is at 6"):
        run("audit", "verify", "--head", saved)
    append(2)
    with pytest.raises(CommandError, match="Entry 6 differs from the saved head"):
        run("audit", "verify", "--head", saved)


def test_a_wrong_key_says_so(run, trail, configure):
    configure(audit_key="another")

    with pytest.raises(CommandError, match="the key is wrong"):
        run("audit", "verify")


def test_blanking_needs_a_later_erasure_of_that_entrys_own_person(run, trail):
    run("audit", "erase", "key:70")
    assert "erased: 6" in run("audit", "verify")
    append(1)
    append(1, subject=71)
    run("audit", "erase", "71")

    trail(8).update(payload="", salt="")

    with pytest.raises(CommandError, match="Entry 8 was blanked"):
        run("audit", "verify")


def test_entries_may_be_added_and_erased_while_it_verifies(db):
    append(PAGE + 5)
    meanwhile = iter([lambda: erase_person("70", actor=None), lambda: append(3)])

    verified = verify_chain(progress=lambda count: next(meanwhile)())

    assert (verified.head.number, verified.erased) == (PAGE + 6, 5)


def test_an_export_has_each_entry_once_in_both_formats(run):
    append(PAGE + 1)

    rows = list(csv.DictReader(io.StringIO(run("audit", "export", "--format", "csv"))))

    assert [json.loads(row["details"])["n"] for row in rows] == list(range(PAGE + 1))
    assert [each["digest"] for each in exported(run)] == [row["digest"] for row in rows]


def test_no_cell_is_a_formula(run, user):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"]
    with change(actor=user("@ann")) as effects:
        for name in names:
            effects.record("test.happened", {}).tool = name

    rows = list(csv.DictReader(io.StringIO(run("audit", "export", "--event", "test"), newline="")))

    assert [(row["actor_name"], row["tool"]) for row in rows] == [("'@ann", f"'{n}") for n in names]


def test_exports_are_filtered_and_mask_old_and_new_sensitive_values(run, model, chat, approver):
    @tool(domain="bank", sensitive=["iban"])
    def pay(iban: str, amount: int) -> str:
        return f"Paid {amount} to {iban}"

    pay.preview(lambda iban: Preview(title=f"Pay {iban.lower()}", facts={"to": iban}))
    model.script(calls("pay", iban="DE-FIRST", amount=77), says("Paid."))
    chat.send()
    request = chat.owner.edit(chat.only_request(), iban="DE-SECOND")
    approver.approve(request)
    chat.owner.wait_for(request, "succeeded")

    for format in ("csv", "jsonl"):
        text = run("audit", "export", "--format", format).upper()
        assert "DE-FIRST" not in text and "DE-SECOND" not in text
    [paid] = exported(run, "--tool", "pay", "--outcome", "succeeded", "--call", request["id"])
    assert (paid["details"]["result"], paid["subject_name"]) == ("Paid 77 to •••", "agent")
    his = exported(run, "--person", "approver", "--event", "request")
    assert [each["event"] for each in his] == ["request.voted", "request.approved"]
    assert paid in exported(run, "--since", paid["time"], "--until", paid["time"][:10])
    assert paid not in exported(run, "--until", paid["time"])


def test_a_number_is_not_taken_for_the_key_of_a_present_user(run, user):
    with pytest.raises(CommandError, match="no user called"):
        run("audit", "erase", user("ann").pk)
    with pytest.raises(CommandError, match="No user has or had the key"):
        run("audit", "erase", "key:987654")


def test_on_a_terminal_erasure_asks_first(run, user, monkeypatch):
    user("ann")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda question: "no")

    with pytest.raises(CommandError, match="Nothing was erased"):
        run("audit", "erase", "ann")

    assert "Entries blanked: 1" in run("audit", "erase", "ann", "--yes")
