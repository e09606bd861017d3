"""The list of someone's conversations."""

from typing import Any
from urllib.parse import urlencode

from django.db.models import Exists, OuterRef, Q
from django.http import QueryDict

from agentweb.models import Message, User
from agentweb.policy.access import own_conversations
from agentweb.toolkit.values import storable
from agentweb.web.views import whole_number

PAGE = 40


def conversation_list(user: User, query: QueryDict) -> dict[str, Any]:
    """The newest first. A search covers titles and messages, in archived conversations too."""
    search, archived = storable(query.get("search", "")).strip()[:200], "archived" in query
    start = whole_number(query.get("start"))
    found = own_conversations(user).exclude(title="")
    if search:
        said = Message.objects.filter(
            conversation=OuterRef("pk"), role__in=["user", "assistant"], text__icontains=search
        )
        found = found.filter(Q(title__icontains=search) | Exists(said))
    else:
        found = found.filter(archived=archived)
    rows = list(found.order_by("-updated_at").values_list("pk", "title")[start : start + PAGE + 1])
    following = {"search": search, "start": start + PAGE, **({"archived": 1} if archived else {})}
    return {
        "rows": [(str(pk), title) for pk, title in rows[:PAGE]],
        "more": urlencode(following) if len(rows) > PAGE else "",
        "search": search,
        "archived": archived,
        "start": start,
    }
