"""Moves a block into a helper function that shares the variables of the function around it.

Cells, not arguments and results, carry the variables. So they are right after an exception, unbound
names stay unbound, and closures made in the block see later assignments.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from errwrap.compiler.scopes import Usage, blocks_of, exits, in_scope, inner_parts
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.templates import expression, statements
from errwrap.origin import MARK, mark_of, set_mark
from errwrap.trees import DEFS, FUNCTIONS, copy_node, parameters, walk

_BREAK, _CONTINUE = 1, 2


class Outlined(NamedTuple):
    helper: ast.FunctionDef
    call: list[ast.stmt]


class Tools(Protocol):
    def fresh(self, stem: str) -> str: ...
    def error(self, node: ast.AST, message: str, hint: str | None = None) -> None: ...


class Host:
    """The function or class body that a block is taken out of."""

    def __init__(self, definition: Any) -> None:
        self.definition = definition
        self.usage = Usage(inner_parts(definition))

    @cached_property
    def parameters(self) -> set[str]:
        return {parameter.arg for parameter in parameters(self.definition.args)}

    @cached_property
    def locals(self) -> set[str]:
        return (self.usage.binds | self.parameters) - self.usage.globals - self.usage.nonlocals

    def name_supers(self, usage: Usage) -> None:
        """`super()` reads its frame's first argument, which a helper does not have."""
        positional = [*self.definition.args.posonlyargs, *self.definition.args.args]
        for call in usage.bare_supers if positional and "super" not in self.locals else ():
            call.args = [ast.Name("__class__", ast.Load()), ast.Name(positional[0].arg, ast.Load())]

    def share(self, names: set[str], block: list[ast.stmt]) -> list[ast.stmt]:
        """Change `block` to run in a helper, and give the declarations that let it assign `names`."""
        lists = [block]
        for current in lists:
            for index, statement in enumerate(current):
                current[index] = _without_declaration(statement)
                lists += blocks_of(statement)
        global_names, shared = sorted(names & self.usage.globals), sorted(names - self.usage.globals)
        declarations: list[ast.stmt] = [ast.Global(global_names)] if global_names else []
        return [*declarations, ast.Nonlocal(shared)] if shared else declarations

    def keep_local(self, names: Iterable[str]) -> list[ast.stmt]:
        """Code that never runs, but keeps `names` the host's variables once their assignments have moved."""
        own = sorted(set(names) - self.usage.globals - self.usage.nonlocals - self.parameters)
        targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in own]
        return [ast.If(ast.Constant(False), [ast.Assign(targets, ast.Constant(None))], [])] if own else []


def obstacle(node: ast.AST) -> str:
    """The name of a construct that is tied to the running frame."""
    if isinstance(node, ast.Call):
        return f"`{ast.unparse(node.func)}()`"
    names: dict[type, str] = {ast.Yield: "yield", ast.YieldFrom: "yield from", ast.Await: "await"}
    return f"`{names.get(type(node), 'async with' if isinstance(node, ast.AsyncWith) else 'async for')}`"


class Outliner:
    def __init__(self, snapshot: Snapshot, tools: Tools) -> None:
        self._tools = tools
        self._snapshot = snapshot
        self._hosts: dict[int, Host] = {}

    @cached_property
    def _scope_of(self) -> dict[int, Any]:
        """For the identity of each mark, the definition that the node was in before this pass."""
        found = {}
        scopes = [self._snapshot.restored()]
        for scope in scopes:
            for node in in_scope(inner_parts(scope)):
                found[id(node.__dict__[MARK])] = scope
                if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                    scopes.append(node)
        return found

    def outline(self, block: list[ast.stmt], via: ast.expr | None) -> Outlined:
        if not all(isinstance(statement, ast.stmt) for statement in block):
            raise TypeError("outline() takes a list of statements")
        scopes = (self._scope_of.get(id(mark_of(node))) for node in walk(*block))
        definition = next(filter(None, scopes), self._snapshot.nodes[0])
        host = self._hosts.get(id(definition)) or self._hosts.setdefault(id(definition), Host(definition))
        name = self._tools.fresh("block")
        usage = Usage(block)
        if self._refuses(block, usage, host):
            return Outlined(_helper(name, []), block)

        # The host's own code may depend on a declaration that stands in the block.
        kept = [copy_node(node) for node in in_scope(block) if isinstance(node, ast.Global | ast.Nonlocal)]
        host.name_supers(usage)
        declarations = host.share(usage.binds, block)
        call = (
            expression("via(name)", {"via": via, "name": name})
            if via
            else expression("name()", {"name": name})
        )
        jumps = {type(jump) for _, jump in exits(block)}
        for holder, jump in exits(block):
            holder[holder.index(jump)] = _as_return(jump)
        if not jumps:
            calling: list[ast.stmt] = [ast.Expr(call)]
        else:
            text = ["outcome = call"]
            text += [f"if outcome == {_BREAK}: break"] * (ast.Break in jumps)
            text += [f"if outcome == {_CONTINUE}: continue"] * (ast.Continue in jumps)
            text += ["if outcome: return outcome[0]"] * (ast.Return in jumps)
            calling = statements("\n".join(text), {"outcome": self._tools.fresh("outcome"), "call": call})
        helper = _helper(name, declarations + block)
        return Outlined(helper, [*kept, *calling, *host.keep_local(usage.binds)])

    def _refuses(self, block: list[ast.stmt], usage: Usage, host: Host) -> bool:
        if not isinstance(host.definition, DEFS):
            message = "statements in a class body cannot be moved into a helper function"
            self._tools.error(block[0] if block else host.definition, message, "move them into a method")
            return True
        for node in usage.frame_bound:
            message = (
                f"{obstacle(node)} cannot be moved into a helper function, since it acts on its own frame"
            )
            self._tools.error(node, message, "move it out of this block")
        return bool(usage.frame_bound)


def _helper(name: str, body: list[ast.stmt]) -> ast.FunctionDef:
    helper: Any = statements("def name(): body", {"name": name, "body": body})[0]
    return helper  # type: ignore[no-any-return]


def _as_return(jump: ast.stmt) -> ast.stmt:
    """A helper returns None when its block ends, a number for a jump, and `(value,)` for a `return`."""
    if isinstance(jump, ast.Return):
        return copy_node(jump, value=ast.Tuple([jump.value or ast.Constant(None)], ast.Load()))
    return _in_place_of(jump, ast.Return(ast.Constant(_BREAK if isinstance(jump, ast.Break) else _CONTINUE)))


def _without_declaration(statement: ast.stmt) -> ast.stmt:
    """A `nonlocal` name cannot be annotated, and must be declared before its first use."""
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
        value = statement.value
        return _in_place_of(statement, ast.Assign([statement.target], value) if value else ast.Pass())
    return (
        _in_place_of(statement, ast.Pass()) if isinstance(statement, ast.Global | ast.Nonlocal) else statement
    )


def _in_place_of(old: ast.stmt, new: ast.stmt) -> ast.stmt:
    if mark := mark_of(old):
        set_mark(new, mark)
    return new
