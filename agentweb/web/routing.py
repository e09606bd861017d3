"""`sockets` is the ASGI application for the pages' WebSockets, under whatever prefix they are."""

from typing import Any
from urllib.parse import urlsplit

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.urls import re_path
from django.urls.converters import UUIDConverter

from agentweb.conf import conf
from agentweb.web.approvals.sockets import InboxSocket, RequestSocket
from agentweb.web.chat.sockets import ChatSocket
from agentweb.web.live.sockets import PageSocket

ID = f"(?P<id>{UUIDConverter.regex})"
_deny = WebsocketDenier.as_asgi()
_routes: dict[str, Any] = {
    f"ws/conversations/{ID}": ChatSocket.serve,
    f"ws/requests/{ID}": RequestSocket.serve,
    "ws/approvals": InboxSocket.serve,
    "ws/count": PageSocket.serve,
    ".*": _deny,
}
_router = CookieMiddleware(
    URLRouter([re_path(f"^(?:.*/)?{to}$", app) for to, app in _routes.items()])
)


async def sockets(scope: dict[str, Any], receive: Any, send: Any) -> None:
    await (_router if _is_from_our_page(scope) else _deny)(scope, receive, send)


def _is_from_our_page(scope: dict[str, Any]) -> bool:
    """Cookies ignore ports, so another port of this host must count as another origin."""
    headers = {name: value.decode("latin-1").lower() for name, value in scope["headers"]}
    origin, host = headers.get(b"origin"), headers.get(b"host", "")
    public = urlsplit(conf.url.lower())
    if public.netloc and origin == f"{public.scheme}://{public.netloc}":
        return True
    is_secure = scope.get("scheme") == "wss" or (public.scheme, public.netloc) == ("https", host)
    own = [f"https://{host}"] if is_secure else [f"http://{host}", f"https://{host}"]
    # As Django does for a project that is being developed.
    allowed = settings.ALLOWED_HOSTS or [".localhost", "127.0.0.1", "[::1]"]
    return origin in own and validate_host(split_domain_port(host)[0], allowed)
