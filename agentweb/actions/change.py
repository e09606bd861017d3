"""The one transaction of an action: its rows, then its audit entries, then events and jobs."""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import Model
from django.dispatch import Signal
from django.utils import timezone

from agentweb.conf import conf
from agentweb.models import AuditEntry, AuditHead, Call, Conversation, Message, User
from agentweb.models.audit import audit_key
from agentweb.models.prepared import Prepared, Slot, store

M = TypeVar("M", bound=Model)

# Both send `effects`: one last in the transaction, the other after its commit.
staged = Signal()
committed = Signal()

# Channel-layer groups, besides each conversation's.
REQUESTS, POLICY, JOBS = "agentweb.requests", "agentweb.policy", "agentweb.jobs"


def conversation_group(conversation_id: UUID | str) -> str:
    return f"agentweb.conversation.{conversation_id}"


class Job(StrEnum):
    ADVANCE = "advance"
    EXECUTE = "execute"
    NOTIFY = "notify"


_locked_conversation = Prepared(
    lambda: Conversation.objects.select_for_update().filter(pk=Slot("id", Conversation._meta.pk))
)
_locked_head = Prepared(AuditHead.objects.select_for_update)
_open = threading.local()


class Effects:
    """What one transaction has done so far. `actor` is None when Agentweb acts by itself."""

    def __init__(self, actor: User | None) -> None:
        self.actor = actor
        self.now = timezone.now()
        self.entries: list[AuditEntry] = []
        self.events: list[tuple[str, dict[str, Any]]] = []
        self.jobs: list[tuple[Job, str]] = []
        # What a job would have got by claiming its row, if that has been done for it.
        self.claims: dict[tuple[Job, str], Any] = {}
        self.changed: dict[Any, Model] = {}
        # The counters of `AuditHead` to move.
        self.versions: set[str] = set()
        # A conversation that the action will lock only after code that may lock the audit head.
        self.locks_later: UUID | None = None
        self._locked: dict[UUID, Conversation] = {}
        self._unwritten: dict[Any, Model] = {}

    @property
    def lease_end(self) -> datetime:
        return self.now + timedelta(seconds=conf.lease_seconds)

    def lock(self, conversation_id: UUID) -> Conversation:
        """Lock a conversation, and with it its messages and calls."""
        if conversation_id not in self._locked:
            if not (found := _locked_conversation(id=conversation_id)):
                raise Conversation.DoesNotExist
            self._locked[conversation_id] = found[0]
            self.now = timezone.now()
        return self._locked[conversation_id]

    def lock_call(self, call: Call) -> Call:
        """Lock its conversation, and return the call as it is now."""
        self.lock(call.conversation_id)
        return self.current(Call.objects.get(pk=call.pk))

    def lock_head(self) -> AuditHead:
        if self.locks_later:
            self.lock(self.locks_later)
        [head] = _locked_head()
        return head

    def current(self, row: M) -> M:
        """The row as this transaction has changed it, if it has."""
        return self.changed.get((type(row), row.pk), row)  # type: ignore[return-value]

    def save(self, row: Model) -> None:
        """Have a new or changed row written. Its conversation, if any, must be locked."""
        if isinstance(row, Conversation) and (Conversation, row.pk) not in self.changed:
            row.version += 1
        if isinstance(row, Message | Call):
            conversation = self._locked[row.conversation_id]
            self.save(conversation)
            row.version = conversation.version
        self.changed[type(row), row.pk] = self._unwritten[type(row), row.pk] = row

    def write(self, *models: type[Model]) -> None:
        """Write saved rows now, of these models or of all, so that a query will see them."""
        by_model = defaultdict(list)
        for key in [key for key in self._unwritten if not models or key[0] in models]:
            by_model[key[0]].append(self._unwritten.pop(key))
        for rows in by_model.values():
            store(rows)

    def audit(self, kind: str, call: Call, *, actor: User | None = None, **details: Any) -> None:
        """Record what happened to a call. Name no one in `details`: erasure would miss them."""
        details = {"conversation": call.conversation_id, **details}
        if call.is_request:
            details["revision"] = call.revision
            self.versions.add("requests_version")
        if call.sensitive:
            details["sensitive"] = call.sensitive
        entry = self.record(kind, details, subject=call.requester_id, actor=actor)
        entry.call, entry.tool, entry.outcome = call.pk, call.tool, call.state

    def record(
        self, kind: str, details: dict[str, Any], *, subject: Any = None, actor: User | None = None
    ) -> AuditEntry:
        actor = actor or self.actor
        if actor:
            details = {"by": actor.get_username(), **details}
        entry = AuditEntry(
            created_at=self.now,
            kind=kind,
            actor=str(actor.pk) if actor else "",
            subject="" if subject is None else str(subject),
            salt=secrets.token_hex(16),
            payload=json.dumps(details, ensure_ascii=False, default=str),
        )
        self.entries.append(entry)
        return entry

    def publish(self, group: str, kind: str, **event: Any) -> None:
        self.events.append((group, {"type": kind, **event}))

    def enqueue(self, job: Job, row_id: Any) -> None:
        if (job, str(row_id)) not in self.jobs:
            self.jobs.append((job, str(row_id)))

    def _finish(self) -> None:
        self.write()
        self._announce_rows()
        if self.entries:
            self._extend_chain()
        staged.send(Effects, effects=self)
        transaction.on_commit(lambda: committed.send(Effects, effects=self), robust=True)

    def _announce_rows(self) -> None:
        shown = [row for row in self.changed.values() if isinstance(row, Message | Call)]
        for conversation in self._locked.values():
            if (Conversation, conversation.pk) in self.changed:
                rows = [conversation, *(r for r in shown if r.conversation_id == conversation.pk)]
                group = conversation_group(conversation.pk)
                self.publish(group, "conversation.changed", version=conversation.version, rows=rows)

    def _extend_chain(self) -> None:
        head, key = self.lock_head(), audit_key()
        for entry in self.entries:
            entry.number = head.number = head.number + 1
            entry.payload_digest = entry.digest_payload()
            entry.digest = head.digest = entry.digest_after(head.digest, key)
        store(self.entries, replace=False)

        if "requests_version" in self.versions:
            self.publish(REQUESTS, "requests.changed")
        if "policy_version" in self.versions:
            self.publish(POLICY, "policy.changed")
        for counter in self.versions:
            setattr(head, counter, head.number)
        store([head])


@contextmanager
def change(*, actor: User | None) -> Iterator[Effects]:
    """Open an action's transaction. Inside another action, join that one's, and its actor."""
    if outer := getattr(_open, "effects", None):
        yield outer
        return
    with transaction.atomic():
        _open.effects = effects = Effects(actor)
        try:
            yield effects
        finally:
            _open.effects = None
        effects._finish()
