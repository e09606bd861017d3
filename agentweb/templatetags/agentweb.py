"""What the pages' templates need. They rely on no context processor of ours."""

from datetime import datetime
from typing import Any

from django import template
from django.conf import settings
from django.http import QueryDict
from django.http.request import HttpHeaders
from django.template import Context
from django.utils.html import format_html

from agentweb.conf import conf
from agentweb.web import values
from agentweb.web.approvals.board import current_board
from agentweb.web.chat.sidebar import conversation_list

register = template.Library()
register.filter("revealed", values.revealed)
register.filter("brief", values.brief)
register.filter("label", values.label_of)

LANGUAGES = {"en": "English", "zh-hans": "简体中文"}


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """A template's `.items` would find an argument of that name instead."""
    return list(mapping.items())


@register.filter
def moment(when: datetime, style: str = "full") -> str:
    """The page's script rewrites it in the viewer's zone or, if `relative`, as an age."""
    markup = '<time datetime="{}" class="{}">{}</time>'
    return format_html(markup, when.isoformat("T", "milliseconds"), style, f"{when:%F %R %Z}")


@register.simple_tag(takes_context=True)
def site_shell(context: Context) -> dict[str, Any]:
    """What surrounds every page. An error page may have no request, and then has no user."""
    request = getattr(context, "request", None)
    offered = dict(settings.LANGUAGES) if hasattr(request, "LANGUAGE_CODE") else {}
    shell: dict[str, Any] = {
        "languages": [pair for pair in LANGUAGES.items() if pair[0] in offered],
        "demo": conf.demo,
    }
    if (user := getattr(request, "user", None)) and user.is_authenticated:
        shell |= {
            "user": user,
            "csrf_header": HttpHeaders.parse_header_name(settings.CSRF_HEADER_NAME),
            "count": current_board().count_for(user.pk),
            "list": conversation_list(user, QueryDict()),
        }
    return shell
