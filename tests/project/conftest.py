import pytest

from tests.support.site import Site


@pytest.fixture
def site(model):
    """On SQLite, whatever the rest of the suite runs on."""
    with Site(model, env={"DATABASE_URL": None, "REDIS_URL": None}) as site:
        yield site
