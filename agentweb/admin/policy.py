"""Rules, token budgets, assistants and API tokens."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.db import models
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.actions.accounts import revoke_token
from agentweb.admin.fields import DurationField, LinesField, ScopeInput, TextField
from agentweb.admin.pages import PagesAdmin
from agentweb.llm.connect import OFFLINE, PROTOCOLS
from agentweb.models import ApiToken, Assistant, Rule
from agentweb.models.policy import SCOPE_HELP
from agentweb.policy.durations import format_duration
from agentweb.policy.rules import DEFAULT_EXPIRY
from agentweb.policy.validation import check_rule, check_scope, doubts_about


class HeldAdmin(PagesAdmin):
    """For what belongs to a user or a group."""

    list_select_related = ("user", "group")
    list_per_page = 25
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return [f"user__{get_user_model().USERNAME_FIELD}", "group__name"]

    def get_autocomplete_fields(self, request: HttpRequest) -> list[str]:
        """Searching for a user goes through the project's own admin for them, if it can."""
        if not self.admin_site.is_registered(get_user_model()):
            return []
        users = self.admin_site.get_model_admin(get_user_model())
        return ["user"] if users.search_fields and users.has_view_permission(request) else []


class BudgetAdmin(HeldAdmin):
    fields = ("user", "group", "tokens_per_day")
    list_display = ("tokens", "user", "group")

    @admin.display(description=_("tokens a day"), ordering="tokens_per_day")
    def tokens(self, budget: Any) -> str:
        return f"{budget.tokens_per_day:,}"


class RuleForm(forms.ModelForm):
    class Meta:
        widgets = {"scope": ScopeInput()}
        help_texts = {
            "expires_after": _("A number and s, m, h or d, such as 4h. Empty means 24h."),
            "escalate_after": _("If it is still pending then, that group may decide it too."),
        }

    def clean(self) -> Any:
        if not self.errors:
            check_rule(Rule(**self.cleaned_data))
        return super().clean()


class RuleAdmin(admin.ModelAdmin):
    form = RuleForm
    formfield_overrides = {models.DurationField: {"form_class": DurationField}}
    fieldsets = (
        (None, {"fields": ("name", "scope")}),
        (_("When it applies"), {"fields": ("field", "op", "value", "sum_over")}),
        (_("Who decides"), {"fields": ("approvers", "count", "allow_self")}),
        (_("If nobody decides"), {"fields": ("expires_after", "escalate_after", "escalate_to")}),
    )
    list_display = ("name", "scope", "condition", "approvers", "count", "allow_self", "expiry")
    list_select_related = ("approvers",)
    search_fields = ("name", "scope")

    @admin.display(description=_("when"))
    def condition(self, rule: Rule) -> str:
        if not rule.field:
            return gettext("Always")
        condition = f"{rule.field} {rule.op} {rule.value}"
        if not rule.sum_over:
            return condition
        values = {"condition": condition, "window": format_duration(rule.sum_over)}
        return gettext("%(condition)s, summed over %(window)s") % values

    @admin.display(description=_("expires after"), ordering="expires_after")
    def expiry(self, rule: Rule) -> str:
        return format_duration(rule.expires_after or DEFAULT_EXPIRY)

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        for doubt in doubts_about(obj):
            messages.warning(request, doubt)


class AssistantForm(forms.ModelForm):
    instructions = TextField(
        label=_("Instructions"),
        required=False,
        widget=forms.Textarea({"rows": 8, "class": "vLargeTextField"}),
    )
    scopes = LinesField(label=_("Scopes"), required=False, initial=["*"])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if scopes := self.fields.get("scopes"):
            narrowing = Assistant._meta.get_field("scopes").help_text
            scopes.help_text = f"{gettext('One a line:')} {SCOPE_HELP} {narrowing}"

    def clean_scopes(self) -> list[str]:
        for scope in self.cleaned_data["scopes"]:
            check_scope(scope)
        return self.cleaned_data["scopes"]

    def clean_model(self) -> str:
        name = self.cleaned_data["model"]
        protocol, _colon, model_id = name.partition(":")
        if name not in ("", OFFLINE) and not (protocol in PROTOCOLS and model_id):
            raise forms.ValidationError(gettext("Write openai:ID, anthropic:ID or openai-chat:ID."))
        return name


class AssistantAdmin(admin.ModelAdmin):
    form = AssistantForm
    fields = ("name", "instructions", "model", "scopes", "groups")
    filter_horizontal = ("groups",)
    list_display = ("name", "model", "its_scopes", "its_groups")
    search_fields = ("name",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    @admin.display(description=_("scopes"))
    def its_scopes(self, assistant: Assistant) -> str:
        return ", ".join(assistant.scopes) or gettext("No tools")

    @admin.display(description=_("groups"))
    def its_groups(self, assistant: Assistant) -> str:
        return ", ".join(map(str, assistant.groups.all())) or gettext("Everyone")


class TokenAdmin(admin.ModelAdmin):
    """Only its owner makes a token, and only she ever sees it. Deleting one revokes it."""

    fields = list_display = ("name", "holder", "created_at", "expires_at")
    list_select_related = ("user",)
    list_per_page = 25
    ordering = ("-pk",)
    actions = ("revoke",)

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return ["name", f"user__{get_user_model().USERNAME_FIELD}"]

    @admin.display(description=_("user"), ordering="user")
    def holder(self, token: ApiToken) -> str:
        return str(token.user)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        actions.pop("delete_selected", None)
        return actions

    def delete_model(self, request: HttpRequest, obj: ApiToken) -> None:
        revoke_token(obj, actor=request.user)

    @admin.action(description=_("Revoke the selected tokens"), permissions=["delete"])
    def revoke(self, request: HttpRequest, tokens: Any) -> None:
        for token in tokens:
            self.delete_model(request, token)
        messages.success(request, gettext("The tokens are revoked."))
