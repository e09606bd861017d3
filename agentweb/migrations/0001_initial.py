import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditHead",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(default=0)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("policy_version", models.BigIntegerField(default=0)),
                ("catalogue_version", models.BigIntegerField(default=0)),
                ("requests_version", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, unique=True)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="MetricTotals",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("audit_number", models.BigIntegerField(default=0)),
                ("steps_until", models.DateTimeField(null=True)),
                ("counts", models.JSONField(default=list)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SearchBlock",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
                ("erased", models.PositiveIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TallyMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_entry", models.BigIntegerField(default=0)),
                ("last_step_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ToolEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, unique=True, verbose_name="name")),
                ("domain", models.CharField(max_length=300, verbose_name="domain")),
                (
                    "effect",
                    models.CharField(
                        choices=[("read", "Read"), ("write", "Write")],
                        default="write",
                        max_length=5,
                        verbose_name="effect",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="switched on")),
                ("retired_at", models.DateTimeField(blank=True, null=True, verbose_name="retired")),
                ("pinned", models.BooleanField(default=False, verbose_name="always offered")),
                ("owner", models.CharField(blank=True, max_length=200, verbose_name="owner")),
                ("keywords", models.TextField(blank=True, verbose_name="keywords")),
                ("description", models.TextField(blank=True, verbose_name="what it does")),
                ("use_when", models.TextField(blank=True, verbose_name="when to use it")),
                ("avoid_when", models.TextField(blank=True, verbose_name="when not to use it")),
                (
                    "parameter_descriptions",
                    models.JSONField(blank=True, default=dict, verbose_name="parameters"),
                ),
                ("server", models.CharField(blank=True, max_length=300, verbose_name="MCP server")),
                ("definition", models.TextField(blank=True)),
                ("admitted_definition", models.TextField(blank=True)),
                ("problem", models.TextField(blank=True, verbose_name="problem")),
            ],
            options={
                "verbose_name": "tool",
                "verbose_name_plural": "tools",
                "ordering": ["name"],
                "default_permissions": ("view", "change"),
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="created"),
                ),
                ("expires_at", models.DateTimeField(blank=True, null=True, verbose_name="expires")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
                "verbose_name_plural": "API tokens",
            },
        ),
        migrations.CreateModel(
            name="Assistant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("instructions", models.TextField(blank=True, verbose_name="instructions")),
                (
                    "model",
                    models.CharField(
                        blank=True,
                        help_text="Empty means the site's model.",
                        max_length=200,
                        verbose_name="model",
                    ),
                ),
                (
                    "scopes",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="It has only those of the user's tools that are in these scopes.",
                        verbose_name="scopes",
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Who may use it. Empty means everyone.",
                        related_name="+",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
            ],
            options={
                "verbose_name": "assistant",
                "verbose_name_plural": "assistants",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "number",
                    models.BigIntegerField(
                        primary_key=True, serialize=False, verbose_name="number"
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True, verbose_name="time")),
                ("kind", models.CharField(max_length=40, verbose_name="event")),
                ("actor", models.CharField(blank=True, max_length=64, verbose_name="by")),
                ("subject", models.CharField(blank=True, max_length=64, verbose_name="for")),
                ("call", models.UUIDField(db_index=True, null=True, verbose_name="call")),
                ("tool", models.CharField(blank=True, max_length=300, verbose_name="tool")),
                ("outcome", models.CharField(blank=True, max_length=10, verbose_name="outcome")),
                ("payload_digest", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                ("salt", models.CharField(blank=True, max_length=32)),
                ("payload", models.TextField(blank=True)),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit history",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["actor", "number"], name="audit_by_actor"),
                    models.Index(fields=["subject", "number"], name="audit_by_subject"),
                    models.Index(fields=["tool", "number"], name="audit_by_tool"),
                    models.Index(fields=["outcome", "number"], name="audit_by_outcome"),
                    models.Index(
                        condition=models.Q(("payload", "")), fields=["number"], name="audit_erased"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                ("archived", models.BooleanField(default=False, verbose_name="archived")),
                ("deleted", models.BooleanField(default=False)),
                (
                    "updated_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="last message"
                    ),
                ),
                ("version", models.PositiveIntegerField(default=0)),
                ("length", models.PositiveIntegerField(default=0)),
                ("queued", models.PositiveIntegerField(default=0)),
                ("deleted_lately", models.PositiveIntegerField(default=0)),
                ("busy", models.BooleanField(default=False)),
                ("lease", models.UUIDField(null=True)),
                ("lease_expires_at", models.DateTimeField(db_index=True, null=True)),
                ("open_step", models.UUIDField(null=True)),
                ("requests_status", models.CharField(default="idle", max_length=10)),
                ("can_retry", models.BooleanField(default=False)),
                ("turn", models.UUIDField(null=True)),
                ("turn_steps", models.PositiveIntegerField(default=0)),
                ("turn_calls", models.PositiveIntegerField(default=0)),
                ("turn_tokens", models.PositiveBigIntegerField(default=0)),
                ("turn_failures", models.JSONField(default=dict)),
                ("window_start", models.PositiveIntegerField(default=0)),
                ("window_notice", models.TextField(blank=True)),
                ("window_tokens", models.JSONField(default=dict)),
                ("attachments_start", models.PositiveIntegerField(default=0)),
                ("offered", models.JSONField(default=list)),
                (
                    "assistant",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="agentweb.assistant",
                        verbose_name="assistant",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="agentweb_conversations",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
            ],
            options={
                "verbose_name": "conversation",
                "verbose_name_plural": "conversations",
                "permissions": [("read_transcripts", "Can read everyone's conversations")],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("turn", models.UUIDField(null=True)),
                ("step", models.UUIDField(null=True)),
                ("parent", models.UUIDField(null=True)),
                ("position", models.PositiveIntegerField(default=0)),
                ("version", models.PositiveIntegerField(default=0)),
                ("tool", models.CharField(max_length=300, verbose_name="tool")),
                ("domain", models.CharField(blank=True, max_length=300, verbose_name="domain")),
                ("effect", models.CharField(max_length=5, verbose_name="effect")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("rejected", "Rejected"),
                            ("withdrawn", "Withdrawn"),
                            ("expired", "Expired"),
                            ("refused", "Refused"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("arguments", models.JSONField(default=dict, verbose_name="arguments")),
                ("sensitive", models.JSONField(default=dict)),
                ("signature", models.CharField(max_length=64)),
                ("result", models.TextField(blank=True, verbose_name="result")),
                ("told", models.BooleanField(default=False)),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="requested"
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                ("revision", models.PositiveIntegerField(default=0)),
                ("preview", models.JSONField(null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("resource", models.CharField(blank=True, max_length=500)),
                ("edited", models.BooleanField(default=False)),
                ("awaits_requester", models.BooleanField(default=False)),
                ("escalated", models.JSONField(null=True)),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                ("blocked", models.BooleanField(default=False)),
                ("returns", models.PositiveSmallIntegerField(default=0)),
                ("safety", models.CharField(blank=True, max_length=10)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("lease", models.UUIDField(null=True)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("contradicted", models.BooleanField(default=False)),
                ("alerts", models.BooleanField(default=False)),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="requester",
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="calls",
                        to="agentweb.conversation",
                    ),
                ),
            ],
            options={
                "verbose_name": "call",
                "verbose_name_plural": "calls",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("media_type", models.CharField(max_length=50)),
                ("size", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent", models.BooleanField(default=False)),
                ("data", models.BinaryField()),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="agentweb.conversation",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "scope",
                    models.CharField(
                        help_text="* for all tools, domain:NAME for a domain, or a tool's name.",
                        max_length=310,
                        verbose_name="scope",
                    ),
                ),
                (
                    "can",
                    models.CharField(
                        choices=[("use", "Use"), ("approve", "Approve"), ("deny", "Deny")],
                        default="use",
                        max_length=10,
                        verbose_name="can",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_%(class)ss",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_%(class)ss",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "grant",
                "verbose_name_plural": "grants",
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.CharField(max_length=255)),
                ("subject", models.CharField(max_length=255)),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_identity",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField(null=True)),
                ("version", models.PositiveIntegerField(default=0)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("user", "User"),
                            ("assistant", "Assistant"),
                            ("results", "Results"),
                            ("notice", "Notice"),
                            ("note", "Note"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("streaming", "Streaming"),
                            ("complete", "Complete"),
                            ("broken", "Broken"),
                        ],
                        default="complete",
                        max_length=10,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("data", models.JSONField(default=dict)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("client_id", models.CharField(max_length=200, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="agentweb.conversation",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("revision", models.PositiveIntegerField()),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("opened", "Opened"),
                            ("revised", "Revised"),
                            ("edited", "Edited"),
                            ("escalated", "Escalated"),
                            ("unknown", "Unknown"),
                            ("contradicted", "Contradicted"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("failed", "Failed"),
                            ("settled", "Settled"),
                        ],
                        max_length=20,
                    ),
                ),
                ("channel", models.CharField(blank=True, max_length=64)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("not_before", models.DateTimeField()),
                ("hand_back_at", models.DateTimeField(db_index=True)),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agentweb.call",
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="PolicyRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("key", models.CharField(max_length=64)),
                ("value", models.JSONField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "key"), name="one_record_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("cause", models.CharField(max_length=10)),
                ("changes", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="agentweb.call",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True, verbose_name="name")),
                (
                    "scope",
                    models.CharField(
                        help_text="* for all tools, domain:NAME for a domain, or a tool's name.",
                        max_length=310,
                        verbose_name="scope",
                    ),
                ),
                (
                    "field",
                    models.CharField(
                        blank=True,
                        help_text="A preview fact or an argument. Leave it empty to match every request.",
                        max_length=200,
                        verbose_name="field",
                    ),
                ),
                (
                    "op",
                    models.CharField(
                        blank=True,
                        choices=[
                            (">", ">"),
                            (">=", ">="),
                            ("<", "<"),
                            ("<=", "<="),
                            ("==", "=="),
                            ("!=", "!="),
                        ],
                        max_length=2,
                        verbose_name="operator",
                    ),
                ),
                ("value", models.CharField(blank=True, max_length=200, verbose_name="value")),
                (
                    "sum_over",
                    models.DurationField(
                        blank=True,
                        help_text="Add the same tool's other requests for the same resource in this window.",
                        null=True,
                        verbose_name="sum over",
                    ),
                ),
                (
                    "count",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="approvals needed",
                    ),
                ),
                (
                    "allow_self",
                    models.BooleanField(default=False, verbose_name="the requester may approve"),
                ),
                (
                    "expires_after",
                    models.DurationField(blank=True, null=True, verbose_name="expires after"),
                ),
                (
                    "escalate_after",
                    models.DurationField(blank=True, null=True, verbose_name="escalate after"),
                ),
                (
                    "approvers",
                    models.ForeignKey(
                        blank=True,
                        help_text="Its members still need an approve grant. Empty means any approver.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="approvers",
                    ),
                ),
                (
                    "escalate_to",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
                        verbose_name="escalate to",
                    ),
                ),
            ],
            options={
                "verbose_name": "rule",
                "verbose_name_plural": "rules",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="SearchTerm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("term", models.CharField(max_length=310)),
                ("block", models.BigIntegerField(db_index=True)),
                ("first", models.PositiveSmallIntegerField()),
                ("bits", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["term", "block"], name="blocks_by_term")],
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("turn", models.UUIDField()),
                ("model", models.CharField(max_length=200, verbose_name="model")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="time"
                    ),
                ),
                (
                    "input_tokens",
                    models.PositiveIntegerField(default=0, verbose_name="input tokens"),
                ),
                (
                    "cached_tokens",
                    models.PositiveIntegerField(default=0, verbose_name="cached tokens"),
                ),
                (
                    "output_tokens",
                    models.PositiveIntegerField(default=0, verbose_name="output tokens"),
                ),
                ("routing_ms", models.PositiveIntegerField(default=0, verbose_name="routing (ms)")),
                (
                    "first_token_ms",
                    models.PositiveIntegerField(null=True, verbose_name="first token (ms)"),
                ),
                (
                    "duration_ms",
                    models.PositiveIntegerField(default=0, verbose_name="duration (ms)"),
                ),
                ("failure", models.CharField(blank=True, max_length=20, verbose_name="failure")),
                ("offered", models.JSONField(default=list, verbose_name="offered")),
                ("chosen", models.JSONField(default=list, verbose_name="chosen")),
                ("missed", models.JSONField(default=list, verbose_name="chosen but not offered")),
                (
                    "right_tool",
                    models.CharField(
                        blank=True, db_index=True, max_length=300, verbose_name="right tool"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "step",
                "verbose_name_plural": "steps",
                "default_permissions": ("view", "change"),
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=320)),
                ("period", models.CharField(max_length=10)),
                ("name", models.CharField(max_length=300)),
                ("counts", models.JSONField()),
            ],
            options={
                "verbose_name": "usage",
                "verbose_name_plural": "usage",
                "default_permissions": ("view",),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("subject", "period", "name"), name="one_tally_each"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="DescriptionVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("texts", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="agentweb.toolentry",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                ("approves", models.BooleanField()),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "call",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="votes",
                        to="agentweb.call",
                    ),
                ),
                (
                    "voter",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveBigIntegerField(
                        help_text="Input and output, from midnight UTC. A group's members share its budget.",
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_%(class)ss",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agentweb_%(class)ss",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "token budget",
                "verbose_name_plural": "token budgets",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("group__isnull", False), ("user__isnull", True)),
                            models.Q(("group__isnull", True), ("user__isnull", False)),
                            _connector="OR",
                        ),
                        name="budget_has_one_holder",
                        violation_error_message="Choose a user or a group, not both.",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["owner", "-updated_at"], name="conversations_by_owner"),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(
                condition=models.Q(("sent", False)), fields=["created_at"], name="unsent_files"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["conversation", "version"], name="calls_by_conversation"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("told", False)), fields=["conversation"], name="untold_calls"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["requester", "created_at"], name="calls_by_requester"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["state", "created_at"], name="calls_by_state"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("revision__gt", 0)),
                fields=["created_at", "requester", "tool", "domain", "revision"],
                name="requests_by_time",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("alerts", True)), fields=["id"], name="alerting_calls"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("revision__gt", 0)),
                fields=["resource", "finished_at"],
                name="requests_by_resource",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("revision__gt", 0)), fields=["signature"], name="equal_requests"
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("state__in", ["running", "unknown"]), models.Q(("resource", ""), _negated=True)
                ),
                fields=("resource",),
                name="one_write_per_resource",
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("effect", "write"), ("resource", ""), ("state", "running")),
                fields=("conversation",),
                name="one_write_per_conversation",
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("group__isnull", False), ("user__isnull", True)),
                    models.Q(("group__isnull", True), ("user__isnull", False)),
                    _connector="OR",
                ),
                name="grant_has_one_holder",
                violation_error_message="Choose a user or a group, not both.",
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(
                fields=("user", "scope", "can"), name="one_user_grant"
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(
                fields=("group", "scope", "can"), name="one_group_grant"
            ),
        ),
        migrations.AddConstraint(
            model_name="identity",
            constraint=models.UniqueConstraint(
                fields=("issuer", "subject"), name="one_user_per_identity"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["author", "created_at"], name="messages_by_author"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "position"), name="one_per_position"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "client_id"), name="one_per_client_id"
            ),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.CheckConstraint(
                condition=models.Q(("count__gte", 1)), name="rule_needs_a_vote"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["user", "created_at"], name="steps_by_user"),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.UniqueConstraint(
                fields=("call", "revision", "voter"), name="one_vote_each"
            ),
        ),
    ]
