import pytest

from agentweb import tool
from agentweb.toolkit import decorator
from agentweb.toolkit.registry import Registry


@pytest.fixture
def registry(monkeypatch):
    """An empty registry in place of the process's own."""
    monkeypatch.setattr(decorator, "registry", Registry())
    return decorator.registry


@pytest.fixture
def build(registry):
    def build(function, **options):
        declared = tool(**{"domain": "tests", **options})(function)
        return registry.tools()[declared.name]

    return build
