"""What an owner does with a whole conversation, and with its files."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from agentweb.actions import conversations as actions
from agentweb.actions.attachments import add_attachment
from agentweb.actions.errors import Invalid
from agentweb.models import Attachment, Conversation
from agentweb.policy.access import own_conversations
from agentweb.web.chat.export import as_markdown
from agentweb.web.views import signed_in, whole_number


@require_POST
@signed_in
def start(request: Any) -> HttpResponse:
    assistant_id = whole_number(request.POST.get("assistant")) or None
    conversation = actions.start_conversation(assistant_id=assistant_id, actor=request.user)
    return JsonResponse({"id": conversation.pk}, status=201)


@require_POST
@signed_in
def rename(request: Any, conversation_id: UUID) -> HttpResponse:
    title = request.POST.get("title", "")
    actions.rename_conversation(_own(request, conversation_id).pk, title, actor=request.user)
    return HttpResponse(status=204)


@require_POST
@signed_in
def archive(request: Any, conversation_id: UUID) -> HttpResponse:
    conversation, archived = _own(request, conversation_id), request.POST.get("archived") == "yes"
    actions.archive_conversation(conversation.pk, archived=archived, actor=request.user)
    return HttpResponse(status=204)


@require_POST
@signed_in
def delete(request: Any, conversation_id: UUID) -> HttpResponse:
    actions.delete_conversation(_own(request, conversation_id).pk, actor=request.user)
    return HttpResponse(status=204, headers={"HX-Redirect": reverse("agentweb:home")})


@require_safe
@signed_in
def export(request: Any, conversation_id: UUID) -> HttpResponse:
    conversation = _own(request, conversation_id)
    # Not its title, which may hold a sensitive value.
    name = f"conversation-{conversation.updated_at:%F}-{conversation.pk.hex[:6]}.md"
    return _file(as_markdown(conversation), name, "text/markdown")


@require_POST
@signed_in
def upload(request: Any, conversation_id: UUID) -> HttpResponse:
    conversation = _own(request, conversation_id)
    if not (file := request.FILES.get("file")):
        raise Invalid(_("Choose a file."))
    added = add_attachment(conversation.pk, file.name, file, actor=request.user)
    return JsonResponse({"id": added.pk, "name": added.name}, status=201)


@require_safe
@signed_in
def attachment(request: Any, attachment_id: UUID) -> HttpResponse:
    mine = Attachment.objects.filter(conversation__owner=request.user)
    file = get_object_or_404(mine, pk=attachment_id)
    return _file(bytes(file.data), file.name, file.media_type)


def _own(request: Any, conversation_id: UUID) -> Conversation:
    return get_object_or_404(own_conversations(request.user), pk=conversation_id)


def _file(content: str | bytes, name: str, media_type: str) -> HttpResponse:
    """Always a download, and inert if a browser opens it anyway. An <img> still shows one."""
    charset = "; charset=utf-8" if media_type.startswith("text/") else ""
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(content, content_type=media_type + charset, headers=headers)
