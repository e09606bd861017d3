"""Inside someone else's project: Django's own admin site, and users with e-mail and UUID keys."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FILES = {
    "people/__init__.py": "",
    "people/models.py": """
from uuid import uuid4
from django.contrib.auth.models import AbstractBaseUser, PermissionsMixin
from django.db import models

class Member(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid4)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=True)
    USERNAME_FIELD = "email"
""",
    "people/admin.py": """
from django.contrib import admin
from people.models import Member

admin.site.register(Member, fieldsets=[("Their own heading", {"fields": ["email"]})])
""",
    "host_settings.py": """
from agentweb.project.settings import *

INSTALLED_APPS.remove("agentweb.project.apps.Admin")
INSTALLED_APPS += ["django.contrib.admin", "people"]
AUTH_USER_MODEL = "people.Member"
ALLOWED_HOSTS = ["testserver"]
""",
    "visit.py": """
import django
django.setup()
from django.core.management import call_command
from django.test import Client
from agentweb import tool
from people.models import Member

call_command("makemigrations", "people", verbosity=0)
call_command("migrate", verbosity=0, skip_checks=False)

@tool(domain="bank")
def pay() -> str:
    "Pay someone."

ann, client = Member.objects.create(email="ann@example.com", is_superuser=True), Client()
client.force_login(ann)
client.post(f"/admin/agentweb/grant/cell/?user={ann.pk}&tool=pay", {"can": "use"})
for page, words in {
    "": ["Django administration", "Audit history"],
    f"people/member/{ann.pk}/change/": ["Their own heading", "Use on pay"],
    "agentweb/grant/grid/": ["ann@example.com", "own grant"],
    "agentweb/grant/?q=ann": ["ann@example.com"],
    "agentweb/grant/add/": ["ann@example.com"],
    "agentweb/auditentry/?person=ann@example.com": ["Grant added"],
    "agentweb/tally/tokens/?person=ann@example.com": ["No model was called"],
}.items():
    text = client.get(f"/admin/{page}").text
    assert all(word in text for word in words), page
""",
}


def test_the_admin_extends_a_projects_own(tmp_path):
    (tmp_path / "people").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    services = ("DATABASE_URL", "REDIS_URL")
    environ = {name: value for name, value in os.environ.items() if name not in services} | {
        "DJANGO_SETTINGS_MODULE": "host_settings",
        "PYTHONPATH": str(ROOT),
        "AGENTWEB_DATA_DIR": str(tmp_path / "data"),
        "AGENTWEB_TOOLS": "",
    }

    done = subprocess.run(
        [sys.executable, "visit.py"], cwd=tmp_path, env=environ, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
