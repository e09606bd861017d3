"""Only the model is fake, and that speaks real HTTP. Tests may declare tools inside themselves."""

import os

import pytest
from django.contrib.auth.models import Group

from agentweb.actions import accounts
from agentweb.conf import conf
from agentweb.models import Grant
from agentweb.toolkit.registry import registry
from tests.support.live import LiveServer, wipe
from tests.support.model import PROTOCOLS, ScriptedModel
from tests.support.people import PASSWORD, Person


@pytest.fixture(autouse=True)
def _forget_declared_tools():
    before = dict(registry.declared)
    yield
    if registry.declared != before:
        registry.declared = before
        registry.forget_built()


@pytest.fixture
def configure(monkeypatch):
    """Change Agentweb's settings for one test: `configure(steps_per_turn=2)`."""

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setattr(conf, name, value)

    return configure


@pytest.fixture(scope="session")
def _open_database(django_db_setup, django_db_blocker):
    # The server's threads use it between tests too.
    with django_db_blocker.unblock():
        yield


@pytest.fixture
def db(_open_database):
    """In place of pytest-django's own: transactions really commit. Never use its marker."""
    wipe()


@pytest.fixture(scope="session")
def _scripted_model():
    model = ScriptedModel().start()
    os.environ.update(model.environ)
    yield model
    model.stop()


@pytest.fixture
def model(_scripted_model):
    """It fails the test if Agentweb sent it anything that a provider would refuse."""
    _scripted_model.reset()
    yield _scripted_model
    refusals = _scripted_model.refusals
    _scripted_model.reset()
    assert not refusals


@pytest.fixture(params=PROTOCOLS)
def protocol(request, configure):
    """Run the test once over each wire protocol."""
    configure(model=f"{request.param}:scripted")
    return request.param


@pytest.fixture(scope="session")
def _live_server(_open_database, _scripted_model):
    server = LiveServer()
    yield server
    server.stop()


@pytest.fixture
def server(db, model, _live_server):
    with _live_server.taking_jobs():
        yield _live_server


@pytest.fixture
def person(server):
    """Add someone: `person("fran", groups=["finance"], approve="domain:orders")`."""

    def person(name, *, groups=(), admin=False, **grants):
        user = accounts.add_user(name, password=PASSWORD, groups=groups, admin=admin, actor=None)
        for can, scopes in grants.items():
            for scope in [scopes] if isinstance(scopes, str) else scopes:
                Grant.objects.create(user=user, can=can, scope=scope)
        return Person(server.url, accounts.create_token(user, name="tests", actor=None), user)

    return person


@pytest.fixture
def group(db):
    return lambda name: Group.objects.get_or_create(name=name)[0]


@pytest.fixture
def agent(person):
    return person("agent", use="*")


@pytest.fixture
def approver(person):
    return person("approver", approve="*")


@pytest.fixture
def chat(agent):
    return agent.chat()


@pytest.fixture
def shop(db):
    from tools.shop.seed import seed

    seed()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))


def _forbid_skip_in_ci(report):
    """CI installs everything, so there a skip is a test that silently did not run."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report
