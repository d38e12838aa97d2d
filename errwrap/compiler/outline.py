"""Moves a block into a helper function that shares the variables of the function around it.

Cells, not arguments and results, carry the variables. So they are right after an exception, unbound
names stay unbound, and closures made in the block see later assignments.
"""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from errwrap.compiler.scopes import Usage, blocks_of, exits, in_scope, inner_parts, local_names
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.templates import expression, statements
from errwrap.origin import MARK, mark_of, set_mark
from errwrap.trees import DEFS, FUNCTIONS, body_start, children, copy_node, parameters, walk

_BREAK, _CONTINUE = 1, 2


class Outlined(NamedTuple):
    helper: ast.FunctionDef
    call: list[ast.stmt]


class Tools(Protocol):
    def fresh(self, stem: str) -> str: ...
    def place(self, new: list[ast.stmt], at: ast.AST) -> list[ast.stmt]: ...
    def error(self, node: ast.AST, message: str, hint: str | None = None) -> None: ...


class Host:
    """The function or class body that a block is taken out of."""

    def __init__(self, definition: Any) -> None:
        self.definition = definition
        self.usage = Usage(inner_parts(definition))
        #: The names that helpers now assign.
        self.moved: set[str] = set()

    @cached_property
    def parameters(self) -> set[str]:
        return {parameter.arg for parameter in parameters(self.definition.args)}

    @cached_property
    def locals(self) -> set[str]:
        return local_names(self.definition, self.usage)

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

    def lost_bindings(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Statements that do nothing, but keep each name in the scope that it had before blocks moved."""
        now = Usage(body)
        lost: list[ast.stmt] = []
        if names := sorted(self.usage.globals - now.globals):
            lost.append(ast.Global(names))
        if names := sorted(self.usage.nonlocals - now.nonlocals):
            lost.append(ast.Nonlocal(names))
        if names := sorted(
            self.moved - now.binds - self.parameters - self.usage.globals - self.usage.nonlocals
        ):
            targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
            lost.append(ast.If(ast.Constant(False), [ast.Assign(targets, ast.Constant(None))], []))
        return lost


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
        self._host_of_helper: dict[str, Host] = {}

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
        scopes = (self._scope_of.get(id(mark_of(node))) for node in walk(*block))
        definition = next(filter(None, scopes), self._snapshot.nodes[0])
        host = self._hosts.get(id(definition)) or self._hosts.setdefault(id(definition), Host(definition))
        name = self._tools.fresh("block")
        usage = Usage(block)
        if self._refuses(block, usage, host):
            return Outlined(_helper(name, []), block)

        host.moved |= usage.binds
        self._host_of_helper[name] = host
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
        return Outlined(helper, calling)

    def finish(self, root: Any) -> None:
        """After the pass, so that a helper is right wherever the pass put it and however it is called."""
        found: dict[int, tuple[Any, Host]] = {}
        pending: list[tuple[ast.AST, tuple[Any, ...]]] = [(root, ())]
        seen = set()
        for node, around in pending:
            if isinstance(node, DEFS):
                if (host := self._host_of_helper.get(node.name)) and around:
                    named = [outer for outer in around if outer.name == host.definition.name]
                    definition = named[-1] if named else around[0]
                    found[id(definition)] = definition, host
                elif not host:
                    around = (*around, node)
            if id(node) not in seen:
                seen.add(id(node))
                pending += [(child, around) for child in children(node) if not isinstance(child, ast.expr)]
        for definition, host in found.values():
            body, start = definition.body, body_start(definition.body)
            first = host.definition.body[min(body_start(host.definition.body), len(host.definition.body) - 1)]
            body[start:start] = self._tools.place(host.lost_bindings(body), first)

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
