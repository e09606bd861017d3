"""Turns a function's type hints and docstring into a schema and a validator."""

import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from agentweb.toolkit.context import ToolContext
from agentweb.toolkit.definition import Arguments, Handler, InvalidArguments


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and cost tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {parameter.arg_name: parameter.description for parameter in docstring.params}
        hints = get_type_hints(function, include_extras=True)
        context = _context_parameter(function)

        # Fields go by alias, so a parameter may be called `schema`, `json` or `model_id`.
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"its parameter {parameter} cannot be passed by name")
            if name not in hints:
                raise TypeError(f"its parameter {name} has no type hint")
            if name != context:
                notes: Any = {"description": described[name]} if described.get(name) else {}
                default = ... if parameter.default is parameter.empty else parameter.default
                hint = Annotated[hints[name], Field(alias=name, **notes)]  # type: ignore[valid-type]
                fields[f"field_{len(fields)}"] = (hint, default)

        config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=False)
        self._model: type[BaseModel] = create_model("Arguments", __config__=config, **fields)
        self._names = {key: str(field.alias) for key, field in self._model.model_fields.items()}
        self._returns = hints.get("return", Any)
        self.description = (docstring.description or "").strip()
        self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        del self.schema["title"]

    @property
    def names(self) -> list[str]:
        return list(self._names.values())

    def validate(self, arguments: Arguments) -> Arguments:
        return self._parse(arguments).model_dump(mode="json", by_alias=True, warnings=False)

    def result_checker(self) -> Callable[[Any], Any] | None:
        return None if self._returns is Any else TypeAdapter(self._returns).validate_python

    def handler(self, function: Callable[..., Any]) -> Handler:
        """Call the tool's function, or its preview, with the parameters that it asks for."""
        context = _context_parameter(function)
        wanted = set(inspect.signature(function).parameters) - {context}
        if unknown := wanted - set(self.names):
            raise TypeError(f"its preview takes {', '.join(sorted(unknown))}, which it does not")

        def invoke(ctx: ToolContext, arguments: Arguments) -> Any:
            # A default such as `note: str = None` is stored like any argument, but is not valid.
            given = {k: v for k, v in arguments.items() if v is not None or k not in defaults_none}
            parsed = self._parse(given)
            values = {name: getattr(parsed, key) for key, name in self._names.items()}
            values = {name: values[name] for name in wanted}
            return function(**values, **({context: ctx} if context else {}))

        defaults_none = {f.alias for f in self._model.model_fields.values() if f.default is None}
        return Handler(invoke, inspect.iscoroutinefunction(function))

    def _parse(self, arguments: Arguments) -> BaseModel:
        try:
            return self._model.model_validate_json(
                json.dumps(arguments), strict=True, extra="forbid"
            )
        except ValidationError as error:
            errors = {".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}
            raise InvalidArguments(errors) from None


def _context_parameter(function: Callable[..., Any]) -> str | None:
    for name, hint in get_type_hints(function).items():
        if name != "return" and ToolContext in (hint, *get_args(hint)):
            return name
    return None
