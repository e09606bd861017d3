"""What the pages' views share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.utils.translation import gettext as _

from agentweb.actions.errors import Declined

View = Callable[..., HttpResponse]


def signed_in(view: View) -> View:
    """Require a user, and answer an action that is declined with its cause."""

    @wraps(view)
    def guarded(request: Any, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            if request.method == "GET" and "HX-Request" not in request.headers:
                return redirect_to_login(request.get_full_path())
            return refusal(_("You are signed out. Reload the page to sign in."), 401)
        try:
            return view(request, **arguments)
        except Declined as error:
            return refusal(str(error), error.status)

    return guarded


def refusal(cause: str, status: int) -> HttpResponse:
    """The page shows a plain-text answer as a message."""
    return HttpResponse(cause, content_type="text/plain; charset=utf-8", status=status)


def whole_number(text: str | None, default: int = 0) -> int:
    """A number from an address or a form, where nonsense means the default."""
    return int(text) if text and text.isdecimal() and len(text) < 10 else default
