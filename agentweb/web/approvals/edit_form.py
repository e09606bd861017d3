"""The form for a request's arguments, made from its tool's schema. The tool judges the values."""

import json
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.html import escape
from django.utils.translation import gettext as _

from agentweb.models import Call
from agentweb.toolkit.definition import InvalidArguments
from agentweb.toolkit.values import EXACT_JSON
from agentweb.web.values import label_of

ABSENT = object()
LONG_TEXT = 60


class Argument(forms.CharField):
    """Cleans to the JSON text of its value, or to "" if it is left out."""

    def __init__(self, name: str, schema: dict[str, Any], value: Any, *, needed: bool) -> None:
        variants = [each for each in (schema, *schema.get("anyOf", ())) if isinstance(each, dict)]
        types = [kind for each in variants for kind in _listed(each.get("type"))]
        choices = [choice for each in variants for choice in each.get("enum", ())]
        choices = choices or ([True, False] if set(types) - {"null"} == {"boolean"} else [])
        is_unset = value is None or value is ABSENT

        self.value = value
        self.is_text = not choices and (isinstance(value, str) or (is_unset and "string" in types))
        self.if_empty = "null" if "null" in types else '""' if self.is_text else ""
        shown = "" if is_unset else value if self.is_text else _as_json(value)
        widget: forms.Widget = forms.TextInput()
        if choices:
            options = {"": ""} if is_unset or "null" in types or not needed else {}
            options |= {_as_json(c): c if isinstance(c, str) else _as_json(c) for c in choices}
            widget = forms.Select(
                choices=list((options | {shown: options.get(shown, shown)}).items())
            )
        elif len(shown) > LONG_TEXT or "\n" in shown or "\r" in shown:
            widget = forms.Textarea({"rows": min(shown.count("\n") + 3, 12)})
        super().__init__(
            label=label_of(name),
            help_text=escape(schema.get("description", "")),
            initial=shown,
            widget=widget,
            required=False,
            strip=False,
        )

    def clean(self, value: Any) -> str:
        # Browsers rewrite line ends, which must not count as an edit.
        text = _unix_lines(super().clean(value))
        if value is None or text == _unix_lines(self.initial):
            return "" if self.value is ABSENT else _as_json(self.value)
        if not text:
            return self.if_empty
        if self.is_text:
            return json.dumps(text)
        try:
            EXACT_JSON.decode(text)
        except (InvalidArguments, ValueError, ArithmeticError, RecursionError):
            raise forms.ValidationError(_("Enter a number, or a value in JSON.")) from None
        return text


class EditForm(forms.Form):
    def __init__(self, call: Call, schema: dict[str, Any], data: QueryDict | None = None) -> None:
        super().__init__(data, prefix="argument")
        properties = schema.get("properties", {})
        for name in {**properties, **call.arguments}:
            own = properties.get(name)
            self.fields[name] = Argument(
                name,
                own if isinstance(own, dict) else {},
                call.arguments.get(name, ABSENT),
                needed=name in schema.get("required", ()),
            )

    def arguments(self) -> str:
        """Joined as text, so that no amount passes through a float."""
        pairs = (f"{json.dumps(name)}: {text}" for name, text in self.cleaned_data.items() if text)
        return f"{{{', '.join(pairs)}}}"

    def add_tool_errors(self, error: InvalidArguments) -> None:
        for name, text in error.errors.items():
            self.add_error(name if name in self.fields else None, text)


def _listed(kind: Any) -> list[Any]:
    return kind if isinstance(kind, list) else [kind] if kind else []


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
