"""Finds the modules that AGENTWEB_TOOLS names."""

import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path

from agentweb.toolkit.definition import DeclarationError
from agentweb.toolkit.registry import registry

BUNDLED = ("shop", "stripe_refunds", "team_message")
# The working directory as a package, for a file there whose own name is taken.
LOCAL = "agentweb_local"


def bundled(name: str) -> str:
    """`tools.NAME` in a checkout. A wheel keeps them inside its one package."""
    is_installed = (Path(__file__).parent.parent / "bundled_tools").is_dir()
    return f"agentweb.bundled_tools.{name}" if is_installed else f"tools.{name}"


def load_tool_modules(names: Iterable[str]) -> None:
    modules = [_module_for(name) for name in names]
    # Last, so that a user's file named like a library shadows nothing.
    if modules and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    registry.load([_importable(module) for module in modules])


def _importable(module: str) -> str:
    """The name to import, which differs if a library or the bundled `tools` hides a user's file."""
    try:
        spec = find_spec(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        spec = None
    path = Path.cwd().joinpath(*module.split("."))
    files = [Path(f"{path}.py"), path / "__init__.py"]
    local = next((file.resolve() for file in files if file.is_file()), None)
    # Any other package that is both here and installed is taken to be the same one.
    top, *rest = module.split(".")
    is_in_tools = top == "tools" and not (rest and rest[0] in BUNDLED)
    may_be_hidden = is_in_tools or local == Path(f"{module}.py").resolve()
    if local and may_be_hidden and not (spec and local == Path(spec.origin or "").resolve()):
        package = ModuleSpec(LOCAL, None, is_package=True)
        package.submodule_search_locations = [str(Path.cwd())]
        sys.modules.setdefault(LOCAL, module_from_spec(package))
        return f"{LOCAL}.{module}"
    if not spec:
        problem = f"AGENTWEB_TOOLS names this module, but it is not found from {Path.cwd()}"
        raise DeclarationError(f"module {module}", problem)
    return module


def _module_for(name: str) -> str:
    package, _, rest = name.partition(".")
    if package == "tools" and rest in BUNDLED:
        return bundled("shop.tools" if rest == "shop" else rest)
    return name.removesuffix(".py").removeprefix("./").replace("/", ".")
