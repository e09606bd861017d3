from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from agentweb import Preview, tool
from agentweb.models import Rule
from agentweb.policy.validation import check_rule, doubts_about


def test_every_mistake_in_a_rule_is_keyed_by_its_field(db):
    condition = {"field": "order_totl", "op": ">", "value": "lots"}
    times = {"expires_after": timedelta(-1), "escalate_after": timedelta(1)}

    with pytest.raises(ValidationError) as raised:
        check_rule(Rule(scope="refund_order", **condition, **times))

    errors = raised.value.message_dict
    assert errors.keys() == {"field", "value", "expires_after", "escalate_to"}
    assert "Did you mean “order_total”?" in errors["field"][0]


def test_a_fact_that_cannot_be_known_is_accepted_with_a_doubt(db):
    @tool(domain="bank")
    def pay(currency: str) -> None: ...

    @pay.preview
    def preview(currency):
        return Preview("Pay", {f"in_{currency}": 1})

    rule = Rule(scope="pay", field="in_eur", op=">", value="1")

    check_rule(rule)
    assert "“in_eur” was not found in pay" in doubts_about(rule)[0]
