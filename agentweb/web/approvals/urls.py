from django.urls import path

from agentweb.web.approvals import decisions, views

urlpatterns = [
    path("approvals", views.inbox, name="approvals"),
    path("approvals/history", views.history, name="history"),
    path("approvals/decide", decisions.decide_several, name="decide_several"),
    path("requests/<uuid:call_id>", views.request_page, name="request"),
    path("requests/<uuid:call_id>/origin", views.origin, name="origin"),
    path("requests/<uuid:call_id>/approve", decisions.approve, name="approve"),
    path("requests/<uuid:call_id>/reject", decisions.reject, name="reject"),
    path("requests/<uuid:call_id>/edit", decisions.edit, name="edit"),
    path("requests/<uuid:call_id>/accept", decisions.accept, name="accept"),
    path("requests/<uuid:call_id>/withdraw", decisions.withdraw, name="withdraw"),
    path("requests/<uuid:call_id>/settle", decisions.settle, name="settle"),
    path("requests/<uuid:call_id>/dismiss", decisions.dismiss, name="dismiss"),
]
