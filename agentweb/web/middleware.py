"""What every request needs."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from agentweb.actions.tracking import acting_as

View = Callable[[HttpRequest], HttpResponse]


def agentweb_middleware(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        with acting_as(lambda: request.user if request.user.is_authenticated else None):
            return get_response(request)

    return respond
