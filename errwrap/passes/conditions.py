"""Finds the expressions that Python compiles to jumps, and where it reports a failed truth test in them.

In a condition, `not`, `and`, `or` and `x if c else y` make no value: each operand is tested just once.
"""

from __future__ import annotations

import ast
import sys

from errwrap.passes.slots import Slot
from errwrap.trees import COMPREHENSIONS

#: 3.11 reports a failed test at the last comparison before it, or else at what has the condition.
#: Later versions report it at the operand.
COMPARISONS_LOCATE_TESTS = sys.version_info < (3, 12)


def is_not(node: ast.AST) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)


def branches(node: ast.AST) -> bool:
    """Whether testing the value of `node` could test one of its operands for a second time."""
    return isinstance(node, ast.BoolOp | ast.IfExp) or (isinstance(node, ast.Compare) and len(node.ops) > 1)


def conditions(slots: list[Slot]) -> dict[ast.AST, ast.AST]:
    """Each part of a condition, with the node at which a failed test of its truth is reported."""
    found: dict[ast.AST, ast.AST] = {}
    for slot in slots:
        node = at = slot.node
        if node in found and isinstance(node, ast.IfExp):
            continue
        if isinstance(node, ast.If | ast.While | ast.IfExp | ast.Assert):
            pending = [node.test]
        elif isinstance(node, COMPREHENSIONS):
            pending = [test for loop in node.generators for test in loop.ifs][::-1]
        elif isinstance(node, ast.match_case) and node.guard:
            pending, at = [node.guard], node.pattern
        else:
            continue
        while pending:
            part = pending.pop()
            if isinstance(part, ast.Compare) or not COMPARISONS_LOCATE_TESTS:
                at = part
            found[part] = at
            if isinstance(part, ast.BoolOp):
                pending += reversed(part.values)
            elif isinstance(part, ast.IfExp):
                pending += [part.orelse, part.body, part.test]
            elif isinstance(part, ast.UnaryOp) and is_not(part):
                pending.append(part.operand)
    return found
