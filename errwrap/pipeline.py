"""The pipeline for one function: parse, run the passes, wrap, build."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from keyword import iskeyword
from types import FunctionType
from typing import Any, TypeVar

from errwrap.compiler import blame, builder, wrapper
from errwrap.compiler.context import Context
from errwrap.compiler.dialects import from_gast, is_gast, to_gast
from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.compiler.names import Names
from errwrap.compiler.running import accept, raise_findings, run_passes
from errwrap.compiler.source import Parsed, read
from errwrap.compiler.steps import Pass, steps_of
from errwrap.errors import ConversionError, Finding, SourceUnavailableError, a_or_an
from errwrap.origin import mark_of
from errwrap.runtime.tags import tag_of
from errwrap.trees import FUNCTIONS, Function, copy_tree

NodeT = TypeVar("NodeT")


class Recipe:
    """The passes, and the objects that their code refers to by name."""

    def __init__(self, passes: Iterable[Pass] = (), runtime: Mapping[str, object] | None = None) -> None:
        self.steps = steps_of(passes)
        if not isinstance(runtime, Mapping | None):
            raise TypeError('runtime must map names to objects: write runtime={"name": obj}')
        self.runtime = dict(runtime or {})
        for name in self.runtime:
            if not isinstance(name, str) or not name.isidentifier() or iskeyword(name):
                raise ValueError(f"the runtime name {name!r} is not an identifier")


def parsed(function: FunctionType) -> Parsed:
    """A function's tree: from its source, or from the conversion that made it."""
    code = function.__code__
    tag = tag_of(code)
    try:
        if tag is None:
            return read(function)
        if tag.record is not None and tag.generated_by is None:
            return tag.record.parsed(code, function.__globals__)  # type: ignore[no-any-return]
    except (RecursionError, MemoryError):
        raise blame.too_deep(code.co_qualname) from None
    if tag.record is not None:
        message = f"this is a helper that the pass {tag.generated_by} generated in {tag.owner.qualname}"
        raise ConversionError(Finding(message, hint="use the function that it was made in"))
    message = f"{code.co_qualname} was converted in another process, and its tree stayed there"
    raise SourceUnavailableError(Finding(message, hint="apply all the passes before pickling it"))


def parse(function: FunctionType) -> tuple[Function, Context]:
    found = parsed(function)
    names = Names(function.__globals__)
    if tag := tag_of(function.__code__):
        names.inherit(tag.record.temporaries, tag.record.bound)
    return found.node, Context(found.snapshot, names, found.shell, function)


def transform(node: NodeT, ctx: Context) -> NodeT:
    _check_arguments(node, ctx)
    tree: Any = node
    if type(tree).__name__ == "Module":
        tree.body = [transform(statement, ctx) for statement in tree.body]
        return node
    tree = from_gast(tree)
    mark = mark_of(tree)
    is_root = mark is not None and mark[0].home is ctx._source and mark[1:] == ctx._home[1:]
    is_root = is_root and isinstance(tree, FUNCTIONS)
    if is_root or (mark is None and getattr(tree, "name", None) == ctx.name and _holds_any_mark(tree)):
        tree = accept(tree, ctx, ctx._pass, {})
        wrapper.wrap(tree)
        tree = accept(tree, ctx, wrapper.WRAPPER, {})
    else:
        wrapper.wrap(tree)
    return to_gast(tree) if is_gast(node) else tree  # type: ignore[no-any-return]


def build(node: object, ctx: Context) -> FunctionType:
    _check_arguments(node, ctx)
    if ctx._function is None:
        raise ConversionError("this function is being converted with its module, and is built with it")
    # The result keeps its tree, so it must not be the caller's.
    root = copy_tree(accept(node, ctx, ctx._pass, {}))
    is_wrapped = wrapper.unwrap(root)
    root = accept(root, ctx, ctx._pass, {})
    return rebuild(ctx._function, _compile(root, ctx, is_wrapped))


def plan(function: FunctionType, recipe: Recipe) -> tuple[Blueprint, Context]:
    root, ctx = parse(function)
    root = run_passes(root, ctx, recipe.steps, recipe.runtime)
    return _compile(root, ctx, True), ctx


def _compile(root: Function, ctx: Context, is_wrapped: bool) -> Blueprint:
    function, shell = ctx._function, ctx._shell
    assert function is not None and shell is not None
    raise_findings(ctx._findings)
    try:
        return builder.blueprint(root, ctx, function, shell, is_wrapped)
    except (RecursionError, MemoryError):
        raise blame.too_deep(function.__qualname__, ctx._home) from None
    except blame.COMPILE_ERRORS as error:
        if len(ctx._history) == 1:
            raise
        raise blame.invalid(ctx, lambda tree: builder.check(tree, shell)) from error


def _check_arguments(node: object, ctx: object) -> None:
    if not isinstance(node, ast.AST):
        raise TypeError(f"expected an ast or gast node, not {a_or_an(node)}")
    if not isinstance(ctx, Context):
        raise TypeError(f"expected the Context that parse() returned, not {a_or_an(ctx)}")


def _holds_any_mark(tree: ast.AST) -> bool:
    return any(map(mark_of, ast.walk(tree)))
