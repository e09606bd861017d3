"""Which admin serves which model."""

from django.contrib import admin

from agentweb import models
from agentweb.admin.access import add_grants_to_holders
from agentweb.admin.audit import AuditAdmin
from agentweb.admin.catalogue import ToolAdmin
from agentweb.admin.grants import GrantAdmin
from agentweb.admin.policy import AssistantAdmin, BudgetAdmin, RuleAdmin, TokenAdmin
from agentweb.admin.steps import StepAdmin
from agentweb.admin.transcripts import ConversationAdmin
from agentweb.admin.usage import UsageAdmin


def register(site: admin.AdminSite) -> None:
    """Add our pages to a site, once it has its admins for users and groups."""
    register_models(site)
    add_grants_to_holders(site)


def register_models(site: admin.AdminSite) -> None:
    site.register(models.ApiToken, TokenAdmin)
    site.register(models.Assistant, AssistantAdmin)
    site.register(models.AuditEntry, AuditAdmin)
    site.register(models.Budget, BudgetAdmin)
    site.register(models.Conversation, ConversationAdmin)
    site.register(models.Grant, GrantAdmin)
    site.register(models.Rule, RuleAdmin)
    site.register(models.Step, StepAdmin)
    site.register(models.Tally, UsageAdmin)
    site.register(models.ToolEntry, ToolAdmin)
