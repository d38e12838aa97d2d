"""The pass that refuses arguments, results and captured values."""

from __future__ import annotations

import ast
from collections.abc import Callable

from errwrap.compiler.context import Context
from errwrap.compiler.refusals import let_refusals_through
from errwrap.compiler.scopes import in_scope
from errwrap.compiler.templates import with_context
from errwrap.errors import a_or_an
from errwrap.origin import is_users
from errwrap.passes.captures import captures_in
from errwrap.passes.slots import slots_in
from errwrap.passes.value_rules import RESULT, Results, Rule, check, check_capture
from errwrap.trees import Function, body_start, parameters

_CATCHING = (ast.Try, ast.TryStar, ast.With, ast.AsyncWith)


def check_values(
    *, arguments: Rule | None = None, returns: Rule | None = None, captures: Rule | None = None
) -> Callable[[Function, Context], Function]:
    """A pass that raises `UnsupportedValueError` where the function meets a value that a rule refuses.

    A rule maps a value to None or a `Reject`. It is given each tuple, list, set and dict, and then
    all that is in it. `captures` is for each use of a global or closure variable.
    """
    for name, rule in {"arguments": arguments, "returns": returns, "captures": captures}.items():
        if rule is not None and not callable(rule):
            raise TypeError(f"{name}= takes a function from a value to None or a Reject, not {a_or_an(rule)}")

    def check_values(node: Function, ctx: Context) -> Function:
        if returns is not None:
            _check_returns(node, ctx, returns)
        if captures is not None:
            _check_captures(node, ctx, captures)
            let_refusals_through(node, ctx)
        if arguments is not None:
            _check_arguments(node, ctx, arguments)
        return node

    return check_values


def _call(ctx: Context, checker: object, rule: Rule, value: ast.expr, *details: str | bool) -> ast.expr:
    return ast.Call(ctx.bind(checker), [ctx.bind(rule), value, *map(ast.Constant, details)], [])


def _check_arguments(function: Function, ctx: Context, rule: Rule) -> None:
    checks = {}
    for parameter in filter(is_users, parameters(function.args)):
        packed = [True] if parameter in (function.args.vararg, function.args.kwarg) else []
        value = ast.Name(parameter.arg, ast.Load())
        checks[parameter] = _call(ctx, check, rule, value, f"the argument {parameter.arg}", *packed)
    if not isinstance(function, ast.Lambda):
        start = body_start(function.body)
        function.body[start:start] = [ctx.place(ast.Expr(call), at) for at, call in checks.items()]
    elif checks:
        calls = [ctx.place(call, at) for at, call in checks.items()]
        body = ctx.expression("(checks, body)[-1]", checks=calls, body=function.body)
        function.body = ctx.place(body, function.body)


def _check_captures(function: Function, ctx: Context, rule: Rule) -> None:
    captures = captures_in(function)

    def checked(name: ast.Name) -> ast.expr:
        details = filter(None, (name.id, captures[name]))
        return _call(ctx, check_capture, rule, with_context(name, ast.Load()), *details)

    for slot in reversed(slots_in(function)):
        node = slot.node
        if node in captures and isinstance(node.ctx, ast.Load):
            slot.replace(ctx.place(checked(node), node))
        elif isinstance(node, ast.AugAssign) and isinstance(name := node.target, ast.Name):
            if name in captures:
                slot.replace(ctx.place(ast.Expr(checked(name)), name), node)


def _check_returns(function: Function, ctx: Context, rule: Rule) -> None:
    def checked(value: ast.expr) -> ast.expr:
        return _call(ctx, check, rule, value, RESULT)

    if isinstance(function, ast.Lambda):
        function.body = ctx.place(checked(function.body), function.body)
        return
    own = set(in_scope(function.body))
    guarded: set[ast.AST] = set()
    slots = [slot for slot in slots_in(function) if slot.node in own]
    for slot in slots:
        if isinstance(slot.parent, _CATCHING) or slot.parent in guarded:
            guarded.add(slot.node)
    last = function.body[-1]
    results = None
    for slot in reversed(slots):
        if not isinstance(node := slot.node, ast.Return):
            continue
        value = node.value or ast.Constant(None)
        if node in guarded:
            results = results or ctx.fresh("results")
            name = ctx.fresh("value")
            later = checked(ast.Name(name, ast.Load()))
            text = "results.hold(value, lambda name: later)"
            call = ctx.expression(text, results=results, value=value, name=name, later=later)
        else:
            call = checked(value)
        if node.value is not None:
            node.value = ctx.place(call, node.value)
        else:  # An async generator's `return` cannot be given a value.
            slot.replace(ctx.place(ast.Expr(call), node), node)
    if not isinstance(last, ast.Return | ast.Raise):
        subject = f"{RESULT} of ending without a return"
        function.body.append(ctx.place(ast.Expr(_call(ctx, check, rule, ast.Constant(None), subject)), last))
    if results is not None:
        start = body_start(function.body)
        body = function.body[start:]
        block = ctx.template("with new() as results: body", new=ctx.bind(Results), results=results, body=body)
        function.body[start:] = ctx.place(block, body[0])
