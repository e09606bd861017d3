from datetime import timedelta

import pytest

from agentweb.models import ApiToken, Assistant, AuditEntry, Budget, Rule

RULE = {"name": "Large", "scope": "pay", "field": "amount", "op": ">", "value": "500"}


def test_a_rules_durations_are_typed_and_shown_as_in_the_policy_file(boss, tools):
    boss.submit("rule/add/", **RULE, sum_over="24h", expires_after="90m")

    rule = Rule.objects.get()
    assert (rule.sum_over, rule.expires_after) == (timedelta(days=1), timedelta(minutes=90))
    assert boss.form(f"rule/{rule.pk}/change/")["expires_after"] == "90m"
    assert "amount > 500, summed over 24h" in boss.read("rule/")
    assert AuditEntry.objects.get(kind="rule.added").details["by"] == "boss"


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"expires_after": "3600"}, "expires_after"),
        ({"value": "lots"}, "value"),
        ({"scope": "domain:nowhere"}, "scope"),
        ({"escalate_after": "1h"}, "escalate_to"),
        ({"count": "0"}, "count"),
    ],
)
def test_a_wrong_rule_is_refused_at_its_field(boss, tools, wrong, field):
    response = boss.submit("rule/add/", **RULE | wrong)

    assert list(response.context["adminform"].form.errors) == [field]
    assert not Rule.objects.exists()


def test_a_budget_has_one_holder(boss, group):
    finance = group("finance").pk
    boss.submit("budget/add/", user=boss.user.pk, group=finance, tokens_per_day=1)
    boss.submit("budget/add/", group=finance, tokens_per_day=5000)

    assert [str(budget) for budget in Budget.objects.all()] == ["finance: 5,000"]


def test_an_assistants_scopes_are_lines_and_its_model_is_checked(boss, tools):
    wrong = boss.submit("assistant/add/", name="Teller", scopes="pya", model="gpt")
    boss.submit("assistant/add/", name="Teller", scopes="pay\r\n\r\n domain:orders ")

    assert set(wrong.context["adminform"].form.errors) == {"scopes", "model"}
    teller = Assistant.objects.get()
    assert teller.scopes == ["pay", "domain:orders"]
    boss.submit(f"assistant/{teller.pk}/change/")
    assert not AuditEntry.objects.filter(kind="assistant.changed").exists()
    boss.submit(f"assistant/{teller.pk}/change/", scopes="")
    assert Assistant.objects.get().scopes == []


@pytest.mark.parametrize("by_list", [True, False])
def test_a_revoked_token_stops_working_and_that_is_audited(boss, agent, by_list):
    token = ApiToken.objects.get()
    assert token.digest not in boss.html(f"apitoken/{token.pk}/change/")

    if by_list:
        boss.post("apitoken/", {"action": "revoke", "_selected_action": token.pk})
    else:
        boss.post(f"apitoken/{token.pk}/delete/", {"post": "yes"})

    assert agent.get("tool-calls").status_code == 401
    assert AuditEntry.objects.get(kind="token.revoked").details["by"] == "boss"
