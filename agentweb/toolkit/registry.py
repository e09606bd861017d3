"""The Python tools of this process."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from agentweb.toolkit.definition import DeclarationError, Tool

if TYPE_CHECKING:
    from agentweb.toolkit.decorator import Declared


class Registry:
    def __init__(self) -> None:
        self.declared: dict[str, Declared[..., Any]] = {}
        self._modules: set[str] = set()
        self._instances: dict[type, Any] = {}
        self._built: dict[str, Tool] | None = None

    def add(self, declared: "Declared[..., Any]") -> None:
        if first := self.declared.get(declared.name):
            places = f"{first.module} and {declared.module}"
            raise DeclarationError(declared.name, f"it is declared twice, in {places}")
        self.declared[declared.name] = declared
        self.forget_built()

    def forget_built(self) -> None:
        self._built = None

    def load(self, modules: Iterable[str]) -> None:
        """Import tool modules, and fail now if anything in them is declared wrongly."""
        for module in modules:
            importlib.import_module(module)
            self._modules.add(module)
        self.tools()

    def tools(self) -> Mapping[str, Tool]:
        """The same object until a tool is added."""
        # Built late: when a method is decorated, its class, instance and preview do not exist yet.
        if self._built is None:
            self._built = {
                name: declared.build(self._instance_for(declared))
                for name, declared in self.declared.items()
            }
        return self._built

    def _instance_for(self, declared: "Declared[..., Any]") -> Any:
        """A method runs on its class's one module-level instance, or else on a new one."""
        owner = declared.owner_class
        if owner is None or not declared.needs_instance:
            return None
        if owner in self._instances:
            return self._instances[owner]
        found = {
            id(value): value
            for module in {declared.module, *self._modules} & sys.modules.keys()
            for value in vars(sys.modules[module]).values()
            if issubclass(type(value), owner)
        }
        advice = f"create exactly one {owner.__name__} at the top level of its module"
        if len(found) > 1:
            raise DeclarationError(declared.name, advice)
        try:
            self._instances[owner] = found.popitem()[1] if found else owner()
        except TypeError as error:
            raise DeclarationError(declared.name, advice) from error
        return self._instances[owner]


registry = Registry()
