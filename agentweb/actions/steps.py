"""What the job that holds a conversation's lease records, step by step."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model

from agentweb.actions import notes, transcript
from agentweb.actions.calls import Outcome, end_read, open_calls
from agentweb.actions.change import Effects, change
from agentweb.actions.drafts import Draft
from agentweb.actions.window import load_window, window_size
from agentweb.conf import conf
from agentweb.llm.transcript import ProviderError, Response
from agentweb.models import Assistant, Call, Conversation, Message, State, Step, User
from agentweb.models.prepared import Prepared, Slot
from agentweb.policy.access import Access, access_of
from agentweb.policy.budgets import spent_budget
from agentweb.policy.catalogue import Catalogue, current_catalogue, site_model
from agentweb.toolkit.values import storable

Role = Message.Role


class LeaseLost(Exception):
    """The turn was stopped, or taken over. This job may add nothing more."""


@dataclass
class Begun:
    """A step that the model is about to be asked for, with all that asking needs."""

    lease: UUID
    conversation: Conversation
    user: User
    access: Access
    catalogue: Catalogue
    assistant: Assistant | None
    history: list[Message]
    message_id: UUID
    position: int
    record: Step


_user = Prepared(
    lambda: get_user_model()._default_manager.filter(pk=Slot("id", get_user_model()._meta.pk))
)


def claim_turn(conversation_id: UUID, lease: UUID) -> Begun | None:
    """None if there is nothing to do, or another job is doing it."""
    with change(actor=None) as effects:
        conversation = effects.lock(conversation_id)
        if not conversation.busy or conversation.lease:
            return None
        conversation.lease, conversation.lease_expires_at = lease, effects.lease_end
        return _go_on(effects, conversation, answer=True)


def assign_assistant(step: Begun, assistant: Assistant | None) -> None:
    with _held(step) as (effects, conversation):
        conversation.assistant = step.conversation.assistant = step.assistant = assistant
        step.record.model = _model_name(assistant)
        effects.save(conversation)


def start_reads(step: Begun, drafts: Sequence[Draft]) -> list[Call]:
    """Record reads whose arguments are complete, while the response goes on."""
    with _held(step) as (effects, conversation):
        # The step's failure may have overtaken this on another thread, and kept the lease.
        if conversation.length != step.position + 1:
            raise LeaseLost
        return open_calls(effects, conversation, drafts, requester=step.user, step=step.message_id)


def record_response(
    step: Begun, response: Response, drafts: Sequence[Draft], offered: list[str]
) -> tuple[list[Call], Begun | None]:
    """Store a complete response and its remaining calls. With no calls, go on to the next step."""
    answer = response.message
    data = {
        "calls": [asdict(call) for call in answer.calls],
        "reasoning": response.reasoning,
        "native": answer.native,
    }
    with _held(step) as (effects, conversation):
        message = _end_stream(effects, conversation, step, answer.text, Message.State.COMPLETE)
        message.data = storable({key: value for key, value in data.items() if value})
        sent = message.text + json.dumps(message.data.get("calls", ""), ensure_ascii=False)
        message.tokens = transcript.estimate_tokens(sent + message.data.get("reasoning", ""))
        conversation.offered = offered
        if not answer.calls:
            return [], _go_on(effects, conversation, step, wake=False)

        step.history.append(message)
        conversation.open_step = message.pk
        conversation.turn_calls += len(answer.calls)
        calls = open_calls(effects, conversation, drafts, requester=step.user, step=message.pk)
        return calls, None


def record_reads(step: Begun, ended: Sequence[tuple[Call, Outcome]]) -> None:
    with _held(step) as (effects, _):
        for call, outcome in ended:
            end_read(effects, call, outcome)


def finish_step(
    step: Begun, ended: Sequence[tuple[Call, Outcome]], *, direct: Call | None
) -> Begun | None:
    """Record the step's last reads, then go on or wait. `direct` may answer the user itself."""
    with _held(step) as (effects, conversation):
        for call, outcome in ended:
            end_read(effects, call, outcome)
        if direct and direct.state == State.SUCCEEDED:
            transcript.tell(effects, conversation, [direct])
            tokens = transcript.estimate_tokens(direct.result)
            answer = Message(role=Role.ASSISTANT, text=direct.result, tokens=tokens)
            transcript.append(effects, conversation, answer)
            return _go_on(effects, conversation, step, wake=False)
        return _go_on(effects, conversation, step, wake=True)


def fail_step(step: Begun, text: str, note: str, detail: str = "") -> Begun | None:
    """End the turn with its cause and a Retry button. `text` is what had been streamed."""
    with _held(step) as (effects, conversation):
        if transcript.abandon_step(effects, conversation):
            _end_stream(effects, conversation, step, text, Message.State.BROKEN)
        transcript.append_note(effects, conversation, note, is_error=True, detail=storable(detail))
        following = _go_on(effects, conversation, step, wake=False)
        conversation.can_retry = following is None and conversation.open_step is None
        return following


def record_provider_failure(step: Begun, text: str, error: ProviderError) -> Begun | None:
    """Try again with less if the prompt was too long; otherwise end the turn."""
    with _held(step) as (effects, conversation):
        step.record.failure = error.kind
        if error.kind == "attachment":
            conversation.attachments_start = conversation.length
        if error.kind == "too_long" and _shrink_window(conversation, step):
            transcript.abandon_step(effects, conversation)
            _end_stream(effects, conversation, step, "", Message.State.BROKEN)
            conversation.turn_steps -= 1
            return _go_on(effects, conversation, step, answer=True)
        return fail_step(step, text, notes.PROVIDER_FAILURES[error.kind], error.detail)


def record_stopped_step(step: Begun, text: str) -> None:
    """Keep what a stopped answer cost, and what its reader saw. The model never gets it."""
    with change(actor=None) as effects:
        conversation = effects.lock(step.conversation.pk)
        if Step.objects.filter(pk=step.record.pk).exists():
            return
        # Also if its message is gone: deleting a conversation must not give tokens back.
        step.record.failure, step.record.user_id = "stopped", conversation.owner_id
        effects.save(step.record)
        stopped = conversation.messages.filter(pk=step.message_id, state=Message.State.BROKEN)
        if message := stopped.first():
            message.text = storable(text)
            effects.save(message)


@contextmanager
def _held(step: Begun) -> Iterator[tuple[Effects, Conversation]]:
    with change(actor=None) as effects:
        conversation = effects.lock(step.conversation.pk)
        if conversation.lease != step.lease:
            raise LeaseLost
        yield effects, conversation


def _go_on(
    effects: Effects,
    conversation: Conversation,
    last: Begun | None = None,
    *,
    wake: bool = False,
    answer: bool = False,
) -> Begun | None:
    """Begin the next step, or let the conversation rest. `answer`: the model is owed a say."""
    if answer and conversation.open_step:
        answer, wake = False, True
    user = last.user if last else next(iter(_user(id=conversation.owner_id)), None)
    while answer or transcript.move_on(effects, conversation, wake=wake):
        catalogue = current_catalogue()
        if not (limit := _reached_limit(conversation, user, catalogue)):
            return _begin(effects, conversation, user, catalogue, last.history if last else ())
        transcript.append_note(effects, conversation, limit[0], is_error=True, **limit[1])
        answer = wake = False
    transcript.rest(effects, conversation)
    return None


def _begin(
    effects: Effects,
    conversation: Conversation,
    user: User,
    catalogue: Catalogue,
    known: Sequence[Message],
) -> Begun:
    assert conversation.lease and conversation.turn
    assistant = catalogue.assistant(conversation.assistant_id)
    model = _model_name(assistant)
    history = load_window(effects, conversation, model, known)
    position = conversation.length
    message = Message(role=Role.ASSISTANT, state=Message.State.STREAMING, created_at=effects.now)
    transcript.append(effects, conversation, message)
    conversation.turn_steps += 1
    record = Step(
        id=message.pk, user_id=user.pk, turn=conversation.turn, model=model, created_at=effects.now
    )
    return Begun(
        lease=conversation.lease,
        conversation=conversation,
        user=user,
        access=access_of(user.pk),
        catalogue=catalogue,
        assistant=assistant,
        history=history,
        message_id=message.pk,
        position=position,
        record=record,
    )


def _end_stream(
    effects: Effects, conversation: Conversation, step: Begun, text: str, state: str
) -> Message:
    message = Message(
        id=step.message_id,
        conversation_id=conversation.pk,
        position=step.position,
        role=Role.ASSISTANT,
        state=state,
        text=storable(text),
        created_at=step.record.created_at,
    )
    effects.save(message)
    effects.save(step.record)
    conversation.turn_tokens += step.record.input_tokens + step.record.output_tokens
    return message


def _shrink_window(conversation: Conversation, step: Begun) -> bool:
    model = step.record.model
    sent = min(sum(message.tokens for message in step.history), window_size(conversation, model))
    question = next(each for each in reversed(step.history) if each.role == Role.USER)
    # With only the question left, a small window shortens nothing and would starve later turns.
    if sent <= question.tokens:
        conversation.window_tokens.pop(model, None)
        return False
    conversation.window_tokens[model] = max(sent * 6 // 10, question.tokens)
    return True


def _model_name(assistant: Assistant | None) -> str:
    return assistant.model if assistant and assistant.model else site_model()


def _reached_limit(
    conversation: Conversation, user: User | None, catalogue: Catalogue
) -> tuple[str, Mapping[str, Any]] | None:
    if user is None or not user.is_active:
        return notes.OWNER_GONE, {}
    failures = max(conversation.turn_failures.values(), default=0)
    for used, limit, note in (
        (failures, conf.equal_failures, notes.EQUAL_FAILURES),
        (conversation.turn_steps, conf.steps_per_turn, notes.STEP_LIMIT),
        # At the limit itself the model may still answer from what it has.
        (conversation.turn_calls - 1, conf.calls_per_turn, notes.CALL_LIMIT),
        (conversation.turn_tokens, conf.tokens_per_turn, notes.TOKEN_LIMIT),
    ):
        if used >= limit:
            return note, {"limit": f"{limit:,}"}
    if budget := spent_budget(user, catalogue.budgets):
        values = {"limit": f"{budget.tokens_per_day:,}", "holder": str(budget.holder)}
        return notes.BUDGET_SPENT, values
    return None
