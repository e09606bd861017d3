"""The chat's pages, and the parts of them that load on demand."""

from itertools import groupby
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import get_language
from django.views.decorators.http import require_safe

from agentweb.conf import conf
from agentweb.models import Call, Conversation
from agentweb.policy.access import access_of, approvable_requests, own_conversations
from agentweb.policy.catalogue import current_catalogue, site_model
from agentweb.web.chat import thread
from agentweb.web.chat.sidebar import conversation_list
from agentweb.web.drawing import Viewer
from agentweb.web.values import readable
from agentweb.web.views import signed_in, whole_number


@require_safe
def home(request: Any) -> HttpResponse:
    if not request.user.is_authenticated and not get_user_model()._default_manager.exists():
        return render(request, "agentweb/first_start.html")
    return _new_conversation(request)


@signed_in
def _new_conversation(request: Any) -> HttpResponse:
    catalogue, access = current_catalogue(), access_of(request.user.pk)
    has_tools = bool(catalogue.usable(access))
    context = {
        "assistants": catalogue.assistants_of(request.user),
        "has_tools": has_tools,
        "site_has_tools": bool(catalogue.listings),
        "approves": access.scopes["approve"],
        "prompts": _suggested_prompts() if conf.demo and has_tools else [],
        "status": thread.status_of(Conversation()),
        "model": site_model(),
    }
    return _chat(request, context)


@require_safe
@signed_in
def conversation(request: Any, conversation_id: UUID) -> HttpResponse:
    mine = own_conversations(request.user).select_related("assistant")
    conversation = get_object_or_404(mine, pk=conversation_id)
    context = {
        "conversation": conversation,
        "thread": thread.draw_page(conversation, Viewer.of(request.user), before=None),
        "status": thread.status_of(conversation),
        "model": (conversation.assistant and conversation.assistant.model) or site_model(),
    }
    return _chat(request, context)


@require_safe
@signed_in
def earlier(request: Any, conversation_id: UUID) -> HttpResponse:
    conversation = get_object_or_404(own_conversations(request.user), pk=conversation_id)
    before = whole_number(request.GET.get("before"))
    return HttpResponse(thread.draw_page(conversation, Viewer.of(request.user), before=before))


@require_safe
@signed_in
def conversations(request: Any) -> HttpResponse:
    context = {"list": conversation_list(request.user, request.GET)}
    return render(request, "agentweb/chat/list.html", context)


@require_safe
@signed_in
def call_details(request: Any, call_id: UUID) -> HttpResponse:
    """For its requester, and for whoever may approve a request of the same turn."""
    call = get_object_or_404(Call, pk=call_id)
    if call.requester_id != request.user.pk:
        requests = approvable_requests(access_of(request.user.pk))
        if not requests.filter(conversation=call.conversation_id, turn=call.turn).exists():
            raise Http404
    is_cut = len(call.result) > conf.result_characters
    context = {
        "call": call,
        "result": readable(call.result),
        "cut": is_cut and {"given": f"{conf.result_characters:,}", "all": f"{len(call.result):,}"},
    }
    return render(request, "agentweb/chat/call_details.html", context)


@require_safe
@signed_in
def tools(request: Any) -> HttpResponse:
    catalogue = current_catalogue()
    usable = [catalogue.listings[name] for name in catalogue.usable(access_of(request.user.pk))]
    usable.sort(key=lambda listing: (listing.tool.domain, listing.tool.name))
    domains = [(name, list(each)) for name, each in groupby(usable, lambda it: it.tool.domain)]
    context = {"domains": domains, "site_has_tools": bool(catalogue.listings)}
    return render(request, "agentweb/chat/tools.html", context)


def _chat(request: Any, context: dict[str, Any]) -> HttpResponse:
    limits = ("message_characters", "attachment_bytes", "attachments_per_message")
    context["limits"] = {name: getattr(conf, name) for name in limits}
    return render(request, "agentweb/chat/page.html", context)


def _suggested_prompts() -> list[str]:
    from agentweb.llm.offline import SUGGESTED_PROMPTS

    return SUGGESTED_PROMPTS.get(get_language() or "", SUGGESTED_PROMPTS["en"])
