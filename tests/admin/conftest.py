import html
import re
from html.parser import HTMLParser

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.test import Client

from agentweb import tool
from agentweb.actions.catalogue import sync_python_tools


class Staff(Client):
    """Someone signed in to the admin. Relative paths are within /admin/agentweb/."""

    def __init__(self, user):
        super().__init__()
        self.user = user
        self.force_login(user)

    def generic(self, method, path, *args, **options):
        path = path if path.startswith("/") else f"/admin/agentweb/{path}"
        return super().generic(method, path, *args, **options)

    def html(self, path, **query):
        response = self.get(path, query)
        assert response.status_code == 200
        return response.text

    def read(self, path, **query):
        return text_of(self.html(path, **query))

    def rows(self, path, **query):
        """The text of each row of the page's tables, headings apart."""
        bodies = "".join(re.findall(r"<tbody>.*?</tbody>", self.html(path, **query), re.DOTALL))
        return [text_of(row) for row in re.findall(r"<tr.*?</tr>", bodies, re.DOTALL)]

    def form(self, path):
        """What a browser would send if the page's form were submitted untouched."""
        fields = _Fields()
        fields.feed(self.html(path))
        return fields.values

    def submit(self, path, **changed):
        values = self.form(path) | changed
        return self.post(path, {name: v for name, v in values.items() if v is not None})


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.name = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea"):
            self.name = given.get("name")
        elif tag == "option" and "selected" in given:
            self.values[self.name] = given["value"]
        elif "checked" in given:
            self.values[given["name"]] = given.get("value", "on")
        elif tag == "input" and "name" in given and given["type"] not in ("submit", "checkbox"):
            self.values[given["name"]] = given.get("value", "")

    def handle_data(self, data):
        if self.lasttag == "textarea" and self.name:
            self.values[self.name] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.name = None


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture
def staff(db):
    """Add a member of staff with these permissions: `staff("view_grant")`."""

    def staff(*codenames):
        users = get_user_model().objects
        user = users.create_user(f"staff{users.count()}", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        return Staff(user)

    return staff


@pytest.fixture
def boss(db):
    return Staff(get_user_model().objects.create_superuser("boss"))


@pytest.fixture
def tools(db):
    @tool(effect="read", domain="bank", owner="Treasury")
    def balance(account: str) -> str:
        """Return an account's balance.

        Args:
            account: Its number.
        """
        return f"{account} holds 7"

    @tool(domain="bank", sensitive=["pin"])
    def pay(amount: int, memo: str = "", pin: str = "") -> str:
        """Pay someone."""
        return f"Paid {amount}"

    sync_python_tools(actor=None)
