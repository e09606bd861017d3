"""The stand-alone site's admin: the product's name and look, and an index ordered by task."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.functional import SimpleLazyObject
from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _

from agentweb.admin.access import add_grants_to_holders
from agentweb.admin.health import catalogue_health, setup_tasks
from agentweb.admin.registration import register_models
from agentweb.policy.catalogue import current_catalogue
from agentweb.routing import OFFER_ALL_UP_TO

# Each page: the model whose permissions open it, its URL's name unless it is that model's list,
# its title, and what people come to it for.
SECTIONS: dict[str, list[tuple[str, str, Any, Any]]] = {
    gettext_noop("See what happened"): [
        ("agentweb.auditentry", "", _("Audit history"), _("Who asked, who decided and what ran.")),
        ("agentweb.tally", "", _("Charts"), _("Calls, approvals, waits, failures and tokens.")),
        ("agentweb.tally", "tokens", _("Tokens and timings"), _("By user, model and day.")),
        ("agentweb.conversation", "", _("Conversations"), _("Read people's transcripts.")),
    ],
    gettext_noop("Give access"): [
        ("agentweb.grant", "grid", _("Who can use what"), _("Users by tools, edited in place.")),
        (settings.AUTH_USER_MODEL, "", _("Users"), _("Accounts, and each one's access.")),
        ("auth.group", "", _("Groups"), _("Teams that share grants.")),
        ("agentweb.grant", "", _("Grants"), _("Every use, approve and deny in one list.")),
        ("agentweb.apitoken", "", _("API tokens"), _("See and revoke them.")),
    ],
    gettext_noop("Set limits"): [
        ("agentweb.rule", "", _("Rules"), _("Whose votes a request needs, and how many.")),
        ("agentweb.budget", "", _("Token budgets"), _("A daily cap for a user or a group.")),
    ],
    gettext_noop("Look after tools"): [
        ("agentweb.toolentry", "", _("Catalogue"), _("Switch, describe and retire tools.")),
        ("agentweb.toolentry", "admission", _("Admission and lint"), _("Review new MCP tools.")),
        ("agentweb.assistant", "", _("Assistants"), _("Instructions, a model and some tools.")),
        ("agentweb.step", "", _("Steps"), _("What the model was offered, and chose.")),
    ],
}
APP_TITLES = {"axes": _("Sign-ins")}


class AgentwebAdminSite(admin.AdminSite):
    site_header = site_title = "Agentweb"
    index_title = _("Administration")
    index_template = "agentweb/admin/index.html"

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        register_models(self)

    def get_urls(self) -> list[Any]:
        add_grants_to_holders(self)  # By now every app has registered its models.
        return super().get_urls()

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        """Lays our frame over each page, since a template in admin/ would reach other sites too."""

        @wraps(view)
        def framed(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            response = view(request, *args, **kwargs)
            if isinstance(response, TemplateResponse) and not response.is_rendered:
                page = response.resolve_template(response.template_name)
                context = {"framed_page": page, "sections": self.sections(request)}
                response.context_data = (response.context_data or {}) | context
                response.template_name = "agentweb/admin/frame.html"
            return response

        return super().admin_view(framed, cacheable)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> Any:
        # Django builds this for every page, though our frame has its own navigation.
        build = super().get_app_list
        return SimpleLazyObject(lambda: build(request, app_label))

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one sign-in page, which also offers single sign-on."""
        if not request.user.is_authenticated:
            following = request.GET.get("next") or reverse(f"{self.name}:index")
            return redirect_to_login(following, "agentweb:sign_in")
        if not self.has_permission(request):
            raise PermissionDenied
        return super().login(request, extra_context)

    def index(self, request: Any, extra_context: Any = None) -> TemplateResponse:
        context: dict[str, Any] = {}
        if request.user.has_perm("agentweb.view_toolentry"):
            context = catalogue_health()
            if len(current_catalogue().listings) <= OFFER_ALL_UP_TO:
                del context["routing_notice"]
        if request.user.has_perm("agentweb.add_grant"):
            tasks = setup_tasks()
            context["tasks"] = [] if all(task.is_done for task in tasks) else tasks
        return super().index(request, {**context, "is_index": True, **(extra_context or {})})

    def sections(self, request: HttpRequest) -> list[tuple[Any, list[dict[str, Any]]]]:
        """The pages that this person may open. Other apps' models follow ours."""
        allowed = {
            model._meta.label_lower: model._meta
            for model, model_admin in self._registry.items()
            if model_admin.has_view_or_change_permission(request)
        }
        sections: dict[Any, list[dict[str, Any]]] = {}
        placed = set()

        def add(section: Any, label: str, name: str, title: Any, purpose: Any = "") -> None:
            name = f"agentweb_{name}" if name else f"{label.replace('.', '_')}_changelist"
            page = {"url": reverse(f"{self.name}:{name}"), "title": title, "purpose": purpose}
            sections.setdefault(str(section), []).append(page)
            placed.add(label)

        for section, pages in SECTIONS.items():
            for label, name, title, purpose in pages:
                if label.lower() in allowed:
                    add(gettext(section), label.lower(), name, title, purpose)
        for label in sorted(allowed.keys() - placed):
            meta = allowed[label]
            app = APP_TITLES.get(meta.app_label, meta.app_config.verbose_name)
            add(app, label, "", capfirst(meta.verbose_name_plural))

        within = [
            p for pages in sections.values() for p in pages if request.path.startswith(p["url"])
        ]
        max(within, key=lambda page: len(page["url"]), default={})["is_current"] = True
        return list(sections.items())
