from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

SCOPE_HELP = _("* for all tools, domain:NAME for a domain, or a tool's name.")
ONE_HOLDER = Q(user__isnull=True, group__isnull=False) | Q(user__isnull=False, group__isnull=True)


class Held(models.Model):
    """Belongs to one user or to one group."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="agentweb_%(class)ss",
        verbose_name=_("user"),
    )
    group = models.ForeignKey(
        Group,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="agentweb_%(class)ss",
        verbose_name=_("group"),
    )

    class Meta:
        abstract = True

    @property
    def holder(self) -> Any:
        return self.group if self.group_id else self.user


class Grant(Held):
    class Can(models.TextChoices):
        USE = "use", _("Use")
        APPROVE = "approve", _("Approve")
        DENY = "deny", _("Deny")

    scope = models.CharField(_("scope"), max_length=310, help_text=SCOPE_HELP)
    can = models.CharField(_("can"), max_length=10, choices=Can, default=Can.USE)

    class Meta:
        verbose_name = _("grant")
        verbose_name_plural = _("grants")
        constraints = [
            models.CheckConstraint(
                condition=ONE_HOLDER,
                name="grant_has_one_holder",
                violation_error_message=_("Choose a user or a group, not both."),
            ),
            models.UniqueConstraint(fields=["user", "scope", "can"], name="one_user_grant"),
            models.UniqueConstraint(fields=["group", "scope", "can"], name="one_group_grant"),
        ]

    def __str__(self) -> str:
        return f"{self.holder}: {self.can} {self.scope}"


class Rule(models.Model):
    name = models.CharField(_("name"), max_length=200, unique=True)
    scope = models.CharField(_("scope"), max_length=310, help_text=SCOPE_HELP)
    field = models.CharField(
        _("field"),
        max_length=200,
        blank=True,
        help_text=_("A preview fact or an argument. Leave it empty to match every request."),
    )
    op = models.CharField(
        _("operator"),
        max_length=2,
        blank=True,
        choices=[(op, op) for op in (">", ">=", "<", "<=", "==", "!=")],
    )
    value = models.CharField(_("value"), max_length=200, blank=True)
    sum_over = models.DurationField(
        _("sum over"),
        null=True,
        blank=True,
        help_text=_("Add the same tool's other requests for the same resource in this window."),
    )
    # Protected, since losing its group would open a rule to every approver.
    approvers = models.ForeignKey(
        Group,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("approvers"),
        help_text=_("Its members still need an approve grant. Empty means any approver."),
    )
    count = models.PositiveSmallIntegerField(
        _("approvals needed"), default=1, validators=[MinValueValidator(1)]
    )
    allow_self = models.BooleanField(_("the requester may approve"), default=False)
    expires_after = models.DurationField(_("expires after"), null=True, blank=True)
    escalate_after = models.DurationField(_("escalate after"), null=True, blank=True)
    escalate_to = models.ForeignKey(
        Group,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("escalate to"),
    )

    class Meta:
        verbose_name = _("rule")
        verbose_name_plural = _("rules")
        ordering = ["name"]
        constraints = [models.CheckConstraint(condition=Q(count__gte=1), name="rule_needs_a_vote")]

    def __str__(self) -> str:
        return self.name


class Budget(Held):
    tokens_per_day = models.PositiveBigIntegerField(
        _("tokens a day"),
        help_text=_("Input and output, from midnight UTC. A group's members share its budget."),
    )

    class Meta:
        verbose_name = _("token budget")
        verbose_name_plural = _("token budgets")
        constraints = [
            models.CheckConstraint(
                condition=ONE_HOLDER,
                name="budget_has_one_holder",
                violation_error_message=_("Choose a user or a group, not both."),
            )
        ]

    def __str__(self) -> str:
        return f"{self.holder}: {self.tokens_per_day:,}"
