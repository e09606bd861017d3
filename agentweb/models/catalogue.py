from django.conf import settings
from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

# What administrators may reword. An empty one leaves the tool's own text.
TEXT_FIELDS = ("description", "use_when", "avoid_when", "parameter_descriptions")


class ToolEntry(models.Model):
    """What administrators have decided about a tool and, if it is an MCP tool, its definition."""

    name = models.CharField(_("name"), max_length=300, unique=True)
    domain = models.CharField(_("domain"), max_length=300)
    effect = models.CharField(
        _("effect"),
        max_length=5,
        choices=[("read", _("Read")), ("write", _("Write"))],
        default="write",
    )
    enabled = models.BooleanField(_("switched on"), default=True)
    retired_at = models.DateTimeField(_("retired"), null=True, blank=True)
    pinned = models.BooleanField(_("always offered"), default=False)
    owner = models.CharField(_("owner"), max_length=200, blank=True)
    keywords = models.TextField(_("keywords"), blank=True)

    description = models.TextField(_("what it does"), blank=True)
    use_when = models.TextField(_("when to use it"), blank=True)
    avoid_when = models.TextField(_("when not to use it"), blank=True)
    parameter_descriptions = models.JSONField(_("parameters"), default=dict, blank=True)

    server = models.CharField(_("MCP server"), max_length=300, blank=True)
    # JSON text: a jsonb column would reorder the parameters.
    definition = models.TextField(blank=True)
    admitted_definition = models.TextField(blank=True)
    # Why it cannot be offered, whatever administrators decide.
    problem = models.TextField(_("problem"), blank=True)

    class Meta:
        verbose_name = _("tool")
        verbose_name_plural = _("tools")
        default_permissions = ("view", "change")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_admitted(self) -> bool:
        return self.definition == self.admitted_definition

    @property
    def is_on(self) -> bool:
        return self.enabled and self.is_admitted and not (self.retired_at or self.problem)


class DescriptionVersion(models.Model):
    entry = models.ForeignKey(ToolEntry, models.CASCADE, related_name="versions")
    texts = models.JSONField()
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        ordering = ["pk"]


class McpServer(models.Model):
    """How the last attempt to list a server's tools went."""

    name = models.CharField(max_length=300, unique=True)
    error = models.TextField(blank=True)

    class Meta:
        default_permissions = ()


class Assistant(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    instructions = models.TextField(_("instructions"), blank=True)
    model = models.CharField(
        _("model"), max_length=200, blank=True, help_text=_("Empty means the site's model.")
    )
    scopes = models.JSONField(
        _("scopes"),
        default=list,
        blank=True,
        help_text=_("It has only those of the user's tools that are in these scopes."),
    )
    groups = models.ManyToManyField(
        Group,
        blank=True,
        related_name="+",
        verbose_name=_("groups"),
        help_text=_("Who may use it. Empty means everyone."),
    )

    class Meta:
        verbose_name = _("assistant")
        verbose_name_plural = _("assistants")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
