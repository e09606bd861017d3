"""Parts of actions that turn drafts into calls, and record how reads end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from agentweb.actions import states
from agentweb.actions.change import Effects, change
from agentweb.actions.drafts import Draft
from agentweb.conf import conf
from agentweb.models import Call, Conversation, State, User
from agentweb.policy import rules
from agentweb.policy.access import Access, access_of
from agentweb.policy.catalogue import Catalogue, current_catalogue
from agentweb.policy.standing import standing_of, unsettled_original
from agentweb.toolkit.decorator import RESERVED_NAMES

# The audit trail keeps the start of a read's result. The call keeps the whole.
AUDITED_READ_CHARACTERS = 2000


@dataclass(frozen=True)
class Outcome:
    """How a tool's code ended. `UNKNOWN` means an exception or a timeout in a write."""

    state: State
    text: str
    data: Any = None
    finished_at: datetime = field(default_factory=timezone.now)


def why_not_permitted(
    name: str, catalogue: Catalogue, access: Access, assistant_id: int | None
) -> str:
    if name in RESERVED_NAMES:
        return ""
    listing = catalogue.listings.get(name)
    if listing is None:
        return f"There is no tool called {name}."
    if not access.may_call(name, listing.tool.domain, catalogue.assistant(assistant_id)):
        return f"This user is not permitted to use {name}."
    return "" if listing.entry.is_on else f"{name} is switched off."


def open_calls(
    effects: Effects,
    conversation: Conversation,
    drafts: Sequence[Draft],
    *,
    requester: User,
    **fields: Any,
) -> list[Call]:
    """Check permission as it is now. Reads become running, writes pending, the rest refused."""
    if not drafts:
        return []
    catalogue, access = current_catalogue(), access_of(requester.pk)
    calls = []
    for draft in drafts:
        call = Call(
            id=draft.id,
            conversation_id=conversation.pk,
            requester_id=requester.pk,
            turn=conversation.turn,
            position=draft.position,
            effect="read",
            created_at=effects.now,
            **fields,
        )
        draft.apply_to(call)
        refusal = (
            draft.refusal
            or why_not_permitted(draft.name, catalogue, access, conversation.assistant_id)
            or _why_changed(draft, catalogue)
            or _why_repeat(effects, call)
        )
        details: dict[str, Any]
        if refusal:
            call.state, call.result, call.finished_at = State.REFUSED, refusal, effects.now
            call.preview, call.resource = None, ""
            kind, details = "call.refused", {"reason": refusal}
        elif call.effect == "write":
            call.state, call.revision = State.PENDING, 1
            effects.write(Call)
            call.expires_at = effects.now + rules.lifetime(standing_of(call).needs)
            kind, details = "request.opened", {"preview": call.preview}
        else:
            call.state, call.started_at = State.RUNNING, effects.now
            kind, details = "read.started", {"parent": str(call.parent)} if call.parent else {}
        effects.save(call)
        effects.audit(kind, call, actor=requester, arguments=call.arguments, **details)
        calls.append(call)
    if any(call.is_request for call in calls):
        states.update_status(effects, conversation)
    return calls


def end_read(effects: Effects, call: Call, outcome: Outcome) -> None:
    call.state, call.result, call.finished_at = outcome.state, outcome.text, outcome.finished_at
    call.lease = call.lease_expires_at = None
    effects.save(call)
    # A page of another call's result may hold that call's sensitive values.
    is_page = call.tool == "read_more" and call.state == State.SUCCEEDED
    result = "" if is_page else audited_text(call, AUDITED_READ_CHARACTERS)
    effects.audit(f"read.{call.state}", call, result=result)


def audited_text(call: Call, most: int) -> str:
    if len(call.result) <= most:
        return call.result
    # Half of a sensitive value would escape masking, so such a text is never cut.
    return call.result if call.sensitive else call.result[:most] + "…"


def open_chained_read(
    conversation_id: UUID, draft: Draft, *, parent: UUID, lease: UUID, actor: User
) -> Call:
    """A read that a tool makes through its context. The model is owed no result for it."""
    with change(actor=None) as effects:
        conversation = effects.lock(conversation_id)
        [call] = open_calls(
            effects, conversation, [draft], requester=actor, parent=parent, told=True
        )
        if call.state == State.RUNNING:
            call.lease, call.lease_expires_at = lease, effects.lease_end
        else:
            _forget_if_deleted(effects, call)
    return call


def end_chained_read(call: Call, outcome: Outcome) -> None:
    with change(actor=None) as effects:
        effects.lock(call.conversation_id)
        if running := Call.objects.filter(pk=call.pk, state=State.RUNNING).first():
            end_read(effects, running, outcome)
        _forget_if_deleted(effects, call)


def stored_text(text: str) -> str:
    most = conf.stored_result_characters
    return text if len(text) <= most else f"{text[:most]}\n[Cut: it had {len(text)} characters.]"


def _forget_if_deleted(effects: Effects, read: Call) -> None:
    """A write that was running when its conversation was deleted goes on, and may chain reads."""
    if effects.lock(read.conversation_id).deleted:
        effects.write()
        Call.objects.filter(pk=read.pk).delete()


def _why_changed(draft: Draft, catalogue: Catalogue) -> str:
    """An administrator may have made a read a write while the model was answering."""
    listing = catalogue.listings.get(draft.name)
    if listing and draft.tool and listing.tool.fingerprint != draft.tool.fingerprint:
        return f"The definition of {draft.name} has just changed. Call it again."
    return ""


def _why_repeat(effects: Effects, call: Call) -> str:
    if call.effect != "write":
        return ""
    effects.write(Call)
    original = unsettled_original(call)
    return f"This repeats request {original.pk}, which is {original.state}." if original else ""
