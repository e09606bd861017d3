from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class State(models.TextChoices):
    PENDING = "pending", _("Pending")
    APPROVED = "approved", _("Approved")
    RUNNING = "running", _("Running")
    SUCCEEDED = "succeeded", _("Succeeded")
    FAILED = "failed", _("Failed")
    UNKNOWN = "unknown", _("Unknown")
    REJECTED = "rejected", _("Rejected")
    WITHDRAWN = "withdrawn", _("Withdrawn")
    EXPIRED = "expired", _("Expired")
    REFUSED = "refused", _("Refused")
    CANCELLED = "cancelled", _("Cancelled")


WAITING = (State.PENDING, State.APPROVED)
OPEN = (*WAITING, State.RUNNING)
UNSETTLED = (*OPEN, State.UNKNOWN)
# These have taken effect, or still may.
COUNTED = (*UNSETTLED, State.SUCCEEDED)
# A write that was put to approvers. A partial index serves only queries with its very condition.
IS_REQUEST = Q(revision__gt=0)


class Call(models.Model):
    """One use of a tool. It changes only under its conversation's lock."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(
        "Conversation", models.PROTECT, related_name="calls", db_index=False
    )
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        db_index=False,
        related_name="+",
        verbose_name=_("requester"),
    )
    # Plain ids, since a request outlives the messages of a deleted conversation.
    turn = models.UUIDField(null=True)
    step = models.UUIDField(null=True)
    parent = models.UUIDField(null=True)  # The call whose tool made this one. It has no step.
    position = models.PositiveIntegerField(default=0)
    version = models.PositiveIntegerField(default=0)

    tool = models.CharField(_("tool"), max_length=300)
    domain = models.CharField(_("domain"), max_length=300, blank=True)
    effect = models.CharField(_("effect"), max_length=5)
    state = models.CharField(_("state"), max_length=10, choices=State)
    arguments = models.JSONField(_("arguments"), default=dict)
    # For each sensitive argument, every value that it has had.
    sensitive = models.JSONField(default=dict)
    # Equal for equal uses of a tool.
    signature = models.CharField(max_length=64)
    result = models.TextField(_("result"), blank=True)
    # The model has heard how it ended.
    told = models.BooleanField(default=False)
    created_at = models.DateTimeField(_("requested"), default=timezone.now)
    started_at = models.DateTimeField(_("started"), null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)

    revision = models.PositiveIntegerField(default=0)  # 0 unless it became a request.
    # title, facts and details, the last two as [name, value] pairs in the tool's order.
    preview = models.JSONField(null=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    resource = models.CharField(max_length=500, blank=True)
    edited = models.BooleanField(default=False)
    awaits_requester = models.BooleanField(default=False)
    escalated = models.JSONField(null=True)  # Ids of the rules that have escalated it.
    expires_at = models.DateTimeField(_("expires"), null=True)
    decided_at = models.DateTimeField(_("decided"), null=True)
    blocked = models.BooleanField(default=False)  # Approved, but its resource is busy.
    returns = models.PositiveSmallIntegerField(default=0)  # Failed last checks.
    # What the tool declared when it started: "atomic", "idempotent" or neither.
    safety = models.CharField(max_length=10, blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    lease = models.UUIDField(null=True)
    # With no lease, when the sweep should next hand it to a job.
    lease_expires_at = models.DateTimeField(null=True)
    settled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    contradicted = models.BooleanField(default=False)  # A late result overturned the settlement.
    alerts = models.BooleanField(default=False)  # It did, and no approver has dismissed that.

    class Meta:
        verbose_name = _("call")
        verbose_name_plural = _("calls")
        default_permissions = ()
        indexes = [
            models.Index(fields=["conversation", "version"], name="calls_by_conversation"),
            models.Index(fields=["conversation"], condition=Q(told=False), name="untold_calls"),
            models.Index(fields=["requester", "created_at"], name="calls_by_requester"),
            models.Index(fields=["state", "created_at"], name="calls_by_state"),
            models.Index(
                fields=["created_at", "requester", "tool", "domain", "revision"],
                condition=IS_REQUEST,
                name="requests_by_time",
            ),
            models.Index(fields=["id"], condition=Q(alerts=True), name="alerting_calls"),
            models.Index(
                fields=["resource", "finished_at"],
                condition=IS_REQUEST,
                name="requests_by_resource",
            ),
            models.Index(fields=["signature"], condition=IS_REQUEST, name="equal_requests"),
        ]
        constraints = [
            # An unknown write may still land, so it keeps its resource until it is settled.
            models.UniqueConstraint(
                fields=["resource"],
                condition=Q(state__in=["running", "unknown"]) & ~Q(resource=""),
                name="one_write_per_resource",
            ),
            models.UniqueConstraint(
                fields=["conversation"],
                condition=Q(effect="write", state="running", resource=""),
                name="one_write_per_conversation",
            ),
        ]

    def __str__(self) -> str:
        return self.preview["title"] if self.preview else self.tool

    @property
    def is_request(self) -> bool:
        return self.revision > 0

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @staticmethod
    def requests() -> "models.QuerySet[Call]":
        return Call.objects.filter(IS_REQUEST)


class Revision(models.Model):
    """Why a request's revision replaced the one before it."""

    call = models.ForeignKey(Call, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    cause = models.CharField(max_length=10)  # "edit" or "check"
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    # [{kind, name, before, after}]; kind is argument, fact, resource, definition or votes.
    changes = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        ordering = ["number"]


class Vote(models.Model):
    call = models.ForeignKey(Call, models.CASCADE, related_name="votes", db_index=False)
    revision = models.PositiveIntegerField()
    voter = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    approves = models.BooleanField()
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["call", "revision", "voter"], name="one_vote_each")
        ]
