"""Runs passes over a tree, and gives origins to what each one made."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from errwrap.compiler import blame, wrapper
from errwrap.compiler.context import Context
from errwrap.compiler.dialects import from_gast, to_gast
from errwrap.compiler.settle import MADE_BY, settle
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.steps import Step
from errwrap.compiler.survey import REPLACES, CyclicTree, Replacements
from errwrap.errors import ConversionError, ConversionWarning, Finding, UnsupportedError
from errwrap.origin import MARK
from errwrap.trees import BRANCH_FIELDS, FUNCTIONS, Function, copy_node

_FUNCTION_NAMES = {kind.__name__ for kind in FUNCTIONS}


def run_passes(
    root: Function, ctx: Context, steps: Sequence[Step], runtime: Mapping[str, object]
) -> Function:
    for name, value in runtime.items():
        if (actual := ctx._names.bind_as(name, value)) != name:
            ctx._renames[name] = actual
    for wants_gast, run in groupby(steps, lambda step: step.wants_gast):
        if wants_gast:
            root = _run_on_gast(root, ctx, list(run))
            continue
        for step in run:
            replacements: Replacements = {}
            root = accept(_run(step, root, ctx, replacements), ctx, step.name, replacements, step.label)
    # A pass may have called `transform`. The handler is compiled in anyway.
    if any(by == wrapper.WRAPPER for by, _ in ctx._history):
        wrapper.unwrap(root)
        root = accept(root, ctx, wrapper.WRAPPER, {})
    return root


def accept(root: Any, ctx: Context, by: str, replacements: Replacements, label: str = "") -> Function:
    """Take `root`, which the pass `by` returned, as the function's tree from now on."""
    label = label or by
    root = _the_function(root, label, ctx)
    if ctx._outliner is not None:
        root = from_gast(root)
        ctx._outliner.finish(root)
    if ctx._snapshot.is_current(root):
        return root  # type: ignore[no-any-return]
    try:
        settled = settle(from_gast(root), ctx._snapshot, by, replacements, ctx._names, ctx._renames)
    except CyclicTree as error:
        raise blame.left_invalid(label, error, ctx._home, ctx) from None
    except ConversionError as error:  # It has gast nodes that `ast` has no place for.
        raise blame.left_invalid(label, error, None, ctx) from None
    ctx._advance(label, Snapshot.of(settled))
    return settled


def raise_findings(findings: Sequence[Finding]) -> None:
    if findings:
        ordered = sorted(
            dict.fromkeys(findings), key=lambda f: (f.where.lineno, f.where.start or 0) if f.where else ()
        )
        raise UnsupportedError(ordered) from None


def _run(step: Step, root: Any, ctx: Context, replacements: Replacements) -> Any:
    ctx._pass = step.name
    try:
        result = step.run(root, ctx, replacements)
    except (ConversionError, ConversionWarning):
        raise
    except Exception as error:
        raise_findings(ctx._findings)  # The crash may only follow from what was refused.
        cause = None if isinstance(error, RecursionError) else error
        raise blame.crashed(step.label, error, ctx) from cause
    return _the_function(result, step.label, ctx)


def _the_function(result: Any, label: str, ctx: Context) -> Any:
    """`ast.parse` and templates give a function in a module or a list, which is as good."""
    alone = getattr(result, "body", None) if type(result).__name__ == "Module" else result
    if type(alone) is list and len(alone) == 1:
        alone = alone[0]
    if type(alone).__name__ not in _FUNCTION_NAMES or not isinstance(alone, ast.AST):
        raise_findings(ctx._findings)
        raise blame.bad_result(label, result, ctx)
    return alone


def _run_on_gast(root: Function, ctx: Context, steps: list[Step]) -> Function:
    tree: Any = root
    for step in steps:
        replacements: Replacements = {}
        tree = _run(step, to_gast(tree), ctx, replacements)  # Templates may have put `ast` nodes in it.
        tree = _signed(tree, step.name, replacements)
    return accept(tree, ctx, " + ".join(step.name for step in steps), {})


def _signed(root: ast.AST, by: str, replacements: Replacements) -> Any:
    """Put copies, which say who made them and for what, in the places of a gast pass's new nodes."""
    pending: list[ast.AST] = []
    done: dict[int, tuple[ast.AST, ast.AST]] = {}

    def sign(node: Any) -> Any:
        if not isinstance(node, ast.AST):
            return node
        if id(node) not in done:
            state = node.__dict__
            new = node if MARK in state or MADE_BY in state else copy_node(node, **{MADE_BY: by})
            if id(node) in replacements and len(marks := replacements[id(node)][1]) == 1:
                new.__dict__.setdefault(REPLACES, marks[0])
            done[id(node)] = node, new
            pending.append(new)
        return done[id(node)][1]

    root = sign(root)
    for node in pending:
        state = node.__dict__
        for field in BRANCH_FIELDS[type(node)]:
            if field != "ops" and (value := state.get(field)) is not None:
                state[field] = list(map(sign, value)) if type(value) is list else sign(value)
    return root
