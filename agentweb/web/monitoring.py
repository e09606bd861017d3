"""For load balancers and monitors."""

from concurrent.futures import ThreadPoolExecutor

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, JsonResponse
from django.urls import path
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache

from agentweb.conf import conf
from agentweb.engine.sweep import sweep_age
from agentweb.engine.threads import keep_own_connection
from agentweb.policy.catalogue import audit_head

DATABASE_SECONDS = 2
# Waiting for a database that is down takes far longer than a monitor allows. One thread does it.
_prober = ThreadPoolExecutor(1, "health", initializer=keep_own_connection)


@never_cache
def health(request: HttpRequest) -> JsonResponse:
    database, age = _database_answers(), sweep_age()
    is_well = database and age is not None and age < conf.sweep_seconds + 3 * conf.lease_seconds
    report = {
        "status": "ok" if is_well else "failing",
        "database": "ok" if database else "failing",
        "sweep_age_seconds": None if age is None else round(age, 1),
    }
    return JsonResponse(report, status=200 if is_well else 503)


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    sent = request.headers.get("Authorization", "")
    if not conf.metrics_token or not constant_time_compare(sent, f"Bearer {conf.metrics_token}"):
        return HttpResponseNotFound()
    from agentweb.engine.metrics import exposition

    return HttpResponse(exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


def _database_answers() -> bool:
    probe = _prober.submit(_read_database)
    try:
        probe.result(DATABASE_SECONDS)
    except (Error, TimeoutError):
        probe.cancel()
        return False
    return True


def _read_database() -> None:
    try:
        audit_head()
    finally:
        connection.close()


urlpatterns = [path("healthz", health, name="health"), path("metrics", metrics, name="metrics")]
