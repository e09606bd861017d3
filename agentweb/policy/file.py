"""The policy as TOML: reading it into unsaved grants and rules, and writing rows out."""

import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any

import tomli_w
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from agentweb.models import Grant, Rule
from agentweb.policy.durations import format_duration, parse_duration
from agentweb.policy.rules import as_number
from agentweb.policy.validation import did_you_mean
from agentweb.toolkit.values import UNSTORABLE

# Each key of a table, as its dotted path, and the model's field that it fills.
GRANT_KEYS = {key: key for key in ("user", "group", "scope", "can")}
RULE_KEYS = {
    "name": "name",
    "scope": "scope",
    **{f"when.{key}": key for key in ("field", "op", "value", "sum_over")},
    **{key: key for key in ("approvers", "count", "allow_self", "expires_after")},
    "escalate.after": "escalate_after",
    "escalate.to": "escalate_to",
}
_REQUIRED = {"scope", "can", "name", "when.field", "when.op", "when.value"}
_MOST_APPROVALS = 32767  # What the column holds.


@dataclass
class Policy:
    """What a file says. Rows go by their place in it, such as "grant 2"."""

    grants: dict[str, Grant] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    new_groups: list[Group] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read_policy(text: str) -> Policy:
    """Checks form, users and types. Whether scopes and fields exist is for `validation`."""
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"), parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        return Policy(errors=[f"It is not valid TOML: {error}"])
    return _Reader().read(document)


def export_policy() -> str:
    grants = map(table_of, Grant.objects.select_related("user", "group"))
    rules = map(table_of, Rule.objects.select_related("approvers", "escalate_to"))
    sections = [
        *(("grant", table) for table in sorted(grants, key=lambda table: list(table.items()))),
        *(("rule", table) for table in sorted(rules, key=lambda table: table["name"])),
    ]
    return "\n".join("\n".join([f"[[{kind}]]", *pairs(table), ""]) for kind, table in sections)


def table_of(row: Grant | Rule) -> dict[str, Any]:
    """A row as the file has it. Two rows mean the same if their tables are equal."""
    table: dict[str, Any] = {}
    for path, name in (GRANT_KEYS if isinstance(row, Grant) else RULE_KEYS).items():
        value = getattr(row, name)
        if value is None or (path.startswith("when.") and not getattr(row, "field", "")):
            continue
        if isinstance(value, timedelta):
            value = format_duration(value)
        elif name == "value":
            value = _plain(value)
        elif not isinstance(value, str | int):
            value = value.name if isinstance(value, Group) else value.get_username()
        outer, _, key = path.rpartition(".")
        (table.setdefault(outer, {}) if outer else table)[key] = value
    return table


def pairs(table: dict[str, Any]) -> list[str]:
    """Each `key = value`, with inner tables on their line, as people write them."""
    return [
        f"{key} = {{ {', '.join(pairs(value))} }}"
        if isinstance(value, dict)
        else tomli_w.dumps({key: value}).removesuffix("\n")
        for key, value in table.items()
    ]


def _plain(value: str) -> int | Decimal | str:
    """500, "500" and 500.00 are one number. None passes through a float."""
    number = as_number(value)
    if number is None:
        return value.strip()
    text = f"{number:f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    if as_number(text) is None:
        return value.strip()
    # Other TOML readers stop at 64 bits.
    return Decimal(text) if "." in text else int(text) if abs(number) < 2**63 else text


class _Reader:
    def __init__(self) -> None:
        self._policy = Policy()
        self._groups = {group.name: group for group in Group.objects.all()}
        self._stored_groups = {_folded(name): name for name in self._groups}
        self._users = {
            user.get_username(): user for user in get_user_model()._default_manager.all()
        }
        self._parsers: dict[str, Callable[[Any], Any]] = {
            "user": self._user,
            "can": _can,
            "value": _value,
            "count": _count,
            "allow_self": _boolean,
            **dict.fromkeys(("group", "approvers", "escalate_to"), self._group),
            **dict.fromkeys(("sum_over", "expires_after", "escalate_after"), _duration),
        }

    def read(self, document: dict[str, Any]) -> Policy:
        policy = self._policy
        policy.errors += _unknown_keys(document, ("grant", "rule"))
        for place, table in self._tables(document, "grant"):
            if ("user" in table) == ("group" in table):
                policy.errors.append(f"{place}: it needs either a user or a group.")
            if values := self._values(place, table, GRANT_KEYS):
                policy.grants[place] = Grant(**values)
        names: dict[str, str] = {}
        for place, table in self._tables(document, "rule"):
            place += f" ({table['name']})" if table.get("name") else ""
            if values := self._values(place, table, RULE_KEYS):
                policy.rules[place] = rule = Rule(**values)
                if (first := names.setdefault(rule.name, place)) != place:
                    policy.errors.append(f"{place}, name: {first} has the same name.")
        return policy

    def _tables(self, document: dict[str, Any], kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
        tables = document.get(kind, [])
        if isinstance(tables, list) and all(isinstance(table, dict) for table in tables):
            yield from ((f"{kind} {number}", table) for number, table in enumerate(tables, 1))
        else:
            self._policy.errors.append(f"Begin each {kind} with [[{kind}]], in double brackets.")

    def _values(self, place: str, table: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
        """The model's fields, or nothing if the table has a mistake."""
        inner = {path.partition(".")[0] for path in keys if "." in path}
        flat, values, errors = {}, {}, []
        for key, value in table.items():
            if key not in inner:
                flat[key] = value
            elif isinstance(value, dict) and value:
                flat |= {f"{key}.{name}": each for name, each in value.items()}
            else:
                errors.append(f"{place}, {key}: write it as {key} = {{ key = value, ... }}.")
        errors += (f"{place}: {error}" for error in _unknown_keys(flat, keys))

        for path, name in keys.items():
            outer = path.rpartition(".")[0]
            try:
                if path in flat:
                    values[name] = self._parsers.get(name, _words)(flat[path])
                    _check_length(Rule if keys is RULE_KEYS else Grant, name, values[name])
                elif path in _REQUIRED and (not outer or isinstance(table.get(outer), dict)):
                    raise ValueError("it is missing.")
            except ValueError as error:
                errors.append(f"{place}, {path}: {error}")
        self._policy.errors += errors
        return {} if errors else values

    def _user(self, value: Any) -> Any:
        name = _name_among(value, self._users)
        if name not in self._users:
            hint = did_you_mean(name, self._users) or " Add one with “adduser”."
            raise ValueError(f"there is no user called “{name}”.{hint}")
        return self._users[name]

    def _group(self, value: Any) -> Group:
        name = _name_among(value, self._groups)
        if name not in self._groups:
            _check_length(Group, "name", name)
            # A deny for "Support" would otherwise go to a new, empty group.
            if twin := self._stored_groups.get(_folded(name)):
                raise ValueError(f"“{name}” is nearly the name of the group “{twin}”. Write that.")
            self._groups[name] = Group(name=name)
            self._policy.new_groups.append(self._groups[name])
        return self._groups[name]


def _unknown_keys(table: dict[str, Any], known: Collection[str]) -> list[str]:
    otherwise = f" The keys are {', '.join(known)}."
    return [
        f"“{key}” is not a known key.{did_you_mean(key, known) or otherwise}"
        for key in table
        if key not in known
    ]


def _check_length(model: Any, name: str, value: Any) -> None:
    if isinstance(value, str):
        try:
            model._meta.get_field(name).run_validators(value)
        except ValidationError as error:
            raise ValueError(error.messages[0]) from None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _name_among(value: Any, names: Collection[str]) -> str:
    return value if isinstance(value, str) and value in names else _words(value)


def _words(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it must be text in quotes, and not empty.")
    return _value(value)


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) and not (
        isinstance(value, int | Decimal) and as_number(value) is not None
    ):
        raise ValueError("it must be a finite number, text in quotes, true or false.")
    if UNSTORABLE.search(text := str(value).strip()):
        raise ValueError("it holds a NUL character.")
    return text


def _can(value: Any) -> str:
    if (can := _words(value)) not in Grant.Can.values:
        raise ValueError(f"“{can}” is none of use, approve and deny.")
    return can


def _count(value: Any) -> int:
    count = as_number(value)
    if count is None or not 1 <= count <= _MOST_APPROVALS or count != int(count):
        raise ValueError(f"it must be a whole number from 1 to {_MOST_APPROVALS}.")
    return int(count)


def _boolean(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise ValueError("it must be true or false.")
    return word == "true"


def _duration(value: Any) -> timedelta:
    return parse_duration(str(value))
