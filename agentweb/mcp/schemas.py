"""A server's JSON Schema: checked, adapted for providers, and used as it is to validate."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agentweb.toolkit.definition import Arguments, InvalidArguments

Schema = dict[str, Any]

COMBINATIONS = ("allOf", "anyOf", "oneOf")
# Keywords that hold schemas: one or a list, and by name. All others hold data.
NESTED = (
    *COMBINATIONS,
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "additionalProperties",
)
NAMED = ("properties", "patternProperties", "$defs", "definitions")
# One parameter with another kind of name makes Anthropic refuse the whole request.
PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
MOST_SCHEMA_CHARACTERS = 100_000


def find_problem(schema: Any) -> str:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing.exceptions import Unresolvable

    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "Its input schema does not describe an object."
    if len(json.dumps(schema)) > MOST_SCHEMA_CHARACTERS:
        return f"Its input schema passes {MOST_SCHEMA_CHARACTERS:,} characters."
    try:
        draft = _draft(schema)
        draft.check_schema(schema)
        adapted = adapt(schema)
        if draft is not Draft202012Validator:
            Draft202012Validator.check_schema(adapted)
        for whole in (schema, adapted):
            for reference in _references(whole):
                if not isinstance(_look_up(whole, reference), dict | bool):
                    raise Unresolvable(reference)
    except SchemaError as error:
        return f"Its input schema is invalid at {error.json_path}: {error.message[:200]}"
    except Unresolvable as error:
        return f"Its input schema refers to {error.ref[:200]}, which is not in it."
    except RecursionError:
        return "Its input schema nests too deeply, or is defined by itself."
    except (ValueError, TypeError, AttributeError):
        # The meta-schemas let some nonsense through, and one tool must not stop a sync.
        return "Its input schema is malformed."
    return ""


def adapt(schema: Schema) -> Schema:
    """Providers want a plain object at the top, in today's draft, with `items` for each array."""
    flat = _flatten(schema, schema)
    usable = {k: v for k, v in flat["properties"].items() if PARAMETER_NAME.fullmatch(k)}
    adapted = {"type": "object", "properties": usable}
    adapted |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    if required := [name for name in flat["required"] if name in usable]:
        adapted["required"] = required
    notes = [schema.get("description", ""), *flat["notes"]]
    if others := {k: v for k, v in flat["properties"].items() if k not in usable}:
        notes.append(f"Further parameters: {json.dumps(others, ensure_ascii=False)}")
    else:
        kept = ("additionalProperties", "patternProperties")
        adapted |= {key: schema[key] for key in kept if key in schema}
    if description := " ".join(filter(None, notes)):
        adapted["description"] = description
    return _modernise(adapted)


def validate(schema: Schema, arguments: Arguments) -> Arguments:
    from referencing import Registry

    # With an empty registry, no reference is ever fetched.
    validator = _draft(schema)(schema, registry=Registry())
    if errors := list(islice(validator.iter_errors(arguments), 10)):
        raise InvalidArguments({".".join(map(str, e.path)): _explain(e) for e in errors})
    defaults = {
        name: each["default"]
        for name, each in schema.get("properties", {}).items()
        if isinstance(each, dict) and each.get("default") is not None and name not in arguments
    }
    # A schema's defaults need not fit it. Then they are left to the server.
    filled = {**arguments, **defaults}
    return filled if defaults and validator.is_valid(filled) else arguments


def _explain(error: Any) -> str:
    # Messages open with the value, which may be long or private.
    problems = (
        each.message.replace(repr(each.instance), "it") for each in error.context or [error]
    )
    return ", or ".join(problems)[:300]


def _draft(schema: Schema) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    return validator_for({"$schema": str(schema.get("$schema"))}, default=Draft202012Validator)


def _look_up(root: Schema, reference: str) -> Any:
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    resolver = Registry().with_resource("", DRAFT202012.create_resource(root)).resolver()
    return resolver.lookup(reference).contents


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        for key, value in schema.items():
            if key in ("$ref", "$dynamicRef") and isinstance(value, str):
                yield value
            elif key not in ("default", "const", "enum", "examples"):
                children = (
                    list(value.values()) if key in NAMED and isinstance(value, dict) else value
                )
                yield from _references(children)
    elif isinstance(schema, list):
        for each in schema:
            yield from _references(each)


def _flatten(schema: Any, root: Schema) -> Schema:
    """Every parameter that any branch takes, and those that every branch requires."""
    schema = schema if isinstance(schema, dict) else {}
    parts = [_flatten(each, root) for each in schema.get("allOf", [])]
    if "$ref" in schema:
        parts.append(_flatten(_look_up(root, schema["$ref"]), root))
    for keyword in ("anyOf", "oneOf"):
        if branches := [_flatten(each, root) for each in schema.get(keyword, [])]:
            parts.append(_either(branches))
    flat: Schema = {"properties": {}, "required": [], "notes": []} | {
        key: schema[key].copy() for key in ("properties", "required") if key in schema
    }
    for part in parts:
        flat["properties"] |= {
            name: each
            for name, each in part["properties"].items()
            if name not in flat["properties"]
        }
        flat["required"] += [name for name in part["required"] if name not in flat["required"]]
        flat["notes"] += part["notes"]
    return flat


def _either(branches: list[Schema]) -> Schema:
    forms: dict[str, list[Any]] = {}
    for branch in branches:
        for name, form in branch["properties"].items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    choices = " or ".join(f"({', '.join(each['required'])})" for each in branches)
    return {
        "properties": {k: v[0] if len(v) == 1 else {"anyOf": v} for k, v in forms.items()},
        "required": [
            k for k in branches[0]["required"] if all(k in b["required"] for b in branches)
        ],
        "notes": [f"Give {choices}."] if all(each["required"] for each in branches) else [],
    }


def _modernise(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_modernise(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for key, value in schema.items():
        if key in NAMED:
            result[key] = {name: _modernise(each) for name, each in value.items()}
        elif not (key in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool)):
            result[key] = _modernise(value) if key in NESTED else value
    if isinstance(result.get("items"), list):
        result["prefixItems"] = result.pop("items")
    if "array" in result.get("type", ()):
        result.setdefault("items", {})
    return result
