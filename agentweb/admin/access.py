"""Grants and effective access on the user's and the group's own page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.admin.fields import ScopeInput, scope_suggestions
from agentweb.admin.pages import Page, page_of
from agentweb.models import Grant
from agentweb.policy.access import Access, access_of
from agentweb.policy.catalogue import Listing, current_catalogue
from agentweb.policy.validation import check_scope

HOLDER_PAGE = "agentweb/admin/holder.html"
LEVELS = {
    "both": _("Use, approve"),
    "use": _("Use"),
    "approve": _("Approve"),
    "denied": _("Denied"),
    "none": _("No access"),
}


@dataclass(frozen=True)
class Effective:
    """What some grants come to for one tool."""

    access: Access
    listing: Listing

    @property
    def level(self) -> str:
        tool = self.listing.tool
        use, approve = (self.access.may(can, tool.name, tool.domain) for can in ("use", "approve"))
        if use or approve:
            return "both" if use and approve else "use" if use else "approve"
        return "denied" if self.grants else "none"

    @property
    def label(self) -> Any:
        return LEVELS[self.level]

    @property
    def grants(self) -> list[Grant]:
        return self.access.reasons(self.listing.tool.name, self.listing.tool.domain)

    @property
    def is_own(self) -> bool:
        """Whether a grant names this user and exactly this tool."""
        return any(each.user_id and each.scope == self.listing.tool.name for each in self.grants)

    @property
    def reasons(self) -> list[str]:
        """Any denial comes first, since it decides."""
        grants = sorted(self.grants, key=lambda grant: grant.can != Grant.Can.DENY)
        return [_reason(grant) for grant in grants]


class GrantForm(forms.ModelForm):
    class Meta:
        widgets = {"scope": ScopeInput()}

    def clean_scope(self) -> str:
        if "scope" in self.changed_data:
            check_scope(self.cleaned_data["scope"])
        return self.cleaned_data["scope"]


class GrantInlineForm(GrantForm):
    class Meta:
        widgets = {"scope": ScopeInput(with_list=False)}


class GrantFormSet(forms.BaseInlineFormSet):
    request: HttpRequest
    scope_suggestions = staticmethod(scope_suggestions)

    def effective(self) -> Page:
        """Tool by tool, as saved. Those that a grant reaches come first."""
        holder = self.instance
        is_group = isinstance(holder, Group)
        grants = list(Grant.objects.filter(group=holder)) if is_group else None
        access = with_groups(access_of(holder.pk).grants if grants is None else grants)
        rows = [Effective(access, each) for each in current_catalogue().listings.values()]
        rows.sort(key=lambda row: row.level == "none")
        return page_of(self.request, rows, key="tools")


class GrantInline(admin.TabularInline):
    model = Grant
    form = GrantInlineForm
    formset = GrantFormSet
    fields = ("scope", "can")
    extra = 1
    template = "agentweb/admin/grant_inline.html"
    comes_first = True

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("user", "group")

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        formset: Any = super().get_formset(request, obj, **kwargs)
        formset.request = request  # The class is made afresh for each request.
        return formset


class WithGrants(admin.ModelAdmin):
    save_on_top = True

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        # Not while adding: a user's first form only makes the account.
        return [*super().get_inlines(request, obj), *([GrantInline] if obj else [])]


def with_groups(grants: Sequence[Grant]) -> Access:
    """Loads in one query the groups that reasons name."""
    groups = Group.objects.in_bulk({grant.group_id for grant in grants} - {None})
    for grant in grants:
        grant.group = groups.get(grant.group_id)
    return Access(grants)


def add_grants_to_holders(site: admin.AdminSite) -> None:
    """Extend whatever admin the project has for its users and groups."""
    holders: list[Any] = [get_user_model(), Group]
    for model in filter(site.is_registered, holders):
        theirs = type(site.get_model_admin(model))
        if not issubclass(theirs, WithGrants):
            site.unregister(model)
            page = {"change_form_template": theirs.change_form_template or HOLDER_PAGE}
            site.register(model, type(theirs.__name__, (WithGrants, theirs), page))


def _reason(grant: Grant) -> str:
    values = {"can": grant.get_can_display(), "scope": grant.scope}
    if grant.group_id:
        text = gettext("%(can)s on %(scope)s, from the group %(group)s")
        return text % {**values, "group": grant.group}
    return gettext("%(can)s on %(scope)s, the user's own grant") % values
