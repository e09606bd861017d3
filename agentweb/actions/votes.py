"""What people decide about a request."""

from dataclasses import replace

from django.utils.translation import gettext as _

from agentweb.actions import states
from agentweb.actions.change import Effects, change
from agentweb.actions.drafts import Draft
from agentweb.actions.errors import Conflict, Invalid, NotAllowed, TooLarge
from agentweb.conf import conf
from agentweb.models import Call, State, User, Vote
from agentweb.models.calls import WAITING
from agentweb.policy import rules
from agentweb.policy.standing import Standing, standing_of, unsettled_original
from agentweb.toolkit.values import storable


def approve_request(call: Call, *, revision: int, actor: User) -> Call:
    with change(actor=actor) as effects:
        call = _lock_pending(effects, call, revision)
        standing = _require_eligible(call, actor)
        if not standing.may_approve(actor.pk):
            raise Conflict(_("You have already approved this revision."))
        _cast_approval(effects, call, actor)
        standing = replace(standing, voters=standing.voters | {actor.pk})
        if standing.has_enough_votes and not call.awaits_requester:
            _release(effects, standing, actor)
    return call


def reject_request(call: Call, *, revision: int, reason: str, actor: User) -> Call:
    reason = _checked_words(reason)
    with change(actor=actor) as effects:
        call = _lock_pending(effects, call, revision)
        _require_eligible(call, actor)
        call.votes.update_or_create(
            voter=actor, revision=revision, defaults={"approves": False, "reason": reason}
        )
        call.result, call.decided_at = reason, effects.now
        states.move(effects, call, State.REJECTED, "request.rejected", reason=reason)
    return call


def check_may_edit(call: Call, *, revision: int, actor: User) -> None:
    with change(actor=actor) as effects:
        _lock_editable(effects, call, revision, actor)


def revise_request(call: Call, draft: Draft, *, revision: int, actor: User) -> Call:
    """Replace the arguments with a draft that `engine.edits` has validated and previewed."""
    with change(actor=actor) as effects:
        call = _lock_editable(effects, call, revision, actor)
        changes = draft.changes_from(call)
        if not any(each["kind"] == "argument" for each in changes):
            raise Invalid(_("The arguments are unchanged."))
        draft.apply_to(call)
        if original := unsettled_original(call):
            repeat = _("That would repeat request %(id)s, which has not ended.")
            raise Invalid(repeat % {"id": original.pk})
        # An approver's edit waits for the requester, so that nobody authors and approves alone.
        call.edited, call.awaits_requester = True, actor.pk != call.requester_id
        states.revise(effects, call, changes, author=actor)

        standing = standing_of(call)
        call.expires_at = effects.now + rules.lifetime(standing.needs)
        effects.save(call)
        if call.awaits_requester and standing.is_eligible(actor.pk):
            _cast_approval(effects, call, actor)
    return call


def accept_edit(call: Call, *, revision: int, actor: User) -> Call:
    """The requester agrees to an approver's edit. That is not a vote."""
    with change(actor=actor) as effects:
        call = _lock_pending(effects, call, revision)
        if actor.pk != call.requester_id:
            raise NotAllowed(_("Only the requester can accept an edit."))
        if not call.awaits_requester:
            raise Conflict(_("There is no edit to accept."))
        call.awaits_requester = False
        effects.save(call)
        effects.audit("request.accepted", call)
        if (standing := standing_of(call)).has_enough_votes:
            votes = call.votes.filter(revision=revision).select_related("voter")
            counted = [vote.voter for vote in votes if standing.is_eligible(vote.voter_id)]
            _release(effects, standing, counted[-1])
    return call


def withdraw_request(call: Call, *, actor: User) -> Call:
    with change(actor=actor) as effects:
        call = effects.lock_call(call)
        if actor.pk != call.requester_id:
            raise NotAllowed(_("Only the requester can withdraw a request."))
        if call.state not in WAITING:
            raise _already(call)
        states.move(effects, call, State.WITHDRAWN, "request.withdrawn")
    return call


def settle_request(call: Call, *, outcome: str, note: str, actor: User) -> Call:
    """Someone who could have approved an unknown write says what really happened."""
    if outcome not in (State.SUCCEEDED, State.FAILED):
        raise Invalid(_("The outcome is either succeeded or failed."))
    note = _checked_words(note)
    with change(actor=actor) as effects:
        call = effects.lock_call(call)
        if call.state != State.UNKNOWN:
            raise Conflict(_("Only a request whose outcome is unknown can be settled."))
        _require_eligible(call, actor)
        call.result = f"A person checked, and settled it as {outcome}. {note}".strip()
        call.settled_by = actor
        states.move(effects, call, State(outcome), "write.settled", note=note)
    return call


def dismiss_alert(call: Call, *, actor: User) -> Call:
    """Someone who could have settled a write has dealt with the result that contradicted that."""
    with change(actor=actor) as effects:
        call = effects.lock_call(call)
        if not call.alerts:
            raise Conflict(_("This request has no alert to dismiss."))
        _require_eligible(call, actor)
        call.alerts = False
        effects.save(call)
        effects.audit("write.alert_dismissed", call)
    return call


def _lock_pending(effects: Effects, call: Call, revision: int) -> Call:
    call = effects.lock_call(call)
    if call.state != State.PENDING:
        raise _already(call)
    if call.revision != revision:
        stale = _("This request has changed: it is now at revision %(revision)s.")
        raise Conflict(stale % {"revision": call.revision})
    if call.expires_at and call.expires_at <= effects.now:
        raise Conflict(_("This request has expired."))
    return call


def _lock_editable(effects: Effects, call: Call, revision: int, actor: User) -> Call:
    call = _lock_pending(effects, call, revision)
    if not standing_of(call).may_edit(actor.pk):
        raise NotAllowed(_("Only the requester and this request's approvers can edit it."))
    return call


def _require_eligible(call: Call, actor: User) -> Standing:
    standing = standing_of(call)
    if standing.is_eligible(actor.pk):
        return standing
    if actor.pk == call.requester_id:
        raise NotAllowed(_("You cannot decide your own request."))
    raise NotAllowed(_("You are not an approver of this request."))


def _cast_approval(effects: Effects, call: Call, actor: User) -> None:
    Vote.objects.get_or_create(call=call, revision=call.revision, voter=actor, approves=True)
    effects.save(call)
    effects.audit("request.voted", call)


def _release(effects: Effects, standing: Standing, last_voter: User) -> None:
    call = standing.call
    call.decided_at = effects.now
    met = [need.rule.name for need in standing.needs if need.rule]
    details = {"actor": last_voter, "arguments": call.arguments, "rules": met}
    states.move(effects, call, State.APPROVED, "request.approved", **details)


def _already(call: Call) -> Conflict:
    text = _("This call is already decided: its state is “%(state)s”.")
    return Conflict(text % {"state": State(call.state).label.lower()})


def _checked_words(text: str) -> str:
    if len(text) > conf.reason_characters:
        limit = {"limit": f"{conf.reason_characters:,}"}
        raise TooLarge(_("A reason or note holds at most %(limit)s characters.") % limit)
    return storable(text).strip()
