from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import pre_delete


class AgentwebConfig(AppConfig):
    name = "agentweb"
    verbose_name = "Agentweb"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agentweb.actions import tracking
        from agentweb.conf import conf
        from agentweb.engine import cluster, notifications
        from agentweb.project import observability
        from agentweb.toolkit.modules import load_tool_modules

        tracking.watch()
        observability.watch()
        # In this order: notifications add jobs, which the cluster then defers.
        notifications.watch()
        cluster.watch()
        pre_delete.connect(_user_deleted, settings.AUTH_USER_MODEL)
        load_tool_modules(conf.tools)


def _user_deleted(instance: Any, **signal: Any) -> None:
    from agentweb.actions import accounts, tracking

    accounts.delete_conversations_of(instance, actor=tracking.current_actor())
