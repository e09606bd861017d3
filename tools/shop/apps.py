from django.apps import AppConfig


class ShopConfig(AppConfig):
    # The package is `tools.shop` in a checkout and `agentweb.bundled_tools.shop` in a wheel.
    name = __name__.removesuffix(".apps")
    label = "shop"
    default_auto_field = "django.db.models.BigAutoField"
