"""Whether a scope or a rule means something. The admin and the policy file both ask here."""

from collections.abc import Iterable
from difflib import get_close_matches

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agentweb.models import Rule, ToolEntry
from agentweb.policy.access import is_within, scopes_of
from agentweb.policy.catalogue import current_catalogue
from agentweb.policy.durations import format_duration, parse_duration
from agentweb.policy.fields import Fields, fields_of
from agentweb.policy.rules import OPERATORS, as_number

MOST_NAMED = 12


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append, with its leading space, or nothing."""
    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word[:400].casefold(), folded, n=1, cutoff=0.7)
    return " " + _("Did you mean “%(name)s”?") % {"name": folded[close[0]]} if close else ""


def check_scope(scope: str) -> None:
    """Tools that await admission, or are gone, count too: policy may precede or outlast one."""
    known = set(current_catalogue().scopes)
    if scope in known:
        return
    for name, domain in ToolEntry.objects.values_list("name", "domain"):
        known.update(scopes_of(name, domain))
    if scope not in known:
        hint = did_you_mean(f"domain:{scope}" if f"domain:{scope}" in known else scope, known)
        hint = hint or " " + _(
            "A scope is *, domain:NAME or a tool's name. Python tools come from AGENTWEB_TOOLS,"
            " and MCP tools from “tools sync”."
        )
        raise ValidationError(_("No tool is in the scope “%(scope)s”.") % {"scope": scope} + hint)


def check_rule(rule: Rule) -> None:
    """Raises a `ValidationError` keyed by the rule's fields. Its groups need not be saved."""
    errors = _condition_errors(rule) | _timing_errors(rule)
    try:
        check_scope(rule.scope)
    except ValidationError as error:
        errors["scope"] = error.messages[0]
    else:
        errors |= _field_errors(rule)
    if errors:
        raise ValidationError(errors)


def doubts_about(rule: Rule) -> list[str]:
    """Ways in which a valid rule may not do what its author expects."""
    if rule.scope not in current_catalogue().scopes:
        return [_("Its tools are not loaded here, so its condition was not checked against them.")]
    fields = _fields_by_write(rule.scope)
    if not fields:
        return [_("Its scope holds no write at present, and rules apply only to writes.")]
    lacking = [name for name, each in fields.items() if rule.field and rule.field not in each.names]
    if not lacking:
        return []
    message = _("“%(field)s” was not found in %(tools)s. A request without it meets the condition.")
    return [message % {"field": rule.field, "tools": _some(lacking)}]


def _condition_errors(rule: Rule) -> dict[str, str]:
    if not rule.field:
        has_condition = rule.op or rule.value or rule.sum_over
        return {"field": _("A condition needs a field.")} if has_condition else {}
    if rule.op not in OPERATORS:
        return {"op": _("The operator is one of %(all)s.") % {"all": ", ".join(OPERATORS)}}
    if as_number(rule.value) is None and (rule.sum_over or rule.op not in ("==", "!=")):
        message = _("“%(value)s” is not a number. Write it like 1500 or 99.95.")
        return {"value": message % {"value": rule.value}}
    return {}


def _timing_errors(rule: Rule) -> dict[str, str]:
    errors = {}
    for name in ("sum_over", "expires_after", "escalate_after"):
        if (duration := getattr(rule, name)) is not None:
            try:
                parse_duration(format_duration(duration))
            except ValueError as error:
                errors[name] = str(error)
    if bool(rule.escalate_after) != bool(rule.escalate_to):
        missing = "escalate_to" if rule.escalate_after else "escalate_after"
        errors.setdefault(missing, _("Escalation needs both a time and a group."))
    return errors


def _field_errors(rule: Rule) -> dict[str, str]:
    fields = _fields_by_write(rule.scope).values() if rule.field else ()
    names = {name for each in fields for name in each.names}
    if not fields or rule.field in names or not all(each.is_complete for each in fields):
        return {}
    message = _("No write in this scope has an argument or a preview fact called “%(field)s”.")
    hint = did_you_mean(rule.field, names)
    if names and not hint:
        hint = " " + _("There are: %(names)s.") % {"names": _some(sorted(names))}
    return {"field": message % {"field": rule.field} + hint}


def _fields_by_write(scope: str) -> dict[str, Fields]:
    tools = (listing.tool for listing in current_catalogue().listings.values())
    return {
        tool.name: fields_of(tool)
        for tool in tools
        if tool.effect == "write" and is_within([scope], tool.name, tool.domain)
    }


def _some(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + "…" * (len(names) > MOST_NAMED)
