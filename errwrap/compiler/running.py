"""Runs passes over a tree, and gives origins to what each one made."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from errwrap.compiler import blame
from errwrap.compiler.context import Context
from errwrap.compiler.dialects import from_gast, to_gast
from errwrap.compiler.settle import MADE_BY, REPLACES, CyclicTree, settle
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.steps import Replacements, Step
from errwrap.errors import ConversionError, ConversionWarning, Finding, PassError, UnsupportedError
from errwrap.excerpts import heading_at
from errwrap.origin import MARK
from errwrap.trees import FUNCTIONS, Function, children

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
            root = accept(_run(step, root, ctx, replacements), ctx, step.name, replacements)
    return root


def accept(root: Any, ctx: Context, by: str, replacements: Replacements) -> Function:
    """Take `root`, which the pass `by` returned, as the function's tree from now on."""
    if type(root).__name__ not in _FUNCTION_NAMES:
        raise blame.bad_result(by, root, ctx)
    if ctx._snapshot.is_current(root):
        return root  # type: ignore[no-any-return]
    replaced = {key: mark for key, (_, mark) in replacements.items()}
    try:
        settled = settle(from_gast(root), ctx._snapshot, ctx._source, by, replaced, ctx._renames)
    except CyclicTree as error:
        raise PassError(
            Finding(f"the pass {by} left an invalid tree: {error}", heading_at(ctx._home))
        ) from None
    ctx._advance(by, Snapshot.of(settled))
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
        raise blame.crashed(step.name, error, ctx) from cause
    if type(result).__name__ not in _FUNCTION_NAMES:
        raise_findings(ctx._findings)
        raise blame.bad_result(step.name, result, ctx)
    return result


def _run_on_gast(root: Function, ctx: Context, steps: list[Step]) -> Function:
    tree = to_gast(root)
    for step in steps:
        replacements: Replacements = {}
        tree = _run(step, tree, ctx, replacements)
        pending: list[ast.AST] = [tree]
        seen = {id(tree)}
        for node in pending:
            if MARK not in node.__dict__:
                node.__dict__.setdefault(MADE_BY, step.name)
            if id(node) in replacements:
                node.__dict__.setdefault(REPLACES, replacements[id(node)][1])
            pending += [child for child in children(node) if id(child) not in seen]
            seen.update(map(id, children(node)))
    return accept(tree, ctx, " + ".join(step.name for step in steps), {})
