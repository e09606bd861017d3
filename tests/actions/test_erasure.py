import pytest
from django.apps import apps
from django.contrib.auth.models import User

from agentweb import Preview, tool
from agentweb.actions import summaries
from agentweb.actions.change import change
from agentweb.actions.erasure import erase_person
from agentweb.actions.errors import Conflict
from agentweb.models import AuditEntry, Call, Rule, SearchBlock
from agentweb.policy.chain import verify_chain
from agentweb.policy.durations import parse_duration
from agentweb.policy.standing import standing_of
from tests.support.model import calls, says


@pytest.fixture(autouse=True)
def _tools():
    @tool(domain="bank", resource="account:{to}", sensitive=["to"])
    def pay(to: str, amount: int) -> str:
        return f"Paid {to}"

    pay.preview(lambda to: Preview(title=f"Pay {to}", facts={"to": to}))

    @tool(domain="bank", effect="read")
    def look_up(name: str) -> str:
        return name


def tables_with(word):
    """Every table, so that one added later cannot keep personal data unnoticed."""
    return {
        model.__name__
        for model in apps.get_models()
        if word in str(list(model._base_manager.values())).casefold()
    }


def pays(model, chat, approver, to, amount=5):
    model.script(calls("pay", to=to, amount=amount), says("Paid."))
    chat.send()
    approver.approve(chat.only_request())
    chat.settled()


@pytest.mark.parametrize("deleted_first", [False, True])
def test_nothing_of_a_requester_remains(model, person, approver, deleted_first):
    zelda = person("zelda", use="*")
    key, chat = str(zelda.user.pk), zelda.chat()
    model.script(calls("look_up", name="zelda"), calls("pay", to="zelda-1", amount=5), says("No."))
    chat.send("I am zelda")
    approver.reject(zelda.edit(chat.only_request(), to="zelda-2"), reason="Not for zelda")
    chat.settled()
    pays(model, chat, approver, "zelda-3")
    with change(actor=None) as effects:
        for _ in range(SearchBlock.SIZE):
            effects.record("test.happened", {})
    summaries.finish_summaries()
    if deleted_first:
        zelda.user.delete()
    assert {"AuditEntry", "Call", "Revision", "Vote", "SearchTerm"} <= tables_with("zelda")

    blanked = erase_person(key, delete_account=True, actor=None)

    assert tables_with("zelda") == set()
    assert verify_chain().erased == blanked
    assert sorted(Call.objects.values_list("state", flat=True)) == ["rejected", "succeeded"]
    assert len(approver.calls("succeeded")) == 1


@pytest.mark.parametrize("deleted_first", [False, True])
def test_an_approvers_reason_goes_and_the_request_stays(model, chat, approver, deleted_first):
    model.script(calls("pay", to="bob", amount=5), says("No."))
    chat.send()
    approver.reject(chat.only_request(), reason="migraine")
    chat.settled()
    key = str(approver.user.pk)
    if deleted_first:
        approver.user.delete()

    erase_person(key, actor=None)

    # The model was told the reason, in a conversation that is the requester's.
    assert tables_with("migraine") == {"Message"}
    assert Call.objects.get().arguments == {"to": "bob", "amount": 5}
    assert AuditEntry.objects.get(kind="request.opened").payload
    assert User.objects.filter(pk=key).exists() != deleted_first
    assert verify_chain().erased


def test_an_unsettled_request_stops_it(model, chat, agent):
    model.script(calls("pay", to="bob", amount=5))
    chat.send()

    with pytest.raises(Conflict, match=chat.only_request()["id"]):
        erase_person(str(agent.user.pk), actor=None)

    assert (chat.states(), verify_chain().erased) == (["pending"], 0)


def test_erasure_does_not_reset_a_sum(model, chat, approver, person):
    condition = {"field": "amount", "op": ">", "value": "500", "sum_over": parse_duration("1h")}
    rule = Rule.objects.create(name="Large", scope="pay", count=2, **condition)
    pays(model, chat, approver, "bob", 400)
    erase_person(str(chat.owner.user.pk), actor=None)

    model.script(calls("pay", to="bob", amount=400))
    person("other", use="*").chat().send()

    assert [need.rule for need in standing_of(Call.objects.get(state="pending")).needs] == [rule]
