"""Changing what one user may do with one tool."""

from collections.abc import Collection

from agentweb.actions.change import change
from agentweb.models import Grant, User


def set_own_grants(user: User, tool: str, cans: Collection[str], *, actor: User) -> None:
    """Make these her grants on exactly this tool. Wider ones, and her groups', stay."""
    with change(actor=actor):
        Grant.objects.filter(user=user, scope=tool).exclude(can__in=cans).delete()
        for can in cans:
            Grant.objects.get_or_create(user=user, scope=tool, can=can)
