from django.contrib.admin.apps import AdminConfig


class Admin(AdminConfig):
    default_site = "agentweb.admin.site.AgentwebAdminSite"
