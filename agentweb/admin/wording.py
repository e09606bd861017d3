"""A tool's form, and the versions of what administrators have written about it."""

from typing import Any

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agentweb.admin.fields import TextField
from agentweb.admin.text import diff, visible
from agentweb.models import DescriptionVersion, ToolEntry
from agentweb.policy.catalogue import current_catalogue

SETTINGS = ("enabled", "pinned", "owner", "keywords")
TEXTS = ("description", "use_when", "avoid_when")


class ToolForm(forms.ModelForm):
    """Only what was changed on the page is saved, so a stale page undoes nobody's edit."""

    # By the name of a field: the parameter that it describes, and the tool's own text for it.
    parameters: dict[str, str] = {}
    own: dict[str, str] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for key, name in self.parameters.items():
            self.initial[key] = self.instance.parameter_descriptions.get(name)
        for name, field in self.fields.items():
            field.show_hidden_initial = True
            if name in self.own:
                self.initial[name] = self.initial.get(name) or self.own[name]

    def texts(self) -> dict[str, Any]:
        """A text that equals the tool's own is stored empty, so that it follows the tool."""
        texts, parameters = {}, dict(self.instance.parameter_descriptions)
        for name in self.own.keys() & self.changed_data:
            text = "" if self.cleaned_data[name] == self.own[name] else self.cleaned_data[name]
            if name in self.parameters:
                parameters[self.parameters[name]] = text
            else:
                texts[name] = text
        return {**texts, "parameter_descriptions": {k: v for k, v in parameters.items() if v}}


def form_for(entry: ToolEntry) -> type[ToolForm]:
    listing = current_catalogue().listings.get(entry.name)
    tool = listing.tool if listing else None
    fields = {name: _text_field(_label(name), rows=3) for name in TEXTS}
    fields["keywords"] = _text_field(_label("keywords"), rows=2)
    fields["keywords"].help_text = _("More words that should lead routing to it.")
    own, parameters = {name: getattr(tool, name, "").strip() for name in TEXTS}, {}
    for name, schema in (tool.parameters.get("properties", {}) if tool else {}).items():
        key = f"parameter_{name.encode().hex()}"  # A parameter's name may hold any character.
        parameters[key], fields[key] = name, _text_field(visible(name), rows=2)
        own[key] = str(schema.get("description", "")).strip() if isinstance(schema, dict) else ""
    return type("ToolForm", (ToolForm,), {**fields, "parameters": parameters, "own": own})


def history(entry: ToolEntry) -> list[dict[str, Any]]:
    """Its versions, newest first, each with how it differs from the one before."""
    listing = current_catalogue().listings.get(entry.name)
    own = {name: getattr(listing.tool, name) if listing else "" for name in TEXTS}
    versions, before = [], None
    for number, version in enumerate(entry.versions.select_related("author"), 1):
        after = _in_effect(version, own)
        before = after if before is None else before
        changes = [
            (label, diff(before.get(label, ""), after.get(label, "")))
            for label in after | before
            if before.get(label) != after.get(label) or (number == 1 and after[label])
        ]
        versions.append({"number": number, "version": version, "changes": changes})
        before = after
    return versions[::-1]


def _in_effect(version: DescriptionVersion, own: dict[str, str]) -> dict[str, str]:
    texts = {_label(name): version.texts[name] or own[name] for name in TEXTS}
    for name, text in version.texts["parameter_descriptions"].items():
        texts[_("Parameter %(name)s") % {"name": name}] = text
    return texts


def _label(name: str) -> str:
    field: Any = ToolEntry._meta.get_field(name)
    return str(capfirst(field.verbose_name))


def _text_field(label: str, rows: int) -> TextField:
    field = TextField(label=label, required=False)
    field.widget.attrs["rows"] = rows
    return field
