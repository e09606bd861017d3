"""Agentweb in the admin of whichever project has it."""

from django.apps import apps
from django.contrib import admin

from agentweb.admin.access import add_grants_to_holders
from agentweb.admin.registration import register, register_models

__all__ = ["register"]

# Our own site registers for itself. Django imports this package to make it, so it is not there yet.
if not getattr(apps.get_app_config("admin"), "default_site", "").startswith(__name__):
    register_models(admin.site)
    # Whatever the order of the apps, the admins for users and groups must exist to be extended.
    admin.autodiscover()
    add_grants_to_holders(admin.site)
