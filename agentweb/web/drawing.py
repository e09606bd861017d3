"""Draws the parts of pages, the same for a first load and for a socket."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from django.template import Context, Template
from django.template.loader import get_template
from django.urls import reverse
from django.utils import translation
from django.utils.safestring import SafeString

from agentweb.models import State, User


@dataclass(frozen=True)
class Viewer:
    """All that a drawing may depend on. Times are put in the viewer's zone by the browser."""

    id: Any
    language: str
    # Where the pages are mounted. Parts append to it, since reversing costs as much as drawing.
    root: str

    @classmethod
    def of(cls, user: User) -> "Viewer":
        return cls(user.pk, translation.get_language() or "en", reverse("agentweb:home"))


def draw(name: str, **values: Any) -> SafeString:
    return _template(name).render(Context(values, use_l10n=False, use_tz=False))


@cache
def state_labels(language: str) -> dict[str, str]:
    with translation.override(language):
        return {state.value: str(state.label) for state in State}


@cache
def _template(name: str) -> Template:
    return get_template(f"agentweb/{name}.html").template  # type: ignore[attr-defined]
