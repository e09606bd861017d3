"""Stops start-up, in one line, when a listed tool lacks what it needs."""

import os
from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured


def require_extra(module: str, *, package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise ImproperlyConfigured(f"{module} needs an extra: pip install '.[{extra}]'")


def require_variable(module: str, variable: str, *, holding: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise ImproperlyConfigured(f"{module} needs {variable}: set it to {holding}")
