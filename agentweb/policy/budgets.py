"""Whether someone has tokens left today."""

from collections.abc import Sequence

from django.db.models import F, Sum
from django.utils import timezone

from agentweb.models import Budget, Step, User


def spent_budget(user: User, budgets: Sequence[Budget]) -> Budget | None:
    """A budget of hers, or of one of her groups, that is used up."""
    if not budgets:
        return None
    groups = set(user.groups.values_list("pk", flat=True))
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    today = Step.objects.filter(created_at__gte=midnight)
    for budget in budgets:
        if budget.user_id == user.pk:
            steps = today.filter(user=user)
        elif budget.group_id in groups:
            steps = today.filter(user__groups=budget.group_id)
        else:
            continue
        used = steps.aggregate(used=Sum(F("input_tokens") + F("output_tokens"), default=0))["used"]
        if used >= budget.tokens_per_day:
            return budget
    return None
