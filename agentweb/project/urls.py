from django.contrib import admin
from django.urls import include, path

from agentweb.project import signin
from agentweb.project.static import static_file

urlpatterns = [
    *signin.urlpatterns(),
    path("", include("agentweb.web.urls")),
    path("admin/", admin.site.urls),
    path("static/<path:name>", static_file),
]
