"""Builds a Django project with a user model of its own, and follows docs/existing-project.md."""

import re
import sys

import httpx2
import pytest

from tests.support.model import calls
from tests.support.people import Person, until
from tests.support.services import is_listening
from tests.support.site import ROOT, Process, frame_with, open_socket

STEPS = re.findall(
    r"```py\n# ([\w/]+\.py)(.*?)\n(.*?)```", (ROOT / "docs/existing-project.md").read_text(), re.S
)
MODELS = """
import uuid
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models

class Person(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)
    objects = BaseUserManager()
    USERNAME_FIELD = "email"

class Invoice(models.Model):
    waived_by = models.ForeignKey(Person, models.SET_NULL, null=True)
"""
OWN_SETTINGS = """
import environ
INSTALLED_APPS += ["billing"]
AUTH_USER_MODEL = "billing.Person"
DATABASES["default"] = environ.Env().db_url(default="sqlite:///db.sqlite3")
"""
# What a built package holds inside the app.
OF_A_CHECKOUT = f"""
TEMPLATES[0]["DIRS"] = [{str(ROOT / "templates")!r}]
STATICFILES_DIRS = [{str(ROOT / "static")!r}]
"""
POLICY = """
grant = [
    { user = "ann@example.com", scope = "domain:billing", can = "use" },
    { user = "bob@example.com", scope = "domain:billing", can = "approve" },
]
"""


def build(site, *, redis_url):
    def append(name, text):
        with (site.directory / name).open("a") as file:
            file.write(f"\n{text}")

    site.run(sys.executable, "-m", "django", "startproject", "mysite", ".")
    (site.directory / "billing").mkdir()
    append("billing/__init__.py", "")
    append("billing/models.py", MODELS)
    append("mysite/settings.py", OWN_SETTINGS + OF_A_CHECKOUT)
    append("policy.toml", POLICY)
    for name, remark, code in STEPS:
        if redis_url or "several" not in remark:
            append(name, code.replace("redis://127.0.0.1:6379", redis_url or ""))
    site.manage_py, site.settings = site.directory / "manage.py", "mysite.settings"
    site.command("makemigrations", "billing")
    site.command("migrate")


@pytest.mark.parametrize(("server", "is_clustered"), [("uvicorn", False), ("daphne", True)])
def test_a_project_that_follows_the_steps_gets_an_approved_write(
    new_site, model, redis, server, is_clustered
):
    env = {"AGENTWEB_TOOLS": None, "REDIS_URL": None} | (
        {} if is_clustered else {"DATABASE_URL": None}
    )
    with new_site(migrated=False, **env) as site:
        build(site, redis_url=is_clustered and redis.url)
        people = site.people(**{"ann@example.com": {}, "bob@example.com": {"admin": True}})
        ann, bob = (Person(f"{site.url}/assistant", person.token) for person in people)
        site.command("policy", "apply", "policy.toml")
        site.python("from billing.models import Invoice; Invoice.objects.create(pk=7)")
        arguments = ["--port", site.port, "mysite.asgi:application"]
        process = Process([sys.executable, "-m", server, *arguments], site)
        cookie = site.session_of("bob@example.com")
        until(lambda: is_listening(site.port), "the server", seconds=60)

        with open_socket(f"{site.url}/assistant/ws/approvals", cookie) as dashboard:
            model.script(calls("waive_invoice", number=7))
            chat = ann.chat()
            chat.send("Waive invoice 7")
            assert "ann@example.com" in frame_with(dashboard, count=1)["parts"]
        request = bob.wait_for(bob.approve(chat.only_request()), "succeeded")
        assert chat.last_answer() == "Done."

        pages = ["", "approvals", "approvals/history", f"requests/{request['id']}", "healthz"]
        admin = ["", "agentweb/auditentry/", "agentweb/grant/", "agentweb/toolentry/"]
        with httpx2.Client(base_url=site.url, headers={"Cookie": cookie}, trust_env=False) as http:
            for path in [f"/assistant/{p}" for p in pages] + [f"/admin/{p}" for p in admin]:
                assert http.get(path).status_code == 200, path
        waiver = "from billing.models import Invoice; print(Invoice.objects.get().waived_by)"
        assert site.python(waiver) == "ann@example.com\n"
        site.command("audit", "verify")
        assert "Traceback" not in process.output
        process.terminate()
        assert server != "uvicorn" or "Application shutdown complete" in process.output
