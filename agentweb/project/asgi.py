"""The stand-alone site's pages and sockets. `serve` adds the background work."""

from channels.routing import ProtocolTypeRouter

from agentweb.project.handler import Handler
from agentweb.web.routing import sockets

application = ProtocolTypeRouter({"http": Handler(), "websocket": sockets})
