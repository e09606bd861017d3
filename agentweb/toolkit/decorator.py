"""`@tool`, and the checks that make a wrong declaration fail at start-up."""

import inspect
from collections.abc import Callable, Sequence
from functools import update_wrapper
from string import Formatter
from typing import Annotated, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack

from asgiref.sync import iscoroutinefunction
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError

from agentweb.toolkit.definition import WIRE_NAME, DeclarationError, Effect, Tool
from agentweb.toolkit.registry import registry
from agentweb.toolkit.signature import Signature

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
# The engine's own tools.
RESERVED_NAMES = ("search_tools", "read_more")
PLAINLY = {"extra_forbidden": "@tool has no such option", "missing": "@tool needs this option"}


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    domain: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")]
    effect: Effect = "write"
    name: str = ""
    description: str = ""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    resource: str = ""
    atomic: bool = False
    idempotent: bool = False
    retries: Annotated[int, Field(ge=0)] = 0
    return_direct: bool = False
    sensitive: tuple[str, ...] = ()
    use_when: str = ""
    avoid_when: str = ""
    examples: tuple[str, ...] = ()
    owner: str = ""


class Declared(Generic[P, R]):
    """A decorated function. It can still be called as it was."""

    def __init__(self, function: Callable[P, R], options: dict[str, Any]) -> None:
        self.function: Any = function
        self.name: str = options.get("name") or str(getattr(function, "__name__", function))
        self.module = function.__module__
        self.owner_class: type | None = None
        self._options = options
        self.preview_function: Any = None
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner_class = owner

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None and not isinstance(self.function, classmethod):
            return self
        return self.function.__get__(instance, owner)

    @property
    def needs_instance(self) -> bool:
        parts = (self.function, self.preview_function)
        return self.owner_class is not None and any(map(inspect.isfunction, parts))

    def preview(self, function: F) -> F:
        """Decorate the function that tells approvers what this write will do."""
        self.preview_function = function
        registry.forget_built()
        return function

    def build(self, instance: Any) -> Tool:
        """`instance` is what a method is called on."""
        try:
            return self._build(instance)
        except ValidationError as error:
            problems = (
                f"{each['loc'][0]}: {PLAINLY.get(each['type'], each['msg'])}"
                for each in error.errors()
            )
            raise DeclarationError(self.name, "; ".join(problems)) from None
        except (TypeError, NameError, ValueError, PydanticUserError) as error:
            raise DeclarationError(self.name, str(error).splitlines()[0]) from error

    def _build(self, instance: Any) -> Tool:
        def bound(function: Any) -> Any:
            if self.owner_class is None or inspect.ismethod(function):
                return function
            return function.__get__(instance, self.owner_class)

        function = bound(self.function)
        signature = Signature(function)
        options = _Options.model_validate(self._options)
        options.name = self.name
        options.description = options.description or signature.description
        _check(options, function, signature.names, has_preview=self.preview_function is not None)
        return Tool(
            **dict(options),
            parameters=signature.schema,
            validate=signature.validate,
            run=signature.handler(function),
            preview=self.preview_function and signature.handler(bound(self.preview_function)),
            check_result=signature.result_checker() if options.effect == "read" else None,
        )


def _check(options: _Options, function: Any, names: list[str], *, has_preview: bool) -> None:
    is_read = options.effect == "read"
    in_resource = {field for _, field, _, _ in Formatter().parse(options.resource)} - {None}
    unknown = sorted({*map(str, in_resource), *options.sensitive} - set(names))
    mistakes = {
        "a name is up to 64 letters, digits, _ or -": not WIRE_NAME.fullmatch(options.name),
        "this name is Agentweb's own; choose another": options.name in RESERVED_NAMES,
        f"resource or sensitive names {', '.join(unknown)}, which is no parameter": unknown,
        "a tool returns its result; it cannot be a generator": (
            inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        ),
        "resource, atomic, idempotent and a preview are for writes": (
            is_read and (options.resource or options.atomic or options.idempotent or has_preview)
        ),
        'retries and return_direct are for reads; add effect="read" if it is one': (
            not is_read and (options.retries or options.return_direct)
        ),
        "choose atomic or idempotent, not both": options.atomic and options.idempotent,
        "an atomic tool shares our transaction, so it cannot be async": (
            options.atomic and iscoroutinefunction(function)
        ),
    }
    for mistake, made in mistakes.items():
        if made:
            raise ValueError(mistake)


class Options(TypedDict, total=False):
    domain: str
    effect: Effect
    name: str
    description: str
    timeout: float
    resource: str
    atomic: bool
    idempotent: bool
    retries: int
    return_direct: bool
    sensitive: Sequence[str]
    use_when: str
    avoid_when: str
    examples: Sequence[str]
    owner: str


def tool(
    bare: None = None, /, **options: Unpack[Options]
) -> Callable[[Callable[P, R]], Declared[P, R]]:
    """Register a function or method as a tool. docs/tools.md describes the options."""
    if bare is not None:
        name = getattr(bare, "__name__", repr(bare))
        raise DeclarationError(name, 'it needs a domain, as in @tool(domain="orders")')

    def declare(function: Callable[P, R]) -> Declared[P, R]:
        declared = Declared(function, dict(options))
        registry.add(declared)
        return declared

    return declare
