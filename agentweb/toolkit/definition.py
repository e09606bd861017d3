"""A tool as the rest of Agentweb sees it, whether it is a Python function or an MCP server's."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from agentweb.toolkit.context import ToolContext

Effect = Literal["read", "write"]
Arguments = dict[str, Any]

# What every provider accepts as a tool's name.
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class DeclarationError(Exception):
    """A tool is declared wrongly."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"Tool {name}: {problem}")


class InvalidArguments(Exception):
    """`errors` maps an argument's name, or "" for them all, to what is wrong with it."""

    def __init__(self, errors: Mapping[str, str]) -> None:
        super().__init__(
            "; ".join(f"{name}: {error}" if name else error for name, error in errors.items())
        )
        self.errors = dict(errors)


@dataclass(frozen=True)
class Handler:
    """Code that takes a context and validated arguments. If `is_async`, it gives an awaitable."""

    invoke: Callable[[ToolContext, Arguments], Any]
    is_async: bool


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    domain: str
    effect: Effect
    description: str
    parameters: dict[str, Any]
    # Returns the arguments as JSON data with defaults filled in, or raises `InvalidArguments`.
    validate: Callable[[Arguments], Arguments]
    run: Handler
    preview: Handler | None = None
    # Raises if a read's value is not what its declaration promises.
    check_result: Callable[[Any], Any] | None = None
    timeout: float | None = None
    resource: str = ""
    atomic: bool = False
    idempotent: bool = False
    retries: int = 0
    return_direct: bool = False
    sensitive: tuple[str, ...] = ()
    use_when: str = ""
    avoid_when: str = ""
    examples: tuple[str, ...] = ()
    owner: str = ""

    @cached_property
    def wire_name(self) -> str:
        """The name that models see. It differs only where a provider would refuse the real one."""
        if WIRE_NAME.fullmatch(self.name):
            return self.name
        stem = re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", self.name)
        return f"{stem[:55]}_{digest(self.name)[:8]}"

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that an approver relied on."""
        behaviour = [self.domain, self.effect, self.resource, self.atomic, self.idempotent]
        return digest([self.name, self.description, self.parameters, behaviour])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
