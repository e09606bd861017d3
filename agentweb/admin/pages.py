"""What the admin's own pages share. Their lists are never counted: some have millions of rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext

from agentweb.models import User
from agentweb.policy.people import user_called, usernames

PAGE_SIZE = 50


class PagesAdmin(admin.ModelAdmin):
    """A model's admin with pages of its own. It works on whichever site it is registered."""

    def own_urls(self) -> list[URLPattern]:
        return []

    def get_urls(self) -> list[URLPattern]:
        return [*self.own_urls(), *super().get_urls()]

    def route(self, pattern: str, view: Callable[..., Any], name: str) -> URLPattern:
        return path(pattern, self.admin_site.admin_view(view), name=f"agentweb_{name}")

    def url(self, name: str, *args: Any) -> str:
        return reverse(f"{self.admin_site.name}:agentweb_{name}", args=args)

    def page(self, request: Any, template: str, title: Any, **context: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        context = self.admin_site.each_context(request) | {"title": title, "subtitle": ""} | context
        return TemplateResponse(request, f"agentweb/admin/{template}.html", context)

    def require_view(self, request: HttpRequest) -> None:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied

    def require_change(self, request: HttpRequest) -> None:
        if not self.has_change_permission(request):
            raise PermissionDenied

    def find(self, request: HttpRequest, object_id: str) -> Any:
        """The row, for someone who may view it."""
        self.require_view(request)
        if "\0" in object_id or (row := self.get_object(request, object_id)) is None:
            raise Http404
        return row


class Recorded(PagesAdmin):
    """For rows that Agentweb makes and nobody adds or deletes by hand."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ReadOnly(Recorded):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    # Query strings, empty where there is no such page.
    previous: str
    next: str


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_SIZE, key: str = "page") -> Page:
    given = request.GET.get(key, "")
    number = max(int(given[:7]), 1) if given.isdecimal() else 1
    found = list(rows[(number - 1) * size : number * size + 1])

    def link(to: int) -> str:
        query = request.GET.copy()
        query[key] = str(to)
        return f"?{query.urlencode()}"

    following = link(number + 1) if len(found) > size else ""
    return Page(found[:size], link(number - 1) if number > 1 else "", following)


class Filters(forms.Form):
    """Filters kept in the URL. While one is wrong, its page shows the error and no rows."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET, label_suffix="", use_required_attribute=False)
        for field in self.fields.values():
            field.required = False

    @property
    def is_in_use(self) -> bool:
        return self.has_changed()


class PersonField(forms.CharField):
    """Gives a user's key as text, for her username or, once she is deleted, for #KEY."""

    def clean(self, value: Any) -> str:
        if not (name := super().clean(value)):
            return ""
        if user := user_called(name):
            return str(user.pk)
        if name.startswith("#") and (key := _key(name[1:])) is not None:
            return str(key)
        raise ValidationError(gettext("There is no user called “%(name)s”.") % {"name": name})


@dataclass(frozen=True)
class Person:
    key: str
    username: str = ""  # Empty once she is deleted.

    def __str__(self) -> str:
        return self.username or f"{gettext('Deleted user')} {self.query}".strip()

    @property
    def query(self) -> str:
        """What finds her in a `PersonField`."""
        return self.username or (self.key and f"#{self.key}")


def people(keys: Iterable[Any]) -> dict[str, Person]:
    """By key, in one query."""
    wanted = {"" if key is None else str(key) for key in keys}
    names = usernames(wanted - {""})
    return {key: Person(key, names.get(key, "")) for key in wanted}


def find_user(key: str) -> User:
    if (user := get_user_model()._default_manager.filter(pk=_key(key)).first()) is None:
        raise Http404
    return user


def _key(text: str) -> Any:
    try:
        return get_user_model()._meta.pk.clean(text, None)
    except ValidationError:
        return None
