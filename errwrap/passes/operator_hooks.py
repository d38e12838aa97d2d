"""The pass that routes operators through a hook."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable

from errwrap.compiler.context import Context
from errwrap.compiler.templates import with_context
from errwrap.errors import a_or_an
from errwrap.origin import is_users
from errwrap.passes.conditions import COMPARISONS_LOCATE_TESTS, branches, conditions, is_not
from errwrap.passes.operator_proxies import Attributes, Hook, Items, Operand, Operation
from errwrap.passes.slots import Slot, slots_in
from errwrap.trees import Function

_OPERATIONS: dict[type, Operation] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: operator.contains,
    ast.NotIn: operator.contains,
}


def operators(hook: Callable[..., object]) -> Callable[[Function, Context], Function]:
    """A pass that turns each operator into `hook(op, *operands)`, with `op` from the `operator` module.

    Operands are evaluated as Python evaluates them, so `operator.call` changes nothing.
    The hook's frames are hidden.
    """
    if not callable(hook):
        raise TypeError(f"operators() takes a function hook(op, *operands), not {a_or_an(hook)}")

    def operators(node: Function, ctx: Context) -> Function:
        _Routing(Hook(hook), ctx, slots_in(node)).run()
        return node

    return operators


class _Routing:
    def __init__(self, hook: Hook, ctx: Context, slots: list[Slot]) -> None:
        self.hook = hook
        self.ctx = ctx
        self.slots = slots
        self.conditions = conditions(slots)
        #: From each `not` to its operand as it was written, and back.
        self.operands = {slot.parent: slot.node for slot in slots if is_not(slot.parent)}
        self.negations = {operand: negation for negation, operand in self.operands.items()}

    def run(self) -> None:
        for slot in reversed(self.slots):  # Operands come before their operators.
            node = slot.node
            if is_users(node) and (new := self.routed(node, slot.parent)) is not None:
                slot.replace(self.ctx.place(new, node))

    def routed(self, node: ast.AST, parent: ast.AST) -> ast.AST | None:
        match node:
            case ast.BinOp(left, op, right):
                return self.call(_OPERATIONS[type(op)], left, right)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() | complex() as number)) if (
                type(number) is not bool
            ):
                return None
            case ast.UnaryOp(ast.Not(), operand) if node in self.conditions:
                test = self.negated_condition(node, operand)
                if isinstance(parent, ast.Assert) and not COMPARISONS_LOCATE_TESTS:
                    # The error may be raised at the test's own node, so that stays at the `not`.
                    return ast.IfExp(test, ast.Constant(True), ast.Constant(False))
                return test
            case ast.UnaryOp(op, operand):
                return self.call(_OPERATIONS[type(op)], operand)
            case ast.Compare():
                if node in self.conditions:
                    return self.as_condition(self.comparison(node), node)
                return self.ctx.place(self.comparison(node), self.reported_at(node))
            case ast.Subscript(container, index, ast.Load()):
                return self.call(operator.getitem, container, self.index(index))
            case ast.Subscript(container, index, use) if not isinstance(parent, ast.AugAssign):
                return ast.Subscript(self.proxy(Items, container), index, use)
            case ast.AugAssign():
                return self.augmented(node)
        return None

    def call(self, op: Operation, *operands: ast.expr) -> ast.expr:
        callee = ast.Attribute(self.ctx.bind(self.hook), "call", ast.Load())
        return ast.Call(callee, [self.ctx.bind(op), *operands], [])

    def proxy(self, kind: type, value: ast.expr, *settings: ast.expr) -> ast.expr:
        call = ast.Call(self.ctx.bind(kind), [self.ctx.bind(self.hook), value, *settings], [])
        return self.ctx.place(call, value)

    def negated_condition(self, node: ast.AST, operand: ast.expr) -> ast.expr:
        if branches(self.operands[node]) or isinstance(operand, ast.IfExp):
            yes, no = (self.call(operator.not_, ast.Constant(truth)) for truth in (True, False))
            return ast.IfExp(operand, yes, no)
        while is_not(node):
            node = self.operands[node]
        return self.as_condition(self.call(operator.not_, operand), self.conditions[node])

    def as_condition(self, test: ast.expr, at: ast.AST) -> ast.expr:
        if COMPARISONS_LOCATE_TESTS and isinstance(at, ast.Compare) and not isinstance(test, ast.Compare):
            test = self.ctx.expression("None is None and test", test=test)
        return self.ctx.place(test, at)

    def comparison(self, node: ast.Compare) -> ast.expr:
        kinds = list(map(type, node.ops))
        if len(kinds) > 1:
            operands = [self.proxy(Operand, node.left)]
            for kind, value in zip(kinds, node.comparators, strict=True):
                negated = [ast.Constant(True)] if kind is ast.NotIn else []
                operands.append(self.proxy(Operand, value, self.ctx.bind(_OPERATIONS[kind]), *negated))
            return ast.Compare(operands[0], [ast.Lt() for _ in kinds], operands[1:])
        op = _OPERATIONS[kinds[0]]
        if op is not operator.contains:
            return self.call(op, node.left, *node.comparators)
        # `contains` takes the container first, but the item is evaluated first.
        swapped = self.ctx.expression("(item, container)[::-1]", item=node.left, container=node.comparators)
        found = self.call(op, ast.Starred(swapped, ast.Load()))
        return self.call(operator.not_, found) if kinds[0] is ast.NotIn else found

    def reported_at(self, node: ast.Compare) -> ast.AST:
        """Newer Pythons merge a comparison with a `not` around it, and report its failure at both."""
        at: ast.AST = node
        if len(node.ops) == 1 and not isinstance(node.ops[0], ast.In | ast.NotIn):
            return self.negations.get(at, at) if sys.version_info >= (3, 13) else at
        while len(node.ops) == 1 and at in self.negations and sys.version_info >= (3, 14):
            at = self.negations[at]
        return at

    def index(self, node: ast.expr) -> ast.expr:
        """A slice is legal only between brackets, so in a call it is spelled out."""
        if isinstance(node, ast.Slice):
            bounds = [bound or ast.Constant(None) for bound in (node.lower, node.upper, node.step)]
            return self.ctx.place(ast.Call(self.ctx.bind(slice), bounds, []), node)
        if isinstance(node, ast.Tuple):
            node.elts = [self.index(item) if isinstance(item, ast.Slice) else item for item in node.elts]
        return node

    def augmented(self, node: ast.AugAssign) -> ast.stmt:
        op = getattr(operator, "i" + _OPERATIONS[type(node.op)].__name__.rstrip("_"))
        target = node.target
        if isinstance(target, ast.Name):
            return ast.Assign([target], self.call(op, with_context(target, ast.Load()), node.value))
        if isinstance(target, ast.Attribute):
            target.value = self.proxy(Attributes, target.value, self.ctx.bind(op))
        else:
            items = self.proxy(Items, target.value, self.ctx.bind(op))
            target = self.ctx.place(ast.Subscript(items, target.slice, ast.Store()), target)
        return ast.AugAssign(target, ast.Add(), node.value)
