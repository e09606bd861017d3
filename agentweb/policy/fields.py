"""Which names a rule's condition can test on a tool: its arguments, and its preview's facts.

Running a preview needs real arguments, so its source is read instead. The reading follows only
forms whose keys are certain. At anything else it gives up, so a real fact is never refused.
"""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import dedent
from typing import Any

from agentweb.toolkit.context import Preview
from agentweb.toolkit.definition import Tool
from agentweb.toolkit.registry import registry

DEEPEST_HELPER = 5


@dataclass(frozen=True)
class Fields:
    names: frozenset[str]
    # False if a request may have others too.
    is_complete: bool


class _Unknowable(Exception):
    pass


def fields_of(tool: Tool) -> Fields:
    arguments = frozenset(tool.parameters.get("properties", ()))
    if not tool.preview:
        takes_anything = not arguments and tool.parameters.get("additionalProperties") is not False
        return Fields(arguments, is_complete=not takes_anything)
    declared = registry.declared[tool.name]
    try:
        facts = _Source(declared.preview_function, declared.owner_class).facts()
    except _Unknowable:
        return Fields(arguments, is_complete=False)
    return Fields(arguments | facts, is_complete=True)


class _Source:
    """A function that returns a `Preview`, as `call` calls it."""

    def __init__(
        self, function: Any, owner: type | None, call: ast.Call | None = None, depth: int = 0
    ) -> None:
        function = getattr(function, "__func__", function)
        # A decorator may add facts, and so may a subclass that replaces a helper.
        is_plain = inspect.isfunction(function) and not hasattr(function, "__wrapped__")
        if not is_plain or depth > DEEPEST_HELPER or (depth and owner and owner.__subclasses__()):
            raise _Unknowable
        try:
            [tree] = ast.parse(dedent(inspect.getsource(function))).body
            variables = inspect.getclosurevars(function)
        except (OSError, SyntaxError, ValueError):
            raise _Unknowable from None
        if not isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef):
            raise _Unknowable
        self._tree, self._owner, self._call, self._depth = tree, owner, call, depth
        self._outside = {**variables.builtins, **variables.globals, **variables.nonlocals}

    def facts(self) -> set[str]:
        returned = [node.value for node in ast.walk(self._tree) if isinstance(node, ast.Return)]
        return {name for value in returned for name in self._facts_in(value)}

    def _facts_in(self, node: ast.expr | None) -> Iterator[str]:
        match node:
            case ast.Await(value=value):
                yield from self._facts_in(value)
            case ast.Call(func=callee) if self._resolve(callee) is Preview:
                if any(isinstance(each, ast.Starred) for each in node.args):
                    raise _Unknowable
                for facts in [*node.args[1:2], *filter(None, [_keywords(node).get("facts")])]:
                    yield from self._keys(facts)
            case ast.Call(func=callee):
                yield from _Source(
                    self._resolve(callee), self._owner, node, self._depth + 1
                ).facts()
            case _:
                raise _Unknowable

    def _keys(self, node: ast.expr) -> Iterator[str]:
        match node:
            case ast.Dict(keys=keys, values=values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant):
                        yield str(key.value)
                    elif key is None:
                        yield from self._keys(value)
                    else:
                        raise _Unknowable
            case ast.Call(func=callee, args=[]) if self._resolve(callee) is dict:
                yield from _keywords(node)
            case ast.Name(id=name):
                yield from self._keys_of_variable(name)
            case _:
                raise _Unknowable

    def _keys_of_variable(self, name: str) -> Iterator[str]:
        """Only where it is filled once and read once, so that nothing can have added to it."""
        nodes, parameters = list(ast.walk(self._tree)), self._tree.args
        uses = sum(isinstance(node, ast.Name) and node.id == name for node in nodes)
        if uses == 1 and self._call and parameters.kwarg and parameters.kwarg.arg == name:
            named = {each.arg for each in [*parameters.args, *parameters.kwonlyargs]}
            yield from _keywords(self._call).keys() - named
            return
        for statement in self._tree.body if uses == 2 else ():
            match statement:
                case (
                    ast.Assign(targets=[ast.Name(id=target)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
                ) if target == name:
                    yield from self._keys(value)
                    return
        raise _Unknowable

    def _resolve(self, node: ast.expr) -> Any:
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                return getattr(self._owner, name, None)
            case ast.Attribute(value=value, attr=name):
                module = self._resolve(value)
                return getattr(module, name, None) if inspect.ismodule(module) else None
            case ast.Name(id=name):
                return self._outside.get(name)
        return None


def _keywords(call: ast.Call) -> dict[str, ast.expr]:
    if not all(keyword.arg for keyword in call.keywords):
        raise _Unknowable
    return {str(keyword.arg): keyword.value for keyword in call.keywords}
