"""Replaces the whole policy with a file's."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from agentweb.actions.change import change
from agentweb.actions.errors import Invalid
from agentweb.actions.tracking import audit_differences
from agentweb.models import Grant, Rule, User
from agentweb.policy.file import RULE_KEYS, Policy, pairs, read_policy, table_of
from agentweb.policy.validation import check_rule, check_scope, did_you_mean, doubts_about

MOST_ERRORS = 20
_PATHS = {name: path for path, name in RULE_KEYS.items()}


class InvalidPolicy(Invalid):
    """Each of `errors` names its place in the file."""

    def __init__(self, errors: list[str]) -> None:
        more = len(errors) - MOST_ERRORS
        self.errors = errors[:MOST_ERRORS] + [f"And {more:,} more."] * (more > 0)
        super().__init__("\n".join(self.errors))


@dataclass
class Applied:
    # One line each, beginning with + (added), - (removed) or ~ (changed).
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def apply_policy(text: str, *, actor: User | None, dry_run: bool = False) -> Applied:
    """Touches only rows that differ. A rule goes by its name, and keeps its id."""
    with change(actor=actor) as effects:
        # Two files applied at once must not leave a mixture of both.
        effects.lock_head()
        policy = read_policy(text)
        plan = _Plan(policy)
        if policy.errors:
            raise InvalidPolicy(policy.errors)
        if not dry_run:
            plan.carry_out()
    return plan.applied


class _Plan:
    """What differs between a file and the database. It adds what it finds wrong to the file's."""

    def __init__(self, policy: Policy) -> None:
        self.applied = Applied()
        self._policy = policy
        self._new_grants: list[Grant] = []
        self._saved_rules: list[Rule] = []
        self._removed: list[Grant | Rule] = []
        known = list(Group.objects.values_list("name", flat=True))
        for group in policy.new_groups:
            self.applied.changes.append(f"+ group {group.name}")
            hint = did_you_mean(group.name, known)
            self.applied.warnings.append(f"The group “{group.name}” is new, so it is empty.{hint}")
        self._compare_grants()
        self._compare_rules()

    def carry_out(self) -> None:
        for row in self._removed:
            row.delete()
        for group in self._policy.new_groups:
            group.save()
        for rule in self._saved_rules:
            rule.save()
        audit_differences(Grant, [row.pk for row in Grant.objects.bulk_create(self._new_grants)])

    def _compare_grants(self) -> None:
        stored = {_line(row): row for row in Grant.objects.select_related("user", "group")}
        wanted = {_line(row): (place, row) for place, row in self._policy.grants.items()}
        for line, (place, grant) in wanted.items():
            try:
                check_scope(grant.scope)
            except ValidationError as error:
                self._object(place, {"scope": error.messages}, is_stored=line in stored)
            if line not in stored:
                self._new_grants.append(grant)
                self.applied.changes.append(f"+ {line}")
        if not wanted:
            self.applied.warnings.append("The file has no grants, so nobody can use any tool.")
        self._remove(row for line, row in stored.items() if line not in wanted)

    def _compare_rules(self) -> None:
        stored = {row.name: row for row in Rule.objects.select_related("approvers", "escalate_to")}
        for place, rule in self._policy.rules.items():
            old = stored.pop(rule.name, None)
            is_stored = old is not None and table_of(old) == table_of(rule)
            try:
                check_rule(rule)
            except ValidationError as error:
                self._object(place, error.message_dict, is_stored=is_stored)
                continue
            if not is_stored:
                rule.pk = old.pk if old else None
                self._saved_rules.append(rule)
                self.applied.changes.append(_difference(old, rule) if old else f"+ {_line(rule)}")
                self.applied.warnings += (f"{place}: {doubt}" for doubt in doubts_about(rule))
        self._remove(stored.values())

    def _object(self, place: str, errors: dict[str, list[str]], *, is_stored: bool) -> None:
        """A row that outlived its tool only warns, so that an export can always be applied."""
        found = self.applied.warnings if is_stored else self._policy.errors
        found += (f"{place}, {_PATHS[name]}: {' '.join(texts)}" for name, texts in errors.items())

    def _remove(self, rows: Iterable[Grant | Rule]) -> None:
        for row in rows:
            self._removed.append(row)
            self.applied.changes.append(f"- {_line(row)}")


def _line(row: Grant | Rule) -> str:
    return f"{row._meta.model_name} {', '.join(pairs(table_of(row)))}"


def _difference(old: Rule, new: Rule) -> str:
    before, after = pairs(table_of(old)), pairs(table_of(new))
    was = ", ".join(pair for pair in before if pair not in after) or "unset"
    now = ", ".join(pair for pair in after if pair not in before) or "unset"
    return f"~ rule {after[0]}: {now} (was {was})"
