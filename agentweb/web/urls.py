from django.urls import include, path

from agentweb.web.api.routes import api_urls

pages = [
    path("", include("agentweb.web.accounts.urls")),
    path("", include("agentweb.web.chat.urls")),
    path("", include("agentweb.web.approvals.urls")),
    path("", include("agentweb.web.monitoring")),
]
urlpatterns = [path("api/", api_urls()), path("", include((pages, "agentweb")))]
