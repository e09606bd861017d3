from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _


class Conversation(models.Model):
    """Its row is the lock on everything in it. A deleted one stays, emptied, for its requests."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        db_index=False,
        related_name="agentweb_conversations",
        verbose_name=_("owner"),
    )
    assistant = models.ForeignKey(
        "Assistant", models.SET_NULL, null=True, blank=True, verbose_name=_("assistant")
    )
    title = models.CharField(_("title"), max_length=200, blank=True)
    archived = models.BooleanField(_("archived"), default=False)
    deleted = models.BooleanField(default=False)
    updated_at = models.DateTimeField(_("last message"), default=timezone.now)
    # Counts changes. Each message and call has the version that last changed it.
    version = models.PositiveIntegerField(default=0)
    length = models.PositiveIntegerField(default=0)
    queued = models.PositiveIntegerField(default=0)
    # How many of its deleted messages still counted towards its owner's limit for a minute.
    deleted_lately = models.PositiveIntegerField(default=0)

    # The model has work here. With no lease, that work is waiting for a job.
    busy = models.BooleanField(default=False)
    lease = models.UUIDField(null=True)
    lease_expires_at = models.DateTimeField(null=True, db_index=True)
    # The assistant message whose calls have not been given their results.
    open_step = models.UUIDField(null=True)
    # What its open requests alone would make the status.
    requests_status = models.CharField(max_length=10, default="idle")
    can_retry = models.BooleanField(default=False)

    # The person's message that began this turn, and what the turn has used.
    turn = models.UUIDField(null=True)
    turn_steps = models.PositiveIntegerField(default=0)
    turn_calls = models.PositiveIntegerField(default=0)
    turn_tokens = models.PositiveBigIntegerField(default=0)
    turn_failures = models.JSONField(default=dict)

    # What the model is sent: messages from `window_start` on, after `window_notice`.
    window_start = models.PositiveIntegerField(default=0)
    window_notice = models.TextField(blank=True)
    # For each model that has refused this conversation as too long, the size to try instead.
    window_tokens = models.JSONField(default=dict)
    attachments_start = models.PositiveIntegerField(default=0)
    offered = models.JSONField(default=list)

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        indexes = [models.Index(fields=["owner", "-updated_at"], name="conversations_by_owner")]
        default_permissions = ()
        permissions = [("read_transcripts", "Can read everyone's conversations")]

    def __str__(self) -> str:
        return self.title or gettext("New conversation")

    @property
    def status(self) -> str:
        return "working" if self.busy else self.requests_status


class Message(models.Model):
    """An entry of the transcript. A complete one never changes."""

    class Role(models.TextChoices):
        USER = "user"  # data: attachments [{id, name, media_type}]
        ASSISTANT = "assistant"  # data: calls, reasoning, native
        RESULTS = "results"  # data: results
        NOTICE = "notice"  # To the model, on how a request ended. data: call_id, tool, state
        NOTE = "note"  # To the reader alone. data: template, values, is_error

    class State(models.TextChoices):
        QUEUED = "queued"
        STREAMING = "streaming"
        COMPLETE = "complete"
        BROKEN = "broken"  # Shown as cut off, and never sent to the model.

    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="messages", db_index=False
    )
    position = models.PositiveIntegerField(null=True)  # None while queued.
    version = models.PositiveIntegerField(default=0)
    role = models.CharField(max_length=10, choices=Role)
    state = models.CharField(max_length=10, choices=State, default=State.COMPLETE)
    text = models.TextField(blank=True)
    data = models.JSONField(default=dict)
    tokens = models.PositiveIntegerField(default=0)  # An estimate.
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    client_id = models.CharField(max_length=200, null=True)  # noqa: DJ001
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["author", "created_at"], name="messages_by_author")]
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position"], name="one_per_position"),
            models.UniqueConstraint(fields=["conversation", "client_id"], name="one_per_client_id"),
        ]

    @property
    def shown_text(self) -> str:
        """A note in the reader's language; any other message as it was written."""
        if self.role == self.Role.NOTE:
            return gettext(self.data["template"]) % self.data["values"]
        return self.text


class Attachment(models.Model):
    """Kept in the database, so that every machine has it and one backup holds everything."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="attachments")
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=50)
    size = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    sent = models.BooleanField(default=False)
    data = models.BinaryField()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["created_at"], condition=models.Q(sent=False), name="unsent_files")
        ]


class Step(models.Model):
    """What one model call cost, was offered and chose. It has its assistant message's id."""

    id = models.UUIDField(primary_key=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        db_index=False,
        related_name="+",
        verbose_name=_("user"),
    )
    turn = models.UUIDField()
    model = models.CharField(_("model"), max_length=200)
    created_at = models.DateTimeField(_("time"), default=timezone.now, db_index=True)
    input_tokens = models.PositiveIntegerField(_("input tokens"), default=0)
    cached_tokens = models.PositiveIntegerField(_("cached tokens"), default=0)
    output_tokens = models.PositiveIntegerField(_("output tokens"), default=0)
    routing_ms = models.PositiveIntegerField(_("routing (ms)"), default=0)
    first_token_ms = models.PositiveIntegerField(_("first token (ms)"), null=True)
    duration_ms = models.PositiveIntegerField(_("duration (ms)"), default=0)
    failure = models.CharField(_("failure"), max_length=20, blank=True)
    offered = models.JSONField(_("offered"), default=list)
    chosen = models.JSONField(_("chosen"), default=list)
    missed = models.JSONField(_("chosen but not offered"), default=list)
    # Set by a reviewer who found the choice wrong.
    right_tool = models.CharField(_("right tool"), max_length=300, blank=True, db_index=True)

    class Meta:
        verbose_name = _("step")
        verbose_name_plural = _("steps")
        default_permissions = ("view", "change")
        indexes = [models.Index(fields=["user", "created_at"], name="steps_by_user")]
