from django.urls import path
from django.views.i18n import set_language

from agentweb.web.chat import changes, views

ONE = "conversations/<uuid:conversation_id>"
urlpatterns = [
    path("", views.home, name="home"),
    path("language", set_language, name="language"),
    path("tools", views.tools, name="tools"),
    path("conversations", views.conversations, name="conversations"),
    path("conversations/start", changes.start, name="start"),
    path(ONE, views.conversation, name="conversation"),
    path(f"{ONE}/earlier", views.earlier, name="earlier"),
    path(f"{ONE}/rename", changes.rename, name="rename"),
    path(f"{ONE}/archive", changes.archive, name="archive"),
    path(f"{ONE}/delete", changes.delete, name="delete"),
    path(f"{ONE}/export", changes.export, name="export"),
    path(f"{ONE}/attachments", changes.upload, name="upload"),
    path("attachments/<uuid:attachment_id>", changes.attachment, name="attachment"),
    path("calls/<uuid:call_id>", views.call_details, name="call"),
]
