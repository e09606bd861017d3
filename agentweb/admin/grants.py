"""All grants: as a list, and as a grid of users by tools that is edited in place."""

import re
from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import escape
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agentweb.actions.grants import set_own_grants
from agentweb.admin.access import LEVELS, Effective, GrantForm, with_groups
from agentweb.admin.pages import Filters, find_user, page_of
from agentweb.admin.policy import HeldAdmin
from agentweb.models import Grant, User
from agentweb.policy.access import Access, access_of
from agentweb.policy.catalogue import Listing, current_catalogue

ROWS, COLUMNS = 20, 10


class GridFilters(Filters):
    user = forms.CharField(label=_("User"), widget=forms.SearchInput)
    group = forms.ModelChoiceField(
        Group.objects.order_by("name"), label=_("Group"), empty_label=_("Any")
    )
    tool = forms.CharField(label=_("Tool or domain"), widget=forms.SearchInput)

    def users(self) -> Any:
        model: Any = get_user_model()
        name, group = model.USERNAME_FIELD, self.cleaned_data["group"]
        users = model._default_manager.filter(**{f"{name}__icontains": self.cleaned_data["user"]})
        return (users.filter(groups=group) if group else users).order_by(name)

    def listings(self) -> list[Listing]:
        wanted = self.cleaned_data["tool"].casefold()
        found = [
            listing
            for listing in current_catalogue().listings.values()
            if wanted in f"{listing.tool.name} domain:{listing.tool.domain}".casefold()
            and not listing.entry.retired_at
        ]
        return sorted(found, key=lambda listing: listing.tool.domain)


class CellForm(forms.Form):
    can = forms.MultipleChoiceField(
        choices=Grant.Can.choices, required=False, widget=forms.CheckboxSelectMultiple
    )


class GrantAdmin(HeldAdmin):
    form = GrantForm
    fields = ("user", "group", "scope", "can")
    list_display = ("whose", "can", "scope")
    list_filter = ("can", "group")
    ordering = ("scope", "can", "pk")
    change_list_template = "agentweb/admin/grants.html"

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return ["scope", *super().get_search_fields(request)]

    @admin.display(description=_("user or group"))
    def whose(self, grant: Grant) -> str:
        return (
            gettext("%(name)s (group)") % {"name": grant.group} if grant.group else str(grant.user)
        )

    def own_urls(self) -> list[URLPattern]:
        return [self.route("grid/", self.grid, "grid"), self.route("cell/", self.cell, "cell")]

    def grid(self, request: HttpRequest) -> HttpResponse:
        self.require_view(request)
        filters = GridFilters(request)
        is_valid = filters.is_valid()
        users = page_of(request, filters.users() if is_valid else [], ROWS)
        tools = page_of(request, filters.listings() if is_valid else [], COLUMNS, "tools")
        accesses = _accesses(users.rows)
        rows = [(user, self._cells(user, accesses[user.pk], tools.rows)) for user in users.rows]
        context: dict[str, Any] = {"filters": filters, "users": users, "tools": tools, "rows": rows}
        # A long name breaks after an underscore.
        context["columns"] = [(each, re.split("(?<=_)", each.tool.name)) for each in tools.rows]
        return self.page(request, "grid", _("Who can use what"), **context)

    def cell(self, request: HttpRequest) -> HttpResponse:
        """One user's access to one tool. The grid's script shows its form in a dialog."""
        self.require_view(request)
        user, tool = find_user(request.GET.get("user", "")), request.GET.get("tool", "")
        if not (listing := current_catalogue().listings.get(tool)):
            raise Http404
        may_edit = self.has_add_permission(request) and self.has_delete_permission(request)
        own = Grant.objects.filter(user=user, scope=tool).values_list("can", flat=True)
        form = CellForm(request.POST if request.method == "POST" else None)
        if form.is_bound and not may_edit:
            raise PermissionDenied
        if form.is_valid():
            set_own_grants(user, tool, form.cleaned_data["can"], actor=request.user)
            if request.headers.get("Accept") != "application/json":
                return redirect(self.url("grid"))
            return JsonResponse({"cell": self._cells(user, access_of(user.pk), [listing])})

        form.initial["can"] = list(own)
        form.fields["can"].disabled = not may_edit
        effective = Effective(with_groups(access_of(user.pk).grants), listing)
        context = {"holder": user, "effective": effective, "form": form, "may_edit": may_edit}
        response = self.page(request, "cell", _("Access to one tool"), **context)
        response.status_code = 422 if form.errors else 200
        return response

    def _cells(self, user: User, access: Access, listings: list[Listing]) -> SafeString:
        # A template would take longer over these hundreds than over the rest of the page.
        address, cells = f"{self.url('cell')}?{urlencode({'user': user.pk})}", []
        labels = {level: escape(label) for level, label in LEVELS.items()}
        own_note = f'<span class="visually-hidden">, {escape(_("own grant"))}</span>'
        for listing in listings:
            effective = Effective(access, listing)
            level, is_own = effective.level, effective.is_own
            link = escape(f"{address}&{urlencode({'tool': listing.tool.name})}")
            cells.append(
                f'<td><a href="{link}" class="aw-cell aw-{level}{" aw-own" * is_own}">'
                f"{labels[level]}{own_note * is_own}</a></td>"
            )
        return mark_safe("".join(cells))


def _accesses(users: list[User]) -> dict[Any, Access]:
    """What `access_of` gives for each, in two queries."""
    active = [user.pk for user in users if user.is_active]
    members: dict[Any, list[Any]] = defaultdict(list)
    memberships = get_user_model()._default_manager.filter(pk__in=active, groups__isnull=False)
    for user, group in memberships.values_list("pk", "groups"):
        members[group].append(user)
    grants: dict[Any, list[Grant]] = defaultdict(list)
    for grant in Grant.objects.filter(Q(user__in=active) | Q(group__in=list(members))):
        for holder in members[grant.group_id] if grant.group_id else [grant.user_id]:
            grants[holder].append(grant)
    return {user.pk: Access(grants[user.pk]) for user in users}
