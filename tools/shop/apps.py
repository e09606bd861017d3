from django.apps import AppConfig
from django.utils.translation import pgettext_lazy


class ShopConfig(AppConfig):
    # The package is `tools.shop` in a checkout and `agentweb.bundled_tools.shop` in a wheel.
    name = __name__.removesuffix(".apps")
    label = "shop"
    verbose_name = pgettext_lazy("shop", "Shop")
    default_auto_field = "django.db.models.BigAutoField"
