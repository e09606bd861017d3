import io

import pytest
from django.core.management import call_command

from agentweb.actions import accounts


@pytest.fixture
def run(db):
    """Run a command and return its output. `run.warnings` has what it wrote to stderr."""

    def run(*arguments):
        output, warnings = io.StringIO(), io.StringIO()
        try:
            call_command(*map(str, arguments), stdout=output, stderr=warnings)
        finally:
            run.warnings = warnings.getvalue()
        return output.getvalue()

    return run


@pytest.fixture
def user(db):
    return lambda name: accounts.add_user(name, password=None, groups=[], admin=False, actor=None)
