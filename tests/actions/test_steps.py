from uuid import uuid4

import pytest
from django.contrib.auth.models import User

from agentweb.actions import conversations, steps
from agentweb.actions.drafts import Draft
from agentweb.llm.transcript import ProviderError
from agentweb.models import Call


def test_an_early_read_that_arrives_after_its_step_failed_is_not_recorded(db, monkeypatch):
    # No server's job may take this turn.
    monkeypatch.setattr("agentweb.actions.change.Effects.enqueue", lambda *args: None)
    monkeypatch.setattr(conversations.turn_opened, "send", lambda *args, **kwargs: None)
    ann = User.objects.create(username="ann")
    conversation = conversations.start_conversation(actor=ann)
    conversations.send_message(conversation.pk, "First", actor=ann)
    step = steps.claim_turn(conversation.pk, uuid4())
    conversations.send_message(conversation.pk, "Queued", actor=ann)
    assert steps.record_provider_failure(step, "", ProviderError("broken", "")).lease == step.lease

    with pytest.raises(steps.LeaseLost):
        steps.start_reads(step, [Draft(uuid4(), "search_tools")])

    assert not Call.objects.exists()
