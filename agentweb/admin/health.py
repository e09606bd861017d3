"""What an administrator should know or do now."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from agentweb.engine import ranking
from agentweb.models import Grant, McpServer, ToolEntry
from agentweb.policy.catalogue import current_catalogue, site_model


@dataclass(frozen=True)
class Task:
    """A part of setting up a site. `link` names an admin URL."""

    title: str
    how: str
    is_done: bool
    link: str = ""


def setup_tasks() -> list[Task]:
    users: Any = get_user_model()
    listings = current_catalogue().listings.values()
    return [
        Task(
            _("Connect a model"),
            _("Set ANTHROPIC_API_KEY, OPENAI_API_KEY or AGENTWEB_MODEL, and restart the server."),
            bool(site_model()),
        ),
        Task(
            _("Add tools"),
            _("Name your modules in AGENTWEB_TOOLS, or your MCP servers in AGENTWEB_MCP_CONFIG."),
            any(listing.entry.is_on for listing in listings),
            "agentweb_toolentry_changelist",
        ),
        Task(
            _("Add your colleagues"),
            _("A request needs an approver who is not its requester, unless a rule allows that."),
            users._default_manager.all()[1:].exists(),
            f"{users._meta.app_label}_{users._meta.model_name}_add",
        ),
        Task(
            _("Let someone use tools"),
            _("Without a grant nobody has any, not even an administrator."),
            Grant.objects.filter(can=Grant.Can.USE).exists(),
            "agentweb_grant_add",
        ),
        Task(
            _("Let someone approve requests"),
            _("Writes wait until a person with an approve grant decides them."),
            Grant.objects.filter(can=Grant.Can.APPROVE).exists(),
            "agentweb_grant_add",
        ),
    ]


def awaiting_admission() -> QuerySet[ToolEntry]:
    offered = ToolEntry.objects.filter(problem="", retired_at=None).exclude(server="")
    return offered.exclude(definition=F("admitted_definition"))


def catalogue_health() -> dict[str, Any]:
    """For the template of notices."""
    return {
        "servers_down": list(McpServer.objects.exclude(error="").order_by("name")),
        "awaiting": awaiting_admission().count(),
        "routing_notice": _routing_notice(),
    }


def _routing_notice() -> str:
    if ranking.embedder() is None:
        return _(
            "Routing ranks tools by their words alone (BM25), without embeddings. To add them,"
            " install the embeddings extra or set AGENTWEB_EMBEDDINGS."
        )
    if cause := ranking.embedding_error():
        text = _("Embeddings are failing, so routing goes on by words alone (BM25): %(cause)s")
        return text % {"cause": cause}
    return ""
