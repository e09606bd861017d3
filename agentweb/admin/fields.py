"""Form fields for what policies are made of."""

from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from agentweb.policy.catalogue import current_catalogue
from agentweb.policy.durations import format_duration, parse_duration

SCOPE_LIST = "agentweb-scopes"


def suggestions(list_id: str, values: Any) -> SafeString:
    options = format_html_join("", '<option value="{}">', ((value,) for value in values))
    return format_html('<datalist id="{}">{}</datalist>', list_id, options)


def scope_suggestions() -> SafeString:
    widest_first = sorted(current_catalogue().scopes, key=lambda s: (s != "*", ":" not in s, s))
    return suggestions(SCOPE_LIST, widest_first)


class ScopeInput(forms.TextInput):
    """Suggests the scopes that exist. Where there are many such inputs, the page has the list."""

    def __init__(self, *, with_list: bool = True) -> None:
        super().__init__({"list": SCOPE_LIST, "class": "vTextField", "autocomplete": "off"})
        self.with_list = with_list

    def render(self, *args: Any, **kwargs: Any) -> SafeString:
        field = super().render(*args, **kwargs)
        return field + scope_suggestions() if self.with_list else field


class DurationField(forms.DurationField):
    """A number and s, m, h or d, as in the policy file."""

    widget = forms.TextInput({"size": 8})

    def prepare_value(self, value: Any) -> Any:
        return format_duration(value) if isinstance(value, timedelta) else value

    def to_python(self, value: Any) -> timedelta | None:
        if isinstance(value, timedelta):
            return value
        try:
            return parse_duration(value) if value and value.strip() else None
        except ValueError as error:
            raise ValidationError(str(error)) from None


class LinesField(forms.CharField):
    """A list of strings, one a line."""

    widget = forms.Textarea({"rows": 4, "class": "vLargeTextField"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        lines = (super().to_python(value) or "").splitlines()
        return list(dict.fromkeys(filter(None, map(str.strip, lines))))


class TextField(forms.CharField):
    """Browsers send line ends as CR LF, which would make every saved text differ."""

    widget = forms.Textarea({"rows": 3, "class": "vLargeTextField"})

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)
