"""Changes of policy that meet, each over its own database connection."""

import time

import pytest
from django.db import transaction

from agentweb.actions.catalogue import reword_tool, sync_python_tools
from agentweb.actions.change import change
from agentweb.models import Grant, Rule, ToolEntry
from tests.support.racing import at_once


def save(row, **values):
    vars(row).update(values)
    row.save()


@pytest.mark.parametrize(
    ("model", "edit"),
    [
        (Rule, lambda rule: save(rule, count=2)),
        (Grant, lambda grant: grant.delete()),
        (ToolEntry, lambda entry: save(entry, enabled=False)),
        (ToolEntry, lambda entry: reword_tool(entry, {"use_when": "Never"}, actor=None)),
    ],
)
def test_an_edit_of_one_row_and_a_change_of_many_do_not_deadlock(group, model, edit):
    sync_python_tools(actor=None)
    Rule.objects.create(name="All", scope="*")
    Grant.objects.create(group=group("support"), scope="*")
    row, before = model.objects.first(), list(model.objects.values())

    def change_many():
        with change(actor=None) as effects:
            effects.lock_head()
            time.sleep(0.3)
            list(model.objects.select_for_update())

    def edit_one():
        time.sleep(0.1)
        with transaction.atomic():
            edit(row)

    at_once(change_many, edit_one)

    assert list(model.objects.values()) != before
