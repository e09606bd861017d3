"""What running the site for a company adds: single sign-on, notifications and metrics."""

from uuid import uuid4

from django.conf import settings
from django.db import models


class Identity(models.Model):
    """Who a user is at an OpenID Connect provider. Nothing else leads from there to her account."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="agentweb_identity"
    )
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity")
        ]


class Notification(models.Model):
    """News of a request that one destination is still owed. Its text is made as it is sent."""

    class Event(models.TextChoices):
        OPENED = "opened"
        REVISED = "revised"
        EDITED = "edited"
        ESCALATED = "escalated"
        UNKNOWN = "unknown"
        CONTRADICTED = "contradicted"
        APPROVED = "approved"
        REJECTED = "rejected"
        EXPIRED = "expired"
        FAILED = "failed"
        SETTLED = "settled"

    id = models.UUIDField(primary_key=True, default=uuid4)
    call = models.ForeignKey("Call", models.CASCADE, related_name="+")
    revision = models.PositiveIntegerField()
    event = models.CharField(max_length=20, choices=Event)
    # Either a person to e-mail, or the digest of an Apprise URL, which is itself a secret.
    recipient = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+"
    )
    channel = models.CharField(max_length=64, blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    # No attempt starts before this: it is both the back-off and a running attempt's lease.
    not_before = models.DateTimeField()
    hand_back_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()


class MetricTotals(models.Model):
    """The one row of counters that all servers share, and how far they have counted."""

    audit_number = models.BigIntegerField(default=0)
    steps_until = models.DateTimeField(null=True)
    # [[metric, *labels, value], ...]
    counts = models.JSONField(default=list)

    class Meta:
        default_permissions = ()
