"""For load balancers and monitors."""

from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.urls import path

from agentweb.conf import conf
from agentweb.engine.sweep import sweep_age
from agentweb.policy.catalogue import audit_head


def health(request: HttpRequest) -> JsonResponse:
    try:
        database = bool(audit_head())
    except DatabaseError:
        database = False
    age = sweep_age()
    is_well = database and age is not None and age < conf.sweep_seconds + 3 * conf.lease_seconds
    report = {
        "status": "ok" if is_well else "failing",
        "database": "ok" if database else "failing",
        "sweep_age_seconds": None if age is None else round(age, 1),
    }
    return JsonResponse(report, status=200 if is_well else 503)


urlpatterns = [path("healthz", health, name="health")]
