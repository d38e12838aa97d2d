"""Compiles the tree that the passes left."""

from __future__ import annotations

import ast
from types import CodeType, FunctionType
from typing import Any

from errwrap.compiler.context import Context
from errwrap.compiler.finishing import Finisher
from errwrap.compiler.functions import Blueprint
from errwrap.compiler.lowering import Lowering
from errwrap.compiler.record import Record
from errwrap.compiler.shell import Shell, compile_quietly
from errwrap.errors import Finding, PassError
from errwrap.excerpts import heading_at
from errwrap.runtime.tags import tag_of
from errwrap.trees import Function, mangled, name_of, parameters


def blueprint(root: Function, ctx: Context, function: FunctionType, shell: Shell, wrapped: bool) -> Blueprint:
    original = function.__code__
    names = ctx._names
    is_changed = len(ctx._history) > 1
    tag = tag_of(original)
    if not is_changed and tag is not None and tag.record.is_wrapped == wrapped:
        return Blueprint(original)
    if not is_changed and tag is None:
        # The source check has shown that this is what the tree compiles to.
        record = Record(ctx._source, None, shell.class_name, frozenset(), {}, wrapped)
        return Blueprint(Finisher(record, None).function(original, original.co_name, original.co_qualname))

    record = Record(ctx._source, root, shell.class_name, frozenset(names.fresh), names.bound, wrapped)
    before = ctx._history[0][1].restored(depth=2)
    had_defaults = defaults_of(before)
    defaults = defaults_of(root)
    with Lowering(ctx._snapshot.nodes, names) as lowering:
        code = shell.compile(root)
        finisher = Finisher(record, lowering)

        def evaluable(expression: ast.expr) -> CodeType:
            return finisher.module(compile_quietly(ast.Expression(expression), shell.flags))

        added = {name: None if name in had_defaults else evaluable(node) for name, node in defaults.items()}
        decorators = tuple(map(evaluable, getattr(root, "decorator_list", ())))
    if set(code.co_freevars) - set(original.co_freevars):
        message = "a pass added `super` or `__class__` to a method that has no cell for its class"
        raise PassError(Finding(message, heading_at(ctx._home), "name the class: super(Class, self)"))
    name = name_of(root) if name_of(root) != ctx.name else original.co_name
    prefix, dot, _ = original.co_qualname.rpartition(".")
    code = finisher.function(code, name, prefix + dot + name)
    is_same = _shape(root) == _shape(before) and list(defaults) == list(had_defaults)
    if not is_same:
        added = {mangled(name, shell.class_name): default for name, default in added.items()}
    return Blueprint(code, None if is_same else added, _doc(root) in (None, _doc(before)), decorators)


def _shape(root: Function) -> tuple[object, ...]:
    return [parameter.arg for parameter in parameters(root.args)], len(root.args.kwonlyargs)


def _doc(root: Function) -> str | None:
    return None if isinstance(root, ast.Lambda) else ast.get_docstring(root, clean=False)


def defaults_of(root: Function) -> dict[str, Any]:
    arguments = root.args
    positional = [*arguments.posonlyargs, *arguments.args]
    if len(arguments.defaults) > len(positional):
        raise ValueError("more positional defaults than args on arguments")
    pairs: list[tuple[ast.arg, ast.expr | None]] = [
        *zip(positional[len(positional) - len(arguments.defaults) :], arguments.defaults, strict=True),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default is not None}
