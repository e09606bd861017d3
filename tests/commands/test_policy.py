import re
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentweb.actions.policy_file import apply_policy
from agentweb.models import AuditEntry, Grant, Rule
from agentweb.policy.file import export_policy
from agentweb.policy.rules import OPERATORS, as_number
from tests.support.model import calls, says

POLICY = """\
[[grant]]
group = "support"
scope = "*"
can = "use"

[[grant]]
user = "fran"
scope = "domain:orders"
can = "approve"

[[rule]]
name = "Très grand"
scope = "refund_order"
when = { field = "amount", op = ">", value = 500, sum_over = "24h" }
approvers = "finance"
count = 2
allow_self = false
expires_after = "24h"
escalate = { after = "1h", to = "managers" }
"""


@pytest.fixture
def apply(run, user, tmp_path):
    user("fran")

    def apply(content, *options):
        path = tmp_path / "policy.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run("policy", "apply", path, *options)

    return apply


def test_an_applied_file_is_exported_as_it_was_written(apply, run):
    assert '+ grant group = "support", scope = "*", can = "use"' in apply(POLICY)
    assert "“finance” is new, so it is empty" in run.warnings

    assert run("policy", "export") == POLICY
    rule = Rule.objects.get()
    assert (rule.value, rule.sum_over, rule.escalate_to.name) == ("500", timedelta(1), "managers")


def test_only_rows_that_differ_are_touched_and_audited(apply):
    apply(POLICY)
    rule, kept, last = Rule.objects.get(), Grant.objects.get(can="use"), AuditEntry.objects.count()

    output = apply(POLICY.replace("count = 2", "count = 3").replace('"approve"', '"deny"'))

    assert '~ rule name = "Très grand": count = 3 (was count = 2)' in output
    assert '- grant user = "fran", scope = "domain:orders", can = "approve"' in output
    assert (Rule.objects.get(count=3), Grant.objects.get(can="use")) == (rule, kept)
    kinds = AuditEntry.objects.filter(number__gt=last).values_list("kind", flat=True)
    assert sorted(kinds) == ["grant.added", "grant.removed", "rule.changed"]


def test_a_dry_run_shows_the_same_changes_and_makes_none(apply):
    entries = AuditEntry.objects.count()

    shown = apply(POLICY, "--dry-run")

    assert (Group.objects.count(), export_policy(), AuditEntry.objects.count()) == (0, "", entries)
    assert shown.splitlines()[:-1] == apply(POLICY).splitlines()[:-1]


def test_a_failure_half_way_leaves_the_old_policy(apply, monkeypatch):
    apply(POLICY)
    monkeypatch.setattr(Rule, "save", lambda rule: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        apply('[[rule]]\nname = "All"\nscope = "*"')

    assert export_policy() == POLICY


def test_a_file_with_no_grants_says_that_nobody_has_access(apply, run):
    apply(POLICY)

    apply("")

    assert export_policy() == "" and "nobody can use" in run.warnings


@pytest.mark.parametrize(
    "saved",
    [
        POLICY.replace("\n", "\r\n").encode("utf-8-sig"),
        POLICY.replace("\n", "\r\n").encode("utf-16"),
        POLICY.replace("500", '"500"').replace("= 2\n", '= "2"\n').replace("false", '"False"'),
        POLICY.replace("500", "500.00").replace('"24h"', '"1d"').replace('"1h"', '"60 m"'),
        POLICY.replace('"finance"', '" finance "') + POLICY[: POLICY.index("\n\n")],
    ],
    ids=["Notepad", "PowerShell", "quoted", "respelled", "padded and repeated"],
)
def test_a_file_as_people_save_it_is_the_same_policy(apply, saved):
    apply(saved)

    assert export_policy() == POLICY
    assert apply(POLICY).startswith("Nothing changes")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("[[rule]]", "[[rules]]", "“rules” is not a known key. Did you mean “rule”?"),
        ("[[rule]]", "[rule]", "in double brackets"),
        ("count", "cuont", "rule 1 (Très grand): “cuont” is not a known key"),
        ("sum_over", "sum", "“when.sum” is not a known key"),
        ('"*"', '"orders"', "grant 1, scope: No tool is in the scope “orders”. Did you mean “dom"),
        ('"refund_order"', '"refund"', "(Très grand), scope: No tool"),
        ('"fran"', '"frank"', "grant 2, user: there is no user called “frank”. Did you mean “fr"),
        ('"support"', '"Support"', "grant 1, group: “Support” is nearly the name of the group"),
        ('user = "fran"', "", "grant 2: it needs either a user or a group"),
        ('"use"', '"read"', "grant 1, can: “read” is none of"),
        ('"amount"', '"amout"', "when.field: No write in this scope has"),
        ('"amount"', '"Customer"', "when.field: No write in this scope has"),
        ('">"', '"="', "when.op: The operator is one of"),
        ("500", '"1,500"', "when.value: “1,500” is not a number"),
        ("500", "nan", "when.value: it must be a finite number"),
        ("500", "1e999999", "when.value: it must be a finite number"),
        (" value = 500,", "", "when.value: it is missing"),
        ('"1h"', "3600", "escalate.after: “3600” is not a duration"),
        (', to = "managers"', "", "escalate.to: Escalation needs both"),
        ("count = 2", "count = 0", "count: it must be a whole number"),
        ("count = 2", "count = true", "count: it must be a whole number"),
        ("false", '"no"', "allow_self: it must be true or false"),
        ("Très", "\\u0000", "name: it holds a NUL"),
        ("Très", "x" * 200, "name: Ensure this value has at most 200"),
        ("count = 2", '[[rule]]\nname = "Très grand"\nscope = "*"', "has the same name"),
        ('can = "use"', "can = use", "line 4"),
    ],
)
def test_a_mistake_is_named_by_its_place_and_changes_nothing(apply, right, wrong, message):
    Grant.objects.create(group=Group.objects.create(name="support"), scope="*", can="deny")
    before = export_policy(), AuditEntry.objects.count(), Group.objects.count()

    with pytest.raises(CommandError, match=re.escape(message)):
        apply(POLICY.replace(right, wrong))

    assert (export_policy(), AuditEntry.objects.count(), Group.objects.count()) == before


def test_a_file_that_cannot_be_read_says_why(apply, run, tmp_path):
    with pytest.raises(CommandError, match="Line 12 is not UTF-8"):
        apply(POLICY.encode("cp1252"))
    with pytest.raises(CommandError, match="larger than 2 MB"):
        apply("#" * 2_000_001)
    with pytest.raises(CommandError, match="No such file"):
        run("policy", "apply", tmp_path / "absent.toml")


def test_a_number_keeps_every_digit(apply):
    apply(POLICY.replace("500", "12345678901234567890123456789.000000000000000001"))

    assert "value = 12345678901234567890123456789.000000000000000001," in export_policy()


def test_a_fact_is_a_field_and_writes_that_lack_it_are_pointed_out(apply, run):
    apply(POLICY.replace("amount", "refunded_before").replace("refund_order", "domain:orders"))

    assert "“refunded_before” was not found in cancel_order" in run.warnings


def test_rows_that_outlived_their_tool_can_be_exported_and_applied(apply, run, group):
    Grant.objects.create(group=group("support"), scope="long_gone")
    Rule.objects.create(name="Old", scope="refund_order", field="renamed", op=">", value="1")

    assert apply(run("policy", "export")).startswith("Nothing changes")
    assert "long_gone" in run.warnings and "renamed" in run.warnings


def test_the_documented_policies_apply_and_one_person_can_work_alone(model, person, shop):
    page = (Path(__file__).parents[2] / "docs" / "permissions.md").read_text()
    team, alone = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    sam = person("sam")
    apply_policy(team, actor=None)
    apply_policy(alone, actor=None)
    model.script(calls("refund_order", order_id="12345", amount="5"), says("Done."))
    chat = sam.chat()
    chat.send()

    sam.approve(chat.only_request())

    assert chat.states() == ["succeeded"]


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
names = names.map(str.strip).filter(bool)
numbers = st.decimals(-(10**25), 10**25, places=4).map(str) | st.integers().map(str)
durations = st.none() | st.timedeltas(timedelta(microseconds=1), timedelta(days=3650))
conditions = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"field": st.just("reason"), "op": st.just("=="), "value": names}),
    st.fixed_dictionaries(
        {
            "field": st.just("amount"),
            "op": st.sampled_from(list(OPERATORS)),
            "value": numbers,
            "sum_over": durations,
        }
    ),
)
rules = st.tuples(conditions, st.integers(1, 9), st.booleans(), durations, durations)


def meanings():
    rows = list(Rule.objects.order_by("name").values())
    for row in rows:
        number = as_number(row["value"])
        row.update(id=None, value=number if isinstance(number, Decimal) else row["value"])
    return rows, set(Grant.objects.values_list("group", "scope", "can"))


@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(names, st.dictionaries(names, rules, max_size=3))
def test_any_policy_survives_export_and_apply(group, holder, rules):
    apply_policy("", actor=None)
    team = group(holder)
    Grant.objects.create(group=team, scope="domain:orders", can="approve")
    for name, (condition, count, allow_self, expires, escalates) in rules.items():
        Rule.objects.create(
            **{"name": name, "scope": "refund_order", "approvers": team, **condition},
            **{"count": count, "allow_self": allow_self, "expires_after": expires},
            **{"escalate_after": escalates, "escalate_to": team if escalates else None},
        )
    before, text = meanings(), export_policy()

    assert apply_policy(text, actor=None).changes == []
    apply_policy("", actor=None)
    apply_policy(text, actor=None)

    assert (meanings(), export_policy()) == (before, text)
