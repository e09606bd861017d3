import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from agentweb.actions.catalogue import sync_server
from agentweb.mcp.remote import RemoteTool
from agentweb.models import AuditEntry


def test_processes_that_sync_a_server_together_record_each_change_once(db):
    found = [RemoteTool("files", f"tool_{n}", "Does it.", {"type": "object"}) for n in range(5)]
    together = threading.Barrier(3)

    def sync(_):
        try:
            for listed, error in [(found, ""), (None, "It is down.")] * 5:
                together.wait(20)
                assert sync_server("files", listed, error=error, actor=None) == []
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sync, range(3)))

    names = [each.name for each in found]
    assert AuditEntry.objects.filter(kind="tool.added", tool__in=names).count() == 5
    health = AuditEntry.objects.filter(kind__startswith="server.").order_by("pk")
    assert [entry.kind for entry in health] == (["server.down", "server.up"] * 5)[:-1]
