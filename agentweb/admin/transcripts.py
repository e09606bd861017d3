"""Everyone's conversations, for those with the permission to read them."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from agentweb.admin.pages import Filters, PersonField, ReadOnly, page_of
from agentweb.admin.text import visible
from agentweb.models import Conversation, Message
from agentweb.policy.masking import mask

CONVERSATIONS_A_PAGE = 30
Role = Message.Role
SPEAKERS = {
    Role.USER: _("User"),
    Role.ASSISTANT: _("Assistant"),
    Role.NOTE: pgettext_lazy("in a transcript", "Note"),
}


def may_read_transcripts(request: Any) -> bool:
    return request.user.has_perm("agentweb.read_transcripts")


class ConversationFilters(Filters):
    person = PersonField(label=_("Person"))


class ConversationAdmin(ReadOnly):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may_read_transcripts(request)

    def get_queryset(self, request: HttpRequest) -> Any:
        # Django's own views look a row up before they check the permission.
        rows = Conversation.objects.filter(deleted=False)
        return rows if may_read_transcripts(request) else rows.none()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self.require_view(request)
        filters, rows = ConversationFilters(request), self.get_queryset(request)
        if not filters.is_valid():
            rows = rows.none()
        elif person := filters.cleaned_data["person"]:
            rows = rows.filter(owner=person)
        # Sorting only keys is several times quicker than sorting whole rows.
        keys = rows.order_by("-updated_at").values_list("pk", flat=True)
        page = page_of(request, keys, CONVERSATIONS_A_PAGE)
        rows = rows.filter(pk__in=page.rows).select_related("owner").order_by("-updated_at")
        context = {"filters": filters, "page": page, "conversations": rows}
        return self.page(request, "conversations", _("Conversations"), **context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **more: Any) -> Any:
        conversation = self.find(request, object_id)
        if request.method == "POST":
            self.require_change(request)
        messages = conversation.messages.filter(role__in=SPEAKERS, position__isnull=False)
        page = page_of(request, messages.order_by("position"))
        calls = conversation.calls.filter(step__in=[message.pk for message in page.rows])
        calls = list(calls.defer("result").order_by("position"))
        rows = [
            {
                "message": message,
                "speaker": SPEAKERS[message.role],
                "calls": [
                    (call, visible(mask(call.arguments, call.sensitive)))
                    for call in calls
                    if call.step == message.pk
                ],
            }
            for message in page.rows
        ]
        context = {"conversation": conversation, "page": page, "rows": rows}
        return self.page(request, "transcript", str(conversation), **context)
