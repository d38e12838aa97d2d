"""Finds the names that a function, or a scope inside it, takes from outside the function."""

from __future__ import annotations

import ast
from typing import Any

from errwrap.compiler.scopes import SCOPES, Usage, in_scope, inner_parts, local_names
from errwrap.origin import is_users
from errwrap.trees import COMPREHENSIONS, Function, mangled


def captures_in(function: Function) -> dict[ast.Name, str | None]:
    """Each such name as the user wrote it.

    A class body looks in its own namespace first, so there the value is the name's key in it.
    """
    found: dict[ast.Name, str | None] = {}
    pending: list[tuple[Any, set[str]]] = [(function, set())]
    for scope, outer in pending:
        usage = Usage(inner_parts(scope))
        is_class = isinstance(scope, ast.ClassDef)
        outer = outer | {parameter.name for parameter in getattr(scope, "type_params", ())}
        if is_class:
            # A class's names are not seen from the scopes inside it.
            own, inherited = outer - usage.globals - (usage.binds - usage.nonlocals), outer | {"__class__"}
        elif isinstance(scope, COMPREHENSIONS):
            own = inherited = outer | Usage(loop.target for loop in scope.generators).binds
        else:
            own = inherited = (outer | local_names(scope, usage)) - usage.globals
        # The compiler and other passes know `super()` and `locals()` by their spelling.
        spelled = {getattr(call, "func", None) for call in (*usage.bare_supers, *usage.frame_bound)}
        for node in in_scope(inner_parts(scope)):
            if isinstance(node, SCOPES):
                pending.append((node, inherited))
            elif isinstance(node, ast.Name) and node.id not in own and node not in spelled and is_users(node):
                found[node] = mangled(node.id, scope.name) if is_class else None
    return found
