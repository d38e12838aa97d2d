"""The error handler as a pass sees it: a try/except around each body that the user wrote.

`build` takes these statements out again, and writes the same handler into the bytecode, where it
fires no line event and counts as no nested block.
"""

from __future__ import annotations

import ast
from typing import Any

from errwrap.compiler import templates
from errwrap.origin import MARK, is_users, mark_of, set_mark
from errwrap.trees import BRANCH_FIELDS, DEFS, body_start, children, walk

WRAPPER = "errwrap.transform"
# A lambda has no statements, so the root also says by an attribute that it is wrapped.
_IS_WRAPPED = "_errwrap_is_wrapped"

_HANDLER = """
try:
    body
except:
    try:
        __errwrap_rewrite_traceback__(__errwrap_source_map__)
    except:
        pass
    raise
"""


def wrap(root: ast.AST) -> None:
    unwrap(root)
    for node in list(walk(root)):
        if isinstance(node, DEFS) and is_users(node):
            start = body_start(node.body)
            mark = node.__dict__[MARK]
            author = mark[0].derive(WRAPPER, False, mark[0].site)
            body = node.body[start:]
            (handler,) = templates.statements(_HANDLER, {"body": body})
            held = set(body)
            pending: list[ast.AST] = [handler]
            for new in pending:
                set_mark(new, (author, *mark[1:]))
                pending += [child for child in children(new) if child not in held]
            node.body[start:] = [handler]
    if is_users(root):
        root.__dict__[_IS_WRAPPED] = True


def unwrap(root: ast.AST) -> bool:
    """Take the wrappers out, and say whether there were any."""
    found = bool(root.__dict__.pop(_IS_WRAPPED, False))
    for node in list(walk(root)):
        for field in BRANCH_FIELDS[type(node)]:
            block = node.__dict__.get(field)
            if type(block) is list and any(type(item) is ast.Try and _is_wrappers(item) for item in block):
                found = True
                block[:] = [new for item in block for new in _unwrapped(item)] or block[0].body
    return found


def _unwrapped(statement: Any) -> list[ast.stmt]:
    if type(statement) is ast.Try and _is_wrappers(statement):
        # What a later pass has added to the statement stays.
        statement.handlers = [handler for handler in statement.handlers if not _is_wrappers(handler)]
        if not statement.handlers:
            statement.body, statement.orelse = statement.body + statement.orelse, []
        if not statement.handlers and not statement.finalbody:
            return [item for item in statement.body if not (type(item) is ast.Pass and _is_wrappers(item))]
    return [statement]


def _is_wrappers(node: ast.AST) -> bool:
    mark = mark_of(node)
    return mark is not None and mark[0].generated_by == WRAPPER
