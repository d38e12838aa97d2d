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
from errwrap.origin import MARK, is_users
from errwrap.runtime.tags import tag_of
from errwrap.trees import FUNCTIONS, Function, mangled, name_of, parameters, walk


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
    if not isinstance(root, ast.Lambda) and type(root.name) is not str:
        raise TypeError("a function's name must be a string")
    before = ctx._history[0][1].restored(depth=2)
    had_defaults = defaults_of(before)
    defaults = defaults_of(root)
    inherited = _inherited(defaults, had_defaults)
    outside = [node for name, node in defaults.items() if name not in inherited]
    _check_names(ctx, [*outside, *getattr(root, "decorator_list", ())], original.co_freevars)
    with Lowering([ctx._snapshot], names) as lowering:
        code = shell.compile(root)
        finisher = Finisher(record, lowering)

        def evaluable(expression: ast.expr) -> CodeType:
            compiled = finisher.module(compile_quietly(ast.Expression(expression), shell.flags))
            return compiled.replace(co_filename=ctx.filename)

        added = {
            mangled(name, shell.class_name): mangled(inherited[name], shell.class_name)
            if name in inherited
            else evaluable(node)
            for name, node in defaults.items()
        }
        decorators = tuple(map(evaluable, getattr(root, "decorator_list", ())))
    if set(code.co_freevars) - set(original.co_freevars):
        message = "a pass added `super` or `__class__` to a method that has no cell for its class"
        raise PassError(Finding(message, heading_at(ctx._home), "name the class: super(Class, self)"))
    name = name_of(root) if name_of(root) != ctx.name else original.co_name
    prefix, dot, _ = original.co_qualname.rpartition(".")
    code = finisher.function(code, name, prefix + dot + name)
    is_same = _shape(root) == _shape(before) and list(defaults) == list(had_defaults)
    is_same = is_same and all(name == old for name, old in inherited.items())
    return Blueprint(code, None if is_same else added, _doc(root) in (None, _doc(before)), decorators)


def _inherited(defaults: dict[str, ast.expr], had: dict[str, ast.expr]) -> dict[str, str]:
    """For each parameter whose default the function has evaluated already, the name that it had then."""
    by_span = {node.__dict__[MARK][1:]: name for name, node in had.items() if is_users(node)}
    found = {}
    for name, node in defaults.items():
        mark = node.__dict__[MARK]
        old = by_span.get(mark[1:])
        # A new constant in an old one's place may be a new parameter's default.
        if old and (mark[0].generated_by is None or (mark[0].is_user and type(node) is not ast.Constant)):
            found[name] = old
        elif name in had:
            found[name] = name
    return found


def check(root: Function, shell: Shell) -> None:
    """Raise what `blueprint` would for an invalid tree."""
    shell.compile(root)
    for expression in (*defaults_of(root).values(), *getattr(root, "decorator_list", ())):
        compile_quietly(ast.Expression(expression), shell.flags)


def _check_names(ctx: Context, outside: list[ast.expr], free_variables: tuple[str, ...]) -> None:
    """Refuse the names that would compile, but not mean what the pass meant."""
    for node in walk(*outside):
        if isinstance(node, ast.Name) and node.id in free_variables:
            problem = f"uses the closure variable {node.id} in a default or a decorator"
            raise _misused(node, problem, "those see only globals: use ctx.bind() for its value")
    reserved = (ctx._names.bound.keys() - ctx._names.fresh) | ctx._renames.keys()
    for scope in ctx._snapshot.nodes if reserved else ():
        if isinstance(scope, FUNCTIONS):
            for parameter in parameters(scope.args):
                if parameter.arg in reserved and not is_users(parameter):
                    hidden = ctx._renames.get(parameter.arg, parameter.arg)
                    if any(getattr(x, "id", None) == hidden and not is_users(x) for x in walk(scope)):
                        problem = f"gives a parameter the runtime name {parameter.arg}"
                        raise _misused(parameter, problem, "name it with ctx.fresh()")


def _misused(node: ast.AST, problem: str, hint: str) -> PassError:
    mark = node.__dict__[MARK]
    culprit = f"the pass {mark[0].generated_by}" if mark[0].generated_by else "a pass"
    return PassError(Finding(f"{culprit} {problem}", heading_at(mark), hint))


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
