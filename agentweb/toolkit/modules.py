"""Finds the modules that AGENTWEB_TOOLS names."""

import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from agentweb.toolkit.definition import DeclarationError
from agentweb.toolkit.registry import registry

BUNDLED = ("shop", "stripe_refunds", "team_message")


def bundled(name: str) -> str:
    """`tools.NAME` in a checkout. A wheel keeps them inside its one package."""
    is_installed = (Path(__file__).parent.parent / "bundled_tools").is_dir()
    return f"agentweb.bundled_tools.{name}" if is_installed else f"tools.{name}"


def load_tool_modules(names: Iterable[str]) -> None:
    modules = [_module_for(name) for name in names]
    # Last, so that a user's file named like a library shadows nothing.
    if modules and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for module in modules:
        try:
            is_found = find_spec(module) is not None
        except ModuleNotFoundError as error:
            if not module.startswith(f"{error.name}."):
                raise
            is_found = False
        if not is_found:
            problem = f"AGENTWEB_TOOLS names this module, but it is not found from {Path.cwd()}"
            raise DeclarationError(f"module {module}", problem)
    registry.load(modules)


def _module_for(name: str) -> str:
    package, _, rest = name.partition(".")
    if package == "tools" and rest in BUNDLED:
        return bundled("shop.tools" if rest == "shop" else rest)
    return name.removesuffix(".py").removeprefix("./").replace("/", ".")
