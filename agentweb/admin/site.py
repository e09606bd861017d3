"""The stand-alone site's admin: the product's name, and an index ordered by task."""

from django.contrib import admin


class AgentwebAdminSite(admin.AdminSite):
    site_header = site_title = "Agentweb"
