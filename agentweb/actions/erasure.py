"""Erases one person's data, and leaves the audit chain intact."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agentweb.actions.change import Effects, change
from agentweb.actions.conversations import empty
from agentweb.actions.errors import Conflict, NotFound
from agentweb.actions.summaries import finish_summaries
from agentweb.actions.tracking import audit_differences
from agentweb.models import AuditEntry, Call, Conversation, Revision, Rule, State, Step, User, Vote
from agentweb.models.audit import involving
from agentweb.models.calls import UNSETTLED
from agentweb.policy.chain import ERASURE

ERASED = "[Erased]"


def erase_person(key: Any, *, delete_account: bool = False, actor: User | None) -> int:
    """`key` is her primary key, as entries have it. Returns how many entries were blanked."""
    users: Any = get_user_model()
    user = users._default_manager.filter(pk=key).first()
    entries = AuditEntry.objects.filter(involving(key))
    if not user and not entries.exists():
        raise NotFound(_("No user has or had the key %(key)s.") % {"key": key})
    # Through the trail, since a deleted user's rows no longer point at her.
    requests = Call.requests().filter(pk__in=entries.filter(subject=key).values("call"))
    rejected = _calls_with(entries.filter(actor=key, kind="request.rejected"))
    settled = _calls_with(entries.filter(actor=key, kind="write.settled"))

    with transaction.atomic():
        own = Conversation.objects.filter(owner=key, deleted=False)
        touched = {*own.values_list("pk", flat=True)}
        for calls in (requests, rejected, settled):
            touched.update(calls.values_list("conversation", flat=True))
        # All of them before the first audit entry, to keep the order of locks.
        for conversation_id in sorted(touched):
            Conversation.objects.select_for_update().only("pk").get(pk=conversation_id)
        _require_settled(requests)

        for conversation_id in list(own.values_list("pk", flat=True)):
            with change(actor=actor) as effects:
                empty(effects, effects.lock(conversation_id))
        _erase_requests(requests, actor)
        for call_id in list((rejected | settled).values_list("pk", flat=True)):
            with change(actor=actor) as effects:
                _erase_verdict(effects, call_id)
        Vote.objects.filter(Q(voter=key) | Q(call__in=rejected)).update(reason="")
        Step.objects.filter(user=key).update(user=None)
        _erase_admin_log(key)
        if user and delete_account:
            with change(actor=actor):
                user.delete()
        # Or the sweep would later write her name into an entry for a change made before now.
        audit_differences(users, [key])

        blanked = entries.exclude(payload="").update(payload="", salt="")
        with change(actor=actor) as effects:
            effects.record(ERASURE, {"entries": blanked}, subject=key)
            # Routing has learned from her messages, and pages show her requests.
            effects.versions.update(("catalogue_version", "policy_version"))
    # The search index has the words of the old payloads.
    finish_summaries()
    return blanked


def _calls_with(entries: QuerySet[AuditEntry]) -> QuerySet[Call]:
    return Call.objects.filter(pk__in=entries.values("call"))


def _require_settled(requests: QuerySet[Call]) -> None:
    unsettled = requests.filter(state__in=UNSETTLED)
    if first := unsettled.first():
        message = _(
            "Nothing was erased, since this person has unsettled requests: %(count)s."
            " One is %(id)s, which is %(state)s. Have them decided, withdrawn or settled first."
        )
        raise Conflict(message % {"count": unsettled.count(), "id": first.pk, "state": first.state})


def _erase_requests(requests: QuerySet[Call], actor: User | None) -> None:
    window = Rule.objects.aggregate(longest=Max("sum_over"))["longest"] or timedelta()
    Revision.objects.filter(call__in=requests).update(changes=[])
    Vote.objects.filter(call__in=requests).update(reason="")
    for call_id in list(requests.values_list("pk", flat=True)):
        with change(actor=actor) as effects:
            _erase_request(effects, call_id, summed_since=timezone.now() - window)


def _erase_request(effects: Effects, call_id: UUID, *, summed_since: datetime) -> None:
    call = effects.lock_call(Call.objects.only("conversation").get(pk=call_id))
    call.arguments, call.sensitive, call.result = {}, {}, ""
    call.preview = {"title": ERASED, "facts": [], "details": []}
    # The signature is a digest of the arguments, and short ones could be guessed from it.
    call.signature = call.pk.hex
    # While a sum may count it, it keeps its resource: such a sum then matches its rule.
    if not (
        call.state == State.SUCCEEDED and call.finished_at and call.finished_at >= summed_since
    ):
        call.resource = ""
    effects.save(call)


def _erase_verdict(effects: Effects, call_id: UUID) -> None:
    """Her reason or note, which is the result of someone else's request."""
    call = effects.lock_call(Call.objects.only("conversation").get(pk=call_id))
    if call.result and not call.contradicted:
        call.result = ERASED
        effects.save(call)


def _erase_admin_log(key: Any) -> None:
    if apps.is_installed("django.contrib.admin"):
        from django.contrib.admin.models import LogEntry
        from django.contrib.contenttypes.models import ContentType

        about_her = Q(
            content_type=ContentType.objects.get_for_model(get_user_model()), object_id=key
        )
        LogEntry.objects.filter(about_her | Q(user=key)).delete()
