"""Turns a function's type hints and docstring into a schema and a validator."""

import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

import docstring_parser
from asgiref.sync import iscoroutinefunction
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from agentweb.toolkit.context import ToolContext
from agentweb.toolkit.definition import Arguments, Handler, InvalidArguments
from agentweb.toolkit.values import check_storable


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
            if name == "cls" and name not in hints:
                raise TypeError("put @tool above @classmethod")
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
        if '"format": "password"' in json.dumps(self.schema):
            raise TypeError("a secret type would be stored as asterisks; use str and sensitive=")
        self._none_by_default = {
            field.alias for field in self._model.model_fields.values() if field.default is None
        }

    @property
    def names(self) -> list[str]:
        return list(self._names.values())

    def validate(self, arguments: Arguments) -> Arguments:
        """The form that is stored, approved, and later parsed again for the function."""
        # Defaults are not validated when they are filled in, so that takes a second pass.
        parsed = self._parse(_dump(self._parse(arguments), "json"))
        stored = _dump(parsed, "json")
        if _dump(self._parse(stored), "python") != _dump(parsed, "python"):
            raise InvalidArguments({"": "the tool's validators change them each time they run"})
        return stored

    def result_checker(self) -> Callable[[Any], Any] | None:
        return None if self._returns is Any else TypeAdapter(self._returns).validate_python

    def handler(self, function: Callable[..., Any]) -> Handler:
        """Call the tool's function, or its preview, with the parameters that it asks for."""
        context = _context_parameter(function)
        wanted = set(inspect.signature(function).parameters) - {context}
        if unknown := wanted - set(self.names):
            raise TypeError(f"its preview takes {', '.join(sorted(unknown))}, which it does not")

        def invoke(ctx: ToolContext, arguments: Arguments) -> Any:
            parsed = self._parse(arguments)
            values = {name: getattr(parsed, key) for key, name in self._names.items()}
            values = {name: values[name] for name in wanted}
            return function(**values, **({context: ctx} if context else {}))

        return Handler(invoke, iscoroutinefunction(function))

    def _parse(self, arguments: Arguments) -> BaseModel:
        # A default such as `note: str = None` is stored like any argument, but is not valid.
        given = {
            k: v for k, v in arguments.items() if v is not None or k not in self._none_by_default
        }
        check_storable(given)
        # Pydantic would skip these without a word, though they are no parameter's name.
        if unknown := sorted(given.keys() & self._names.keys() - set(self.names)):
            raise InvalidArguments(dict.fromkeys(unknown, "Extra inputs are not permitted"))
        text = json.dumps(given, default=to_jsonable_python)
        try:
            parsed = self._model.model_validate_json(text, strict=True, extra="forbid")
        except ValidationError as error:
            errors = {".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}
            raise InvalidArguments(errors) from None
        except ArithmeticError:
            raise InvalidArguments({"": "a number is out of range"}) from None
        check_storable(_dump(parsed, "python"))
        return parsed


def _dump(parsed: BaseModel, mode: str) -> Arguments:
    return parsed.model_dump(mode=mode, by_alias=True, round_trip=True, warnings=False)


def _context_parameter(function: Callable[..., Any]) -> str | None:
    for name, hint in get_type_hints(function).items():
        if name != "return" and ToolContext in (hint, *get_args(hint)):
            return name
    return None
