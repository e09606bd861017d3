"""Pages and API lists over HTTP, on a large site. DATABASE_URL chooses PostgreSQL."""

import json
import time

import httpx2

from tests.benchmarks.ours import cookies, show
from tests.support.site import Site

FILL = """
import json, sys
from django.contrib.auth import get_user_model
from django.db.models import Count
from agentweb.actions.accounts import create_token
from agentweb.models import Call, Conversation, ToolEntry
from agentweb.toolkit.registry import registry
from tests.benchmarks import large

registry.declared.clear()
large.fill(float(sys.argv[1]))
admin = get_user_model().objects.get(username=large.ADMIN)
request = Call.objects.filter(state="pending").latest("created_at")
busiest = Conversation.objects.alias(n=Count("messages")).latest("n")
Conversation.objects.filter(owner=busiest.owner).update(owner=admin)
found = {
    "token": create_token(admin, name="benchmark", actor=None),
    "call": request.pk,
    "person": request.requester.get_username(),
    "user": request.requester_id,
    "tool": request.tool,
    "entry": ToolEntry.objects.get(name=request.tool).pk,
    "conversation": busiest.pk,
}
print(json.dumps(found, default=str))
"""
AUDIT = "/admin/agentweb/auditentry/"
PATHS = {
    "New chat": "/",
    "Chat": "/conversations/{conversation}",
    "Search of conversations": "/conversations?search=lamp",
    "Her tools": "/tools",
    "Inbox": "/approvals",
    "Inbox, searched": "/approvals?q=lamp",
    "Inbox history": "/approvals/history",
    "One request": "/requests/{call}",
    "API: pending calls": "/api/tool-calls?state=pending",
    "API: all calls": "/api/tool-calls",
    "API: a conversation": "/api/conversations/{conversation}",
    "Admin": "/admin/",
    "Audit list": AUDIT,
    "Audit list, filtered": AUDIT + "?person={person}&outcome=succeeded",
    "Audit search": AUDIT + "?q=broken+lamp",
    "Audit search with no match": AUDIT + "?q=zeppelin",
    "A call's timeline": AUDIT + "call/{call}/",
    "Permission grid": "/admin/agentweb/grant/grid/",
    "A user's access": "/admin/auth/user/{user}/change/",
    "Charts": "/admin/agentweb/tally/?days=90",
    "Tokens and timings": "/admin/agentweb/tally/tokens/",
    "Catalogue": "/admin/agentweb/toolentry/",
    "A tool": "/admin/agentweb/toolentry/{entry}/change/",
    "Steps": "/admin/agentweb/step/",
}


def run(options):
    tools = f"from tests.benchmarks.large import *\ndeclare_tools(round(TOOLS * {options.scale}))"
    with Site(tools=tools, env={"AGENTWEB_TOOLS": "site_tools"}) as site:
        found = json.loads(site.python(FILL, options.scale, seconds=1800))
        site.serve()
        headers = {"Cookie": cookies(site, "admin")[0], "Authorization": f"Bearer {found['token']}"}
        with httpx2.Client(base_url=site.url, headers=headers, trust_env=False, timeout=60) as http:
            for label, path in PATHS.items():
                show(label, [_seconds(http, path.format(**found)) for _ in range(9)])


def _seconds(http, path):
    started = time.perf_counter()
    response = http.get(path)
    assert response.status_code == 200, (path, response.status_code)
    return time.perf_counter() - started
