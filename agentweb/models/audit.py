import hashlib
import hmac
import json
from datetime import UTC
from typing import Any

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from agentweb.conf import conf


def audit_key() -> bytes:
    return hashlib.sha256(f"audit:{conf.audit_key or settings.SECRET_KEY}".encode()).digest()


def involving(key: Any) -> models.Q:
    """A person's entries, the same for a search, an export and an erasure."""
    return models.Q(actor=key) | models.Q(subject=key)


class AuditEntry(models.Model):
    """Append-only: the database allows no change but erasing `payload` and `salt`."""

    number = models.BigIntegerField(_("number"), primary_key=True)
    created_at = models.DateTimeField(_("time"), db_index=True)
    kind = models.CharField(_("event"), max_length=40)
    # Users' keys, not foreign keys: entries outlive users. Names are in the payload.
    actor = models.CharField(_("by"), max_length=64, blank=True)
    # The requester of a call, or the user whose access changed.
    subject = models.CharField(_("for"), max_length=64, blank=True)
    call = models.UUIDField(_("call"), null=True, db_index=True)
    tool = models.CharField(_("tool"), max_length=300, blank=True)
    outcome = models.CharField(_("outcome"), max_length=10, blank=True)
    payload_digest = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)
    salt = models.CharField(max_length=32, blank=True)
    # JSON text, so that every database gives back the bytes that were hashed. Empty once erased.
    payload = models.TextField(blank=True)

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit history")
        default_permissions = ("view",)
        indexes = [
            *(
                models.Index(fields=[field, "number"], name=f"audit_by_{field}")
                for field in ("actor", "subject", "tool", "outcome")
            ),
            models.Index(fields=["number"], condition=models.Q(payload=""), name="audit_erased"),
        ]

    def __str__(self) -> str:
        return f"{self.number} {self.kind}"

    @property
    def details(self) -> dict[str, Any]:
        return json.loads(self.payload) if self.payload else {}

    def digest_payload(self) -> str:
        return hashlib.sha256((self.salt + self.payload).encode()).hexdigest()

    def digest_after(self, previous: str, key: bytes) -> str:
        chained = [
            previous,
            self.number,
            self.created_at.astimezone(UTC).isoformat(),
            self.kind,
            self.actor,
            self.subject,
            self.call.hex if self.call else "",
            self.tool,
            self.outcome,
            self.payload_digest,
        ]
        return hmac.digest(key, json.dumps(chained).encode(), "sha256").hex()


class AuditHead(models.Model):
    """The one row that the chain grows under. Its counters tell caches and pages of changes."""

    number = models.BigIntegerField(default=0)
    digest = models.CharField(max_length=64, blank=True)
    # The number of the last entry that changed each of these.
    policy_version = models.BigIntegerField(default=0)
    catalogue_version = models.BigIntegerField(default=0)
    requests_version = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()


class PolicyRecord(models.Model):
    """A grant, rule, account or the like as it was last audited, to tell what has changed."""

    kind = models.CharField(max_length=20)
    key = models.CharField(max_length=64)
    value = models.JSONField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_record_each")]
