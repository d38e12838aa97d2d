"""Works out, after a failure, which pass is at fault and which of the user's lines it was on."""

from __future__ import annotations

import ast
from collections.abc import Callable

from errwrap.compiler.context import Context
from errwrap.compiler.shell import compile_quietly
from errwrap.errors import ConversionError, Finding, PassError
from errwrap.excerpts import Excerpt, excerpt_at, heading_at
from errwrap.origin import Mark, mark_of
from errwrap.trees import Function, children, walk

#: What `compile` raises for a tree that it cannot take.
COMPILE_ERRORS = (TypeError, ValueError, SyntaxError, SystemError, AttributeError, KeyError)
_MALFORMED = (TypeError, ValueError)


def crashed(name: str, error: Exception, ctx: Context) -> ConversionError:
    mark = _last_seen(error, ctx)
    if isinstance(error, RecursionError):
        message = (
            f"the pass {name} ran out of stack: {ctx.name} is nested too deeply for it, or it never stops"
        )
        hint = "split the function, or raise sys.setrecursionlimit()"
        return PassError(Finding(message, _shown(mark, ctx), hint))
    # A pass may only have tripped over what an earlier one left.
    if len(ctx._history) > 1 and _is_malformed(ctx._snapshot.restored()):
        return invalid(ctx, _check_alone)
    return PassError(
        Finding(f"the pass {name} crashed with {type(error).__name__}: {error}", _shown(mark, ctx))
    )


def bad_result(name: str, result: object, ctx: Context) -> PassError:
    what = "nothing" if result is None else f"a value of type {type(result).__name__}"
    hint = "return the function's node, from visit_FunctionDef too"
    if isinstance(result, list | ast.Module):
        hint = "return the function alone, and put other statements inside it"
    return PassError(Finding(f"the pass {name} returned {what}, not a function", heading_at(ctx._home), hint))


def too_deep(name: str, where: Mark | None = None) -> ConversionError:
    message = f"{name} is nested too deeply for Python to compile it as a tree"
    hint = "split the function, or raise sys.setrecursionlimit()"
    return ConversionError(Finding(message, where and heading_at(where), hint))


def invalid(ctx: Context, check: Callable[[Function], object]) -> PassError:
    """Blame the pass since which the tree has failed `check`."""
    culprit: tuple[str | None, Function, Exception] | None = None
    for name, snapshot in reversed(ctx._history[1:]):
        tree = snapshot.restored()
        try:
            _check_alone(tree)  # Python words a fault in the signature better than our own code would.
            check(tree)
        except COMPILE_ERRORS as error:
            culprit = name, tree, error
        else:
            break
    if culprit is None:
        return left_invalid(ctx._history[-1][0], "Python cannot compile it", ctx._home, ctx)
    name, tree, cause = culprit
    reason = cause.msg if isinstance(cause, SyntaxError) else cause
    if 'field "lineno" missing' in str(reason):  # Every node has been given one.
        reason = "something else, such as a nested list or a Module, stands where a node belongs"
    node = _node_at_fault(tree, cause)
    # Passes that share a crossing to gast share a snapshot, but their nodes say who made them.
    makers = {mark[0].generated_by for mark in map(mark_of, walk(node)) if mark}
    suspects = makers.intersection(str(name).split(" + "))
    return left_invalid(
        suspects.pop() if len(suspects) == 1 else name, reason, mark_of(node) or ctx._home, ctx
    )


def left_invalid(name: str | None, reason: object, mark: Mark | None, ctx: Context) -> PassError:
    return PassError(Finding(f"the pass {name} left an invalid tree: {reason}", mark and _shown(mark, ctx)))


def _last_seen(error: Exception, ctx: Context) -> Mark:
    """The node that the innermost frame with a node was given, or had got to in a loop over the tree."""
    found = home = ctx._home
    entry = error.__traceback__
    while entry is not None:
        frame, entry = entry.tb_frame, entry.tb_next
        nodes = {name: value for name, value in frame.f_locals.items() if issubclass(type(value), ast.AST)}
        marks = {name: mark for name, node in nodes.items() if (mark := mark_of(node)) and mark is not home}
        given = [
            marks[name] for name in frame.f_code.co_varnames[: frame.f_code.co_argcount] if name in marks
        ]
        narrowest = min(
            marks.values(), key=lambda mark: (mark[3] - mark[1], mark[4] - mark[2]), default=found
        )
        found = given[0] if given else narrowest if found is home else found
    return found


def _shown(mark: Mark, ctx: Context) -> Excerpt:
    return heading_at(mark) if mark[1:] == ctx._home[1:] else excerpt_at(mark)


def _node_at_fault(tree: ast.AST, error: Exception) -> ast.AST:
    if isinstance(error, SyntaxError):
        on_line = [node for node in walk(tree) if getattr(node, "lineno", None) == error.lineno]
        at_column = [node for node in on_line if getattr(node, "col_offset", 0) + 1 == error.offset]
        return (at_column or on_line or [tree])[0]
    pending = children(tree)
    while pending:
        node = pending.pop(0)
        if not isinstance(node, ast.stmt) and _is_in_a_block(node, tree):
            return node
        if not isinstance(node, ast.stmt):
            pending[:0] = children(node)
        elif _is_malformed(node):
            tree, pending = node, children(node)
    return tree


def _is_in_a_block(node: ast.AST, parent: ast.AST) -> bool:
    blocks = [getattr(parent, field, None) for field in ("body", "orelse", "finalbody")]
    return any(node in block for block in blocks if isinstance(block, list))


def _check_alone(node: ast.AST) -> None:
    try:
        compile_quietly(ast.Expression(node) if isinstance(node, ast.expr) else ast.Module([node], []))  # type: ignore[list-item]
    except SyntaxError:  # Such as `return`, which is only out of its function here.
        pass


def _is_malformed(node: ast.AST) -> bool:
    try:
        _check_alone(node)
    except _MALFORMED:
        return True
    return False
