import sqlite3
from contextlib import closing

from tests.support.local_http import free_port
from tests.support.model import calls
from tests.support.people import until
from tests.support.services import program

EVERY_ROW = """
from django.apps import apps
for model in apps.get_models(include_auto_created=True):
    if model._meta.managed and model._meta.app_label != "procrastinate":
        print(model, json.dumps(list(model._base_manager.order_by("pk").values()), **options))
"""


def test_processes_that_start_together_migrate_once_and_strangers_are_refused(new_site):
    with new_site(migrated=False) as site:
        for process in [site.serve(wait=False), site.worker(wait=False), site.worker(wait=False)]:
            assert "Error" not in process.ready().output

        assert "same AGENTWEB_SECRET_KEY" in site.refusal("worker", AGENTWEB_SECRET_KEY="other")
        only_sessions_differ = {
            "AGENTWEB_SECRET_KEY": "other",
            "AGENTWEB_AUDIT_KEY": site.env["AGENTWEB_SECRET_KEY"],
        }
        assert "same AGENTWEB_SECRET_KEY" in site.refusal("worker", **only_sessions_differ)
        assert "same REDIS_URL" in site.refusal("serve", "--port", 0, REDIS_URL=None)
        nobody = f"127.0.0.1:{free_port()}"
        assert "Check REDIS_URL" in site.refusal("worker", REDIS_URL=f"redis://{nobody}")
        assert "Check DATABASE_URL" in site.refusal("worker", DATABASE_URL=f"postgres://{nobody}/a")


def test_postgresql_without_redis_is_one_server_and_pg_dump_restores_it(new_site, payments):
    with new_site(REDIS_URL=None) as site, new_site(REDIS_URL=None, migrated=False) as restored:
        agent, approver = site.people(agent={"use": "*"}, approver={"approve": "*"})
        site.serve()
        assert "same REDIS_URL" in site.refusal("serve", "--port", 0)
        chat = agent.chat()
        chat.send("Pay later")

        dump = site.directory / "agentweb.dump"
        site.run(program("pg_dump"), "--format=custom", f"--file={dump}", site.env["DATABASE_URL"])
        target = f"--dbname={restored.env['DATABASE_URL']}"
        site.run(program("pg_restore"), "--no-owner", "--single-transaction", target, dump)
        agent.url = approver.url = restored.serve().url
        agent.wait_for(approver.approve(chat.only_request()), "succeeded")
        assert len(payments(restored)) == 1
        restored.command("audit", "verify")


def test_a_site_moves_from_sqlite_with_every_row_and_its_audit_chain(new_site, model):
    def rows(site):
        return site.python(f"import json; options = dict(default=repr, sort_keys=True){EVERY_ROW}")

    with new_site(DATABASE_URL=None, REDIS_URL=None) as old, new_site() as new:
        agent, approver = old.people(agent={"use": "*"}, approver={"approve": "*", "groups": ["a"]})
        old.python("from tools.shop.seed import seed; seed()")
        server, chat = old.serve(), agent.chat()
        model.script(calls("refund_order", order_id="12345", amount="20.10", reason="坏了"))
        chat.send("Refund 退款")
        request, file = chat.only_request(), old.data_dir / "db.sqlite3"
        assert "Stop it" in new.refusal("movefrom", file)
        server.terminate()

        assert "secret" in new.refusal("movefrom", file, AGENTWEB_SECRET_KEY="other")
        assert "shop" in new.refusal("movefrom", _with_app(file, "old_shop"))
        new.command("movefrom", file)
        assert "in use" in new.refusal("movefrom", file)
        assert rows(new) == rows(old)

        # A server with Redis and no worker beside it does the work itself.
        agent.url = approver.url = new.serve().url
        agent.wait_for(approver.approve(request), "succeeded")
        until(lambda: "Done." in chat.texts("assistant"))
        new.command("adduser", "newcomer", "--group", "b", "--token")
        new.command("audit", "verify")


def _with_app(file, app):
    copy = file.with_name("copy.sqlite3")
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
        with target:
            target.execute("INSERT INTO django_migrations VALUES (NULL, ?, '0001', '')", [app])
    return copy
