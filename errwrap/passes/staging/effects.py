"""What each statement of a function reads, assigns and stores, and how it can be left."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from errwrap.compiler.context import Context
from errwrap.compiler.outline import Host, obstacle
from errwrap.compiler.scopes import LOOPS, SCOPES, Usage, blocks_of, in_scope
from errwrap.errors import Finding
from errwrap.excerpts import Excerpt, excerpt_at
from errwrap.passes.staging.plan import BREAK, CONTINUE, EXITS, NORMAL, RETURN, Store
from errwrap.trees import DEFS, children

#: The bit of a variable that nothing assigns. It gets to an exit if any path does.
REACHED = 1
_JUMPS: dict[type, int] = {ast.Continue: CONTINUE, ast.Break: BREAK, ast.Return: RETURN}
_DISPLAYS = (ast.List, ast.Dict, ast.ListComp, ast.DictComp)


class Effect(NamedTuple):
    #: Variables that may be read before they are assigned.
    reads: int = 0
    changed: int = 0
    #: For each exit, the variables that can get there without being assigned.
    through: tuple[int, ...] = (-1, 0, 0, 0)
    stores: int = 0
    obstacles: int = 0

    @property
    def exits(self) -> tuple[int, ...]:
        return tuple(exit for exit in EXITS if self.through[exit] & REACHED) or (NORMAL,)

    @property
    def jumps(self) -> bool:
        return self.exits != (NORMAL,)

    def then(self, after: Effect) -> Effect:
        passing = self.through[NORMAL]
        through = [
            own | passing & later for own, later in zip((0, *self.through[1:]), after.through, strict=True)
        ]
        return self.beside(after)._replace(reads=self.reads | passing & after.reads, through=tuple(through))

    def beside(self, other: Effect) -> Effect:
        """Either of the two."""
        through = tuple(ours | theirs for ours, theirs in zip(self.through, other.through, strict=True))
        return Effect(
            self.reads | other.reads,
            self.changed | other.changed,
            through,
            self.stores | other.stores,
            self.obstacles | other.obstacles,
        )

    def passed_on(self, live_at: Sequence[int]) -> int:
        """The variables whose present values may be read after this has run."""
        live = 0
        for passing, later in zip(self.through, live_at, strict=True):
            live |= passing & later
        return live

    def live_before(self, live_at: Sequence[int]) -> int:
        return self.reads | self.passed_on(live_at)


NOTHING = Effect()
_NEVER = Effect(through=(0, 0, 0, 0))


def jump_of(statement: ast.stmt) -> int | None:
    return _JUMPS.get(type(statement))


def is_simple(statement: ast.stmt) -> bool:
    return jump_of(statement) is None and not blocks_of(statement)


def heads_of(node: ast.AST) -> list[ast.AST]:
    """What a statement or clause evaluates itself, without the blocks in it."""
    return [
        child
        for child in children(node)
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case)
    ]


class Effects:
    """Worked out for a whole function at once, before any of it is rewritten."""

    def __init__(self, host: Host, ctx: Context) -> None:
        self._ctx = ctx
        self.variables = [""]
        self.stores: list[Store] = []
        self.obstacles: list[Finding] = []
        self._bits: dict[str, int] = {}
        self._statements: dict[int, Effect] = {}
        self._heads: dict[int, Effect] = {}
        self._blocks: dict[int, Effect] = {}
        usage = host.usage
        self._changed_by_calls = self.bits(usage.rebound_by_closures & (host.locals | usage.nonlocals))
        reads_frame = any(isinstance(node, ast.Call) for node in usage.frame_bound)
        #: Variables that something other than the function's next statements may read.
        self.shared = (
            -1 if reads_frame else self.bits(usage.captured_lazily | usage.globals | usage.nonlocals)
        )
        self._own_containers = _own_containers(host)
        statements = list(host.definition.body)
        for statement in statements:
            statements += [inner for block in blocks_of(statement) for inner in block]
        for statement in reversed(statements):
            self._statements[id(statement)] = self._statement(statement)
        self.statements = statements

    def of(self, statement: ast.stmt) -> Effect:
        return self._statements[id(statement)]

    def of_head(self, node: ast.AST) -> Effect:
        """Of a `while`'s test, a `for`'s target, or what opens a handler or a case."""
        return self._heads[id(node)]

    def of_block(self, block: list[ast.stmt]) -> Effect:
        if not block:
            return NOTHING
        if id(block) not in self._blocks:
            effect = NOTHING
            for statement in block:
                effect = effect.then(self.of(statement))
            self._blocks[id(block)] = effect
        return self._blocks[id(block)]

    def of_rounds(self, loop: Any) -> Effect:
        """Of a loop from the start of a round, with its `else`."""
        head, body, orelse = self.of_head(loop), self.of_block(loop.body), self.of_block(loop.orelse)
        body = body._replace(through=(body.through[BREAK], 0, 0, body.through[RETURN]))
        if not isinstance(loop, ast.While):
            return head.then(body).beside(orelse)
        is_endless = isinstance(loop.test, ast.Constant) and loop.test.value
        return head.then(body.beside(_NEVER.then(orelse) if is_endless else orelse))

    def bits(self, names: Iterable[str]) -> int:
        bits = 0
        for name in sorted(names):
            if name not in self._bits:
                self._bits[name] = 1 << len(self.variables)
                self.variables.append(name)
            bits |= self._bits[name]
        return bits

    def where(self, node: ast.AST) -> Excerpt:
        return excerpt_at(self._ctx._mark_for(node))

    def _statement(self, node: Any) -> Effect:
        if type(node) in LOOPS:
            is_while = type(node) is ast.While
            head = self._evaluation([node.test if is_while else node.target])
            if isinstance(node, ast.AsyncFor):
                head = head._replace(obstacles=head.obstacles | self._obstacle(node))
            self._heads[id(node)] = head
            return (NOTHING if is_while else self._evaluation([node.iter])).then(self.of_rounds(node))
        if isinstance(node, ast.Try | ast.TryStar):
            effect = self.of_block(node.body).then(self.of_block(node.orelse))
            for handler in node.handlers:
                effect = effect.beside(self._clause(handler, [handler.name] if handler.name else []))
            final = self.of_block(node.finalbody)
            through = [passing & final.through[NORMAL] for passing in effect.through]
            return effect._replace(through=tuple(through)).beside(
                final._replace(through=(0, *final.through[1:]))
            )
        if not blocks_of(node):
            effect = self._evaluation([node])
            exit = jump_of(node)
            if exit is None and not isinstance(node, ast.Raise):
                return effect
            return effect.then(Effect(through=tuple(-1 if way == exit else 0 for way in EXITS)))
        head = self._evaluation(heads_of(node))
        if isinstance(node, ast.If):
            return head.then(self.of_block(node.body).beside(self.of_block(node.orelse)))
        if isinstance(node, ast.Match):
            last = node.cases[-1]
            is_total = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
            cases = _NEVER if is_total else NOTHING
            for case in node.cases:
                cases = cases.beside(self._clause(case, Usage([case.pattern]).binds))
            return head.then(cases)
        # A context manager may swallow an exception, so even a body that always jumps may not.
        swallowed = Effect(through=(REACHED, 0, 0, 0))
        if isinstance(node, ast.AsyncWith):
            swallowed = swallowed._replace(obstacles=self._obstacle(node))
        return head.then(self.of_block(node.body).beside(swallowed))

    def _clause(self, clause: Any, names: Iterable[str]) -> Effect:
        bits = self.bits(names)
        assigned = Effect(changed=bits, through=(~bits, 0, 0, 0))
        head = self._heads[id(clause)] = assigned.then(self._evaluation(heads_of(clause)))
        return head.then(self.of_block(clause.body))

    def _evaluation(self, nodes: list[ast.AST]) -> Effect:
        usage = Usage(nodes)
        changed, stores, obstacles = self.bits(usage.binds), 0, 0
        for node in in_scope(nodes):
            if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
                stores |= 1 << len(self.stores)
                self.stores.append(self._store(node))
            elif isinstance(node, ast.Call):
                changed |= self._changed_by_calls
        for node in usage.frame_bound:
            obstacles |= self._obstacle(node)
        assigned, read_first = _assignments(nodes)
        reads = (usage.reads | usage.captured) - (assigned - read_first)
        return Effect(self.bits(reads), changed, (~self.bits(assigned), 0, 0, 0), stores, obstacles)

    def _obstacle(self, node: ast.AST) -> int:
        message = f"{obstacle(node)} cannot run under a staged condition or in a staged loop"
        hint = "compute the value in the block, and move this out of it"
        self.obstacles.append(Finding(message, self.where(node), hint))
        return 1 << len(self.obstacles) - 1

    def _store(self, target: ast.Attribute | ast.Subscript) -> Store:
        path: list[tuple[str, object]] = []
        node: ast.expr = target
        while isinstance(node, ast.Attribute | ast.Subscript):
            if isinstance(node, ast.Attribute):
                path.append(("attribute", node.attr))
            elif isinstance(node.slice, ast.Name):
                path.append(("variable", node.slice.id))
            else:
                path.append(("item", _literal(node.slice)))
            node = node.value
        root = node.id if isinstance(node, ast.Name) else None
        is_own = root in self._own_containers and len(path) == 1
        if isinstance(target.ctx, ast.Del):
            path[0] = ("item", ...)  # No state can say that something is gone.
        return Store(ast.unparse(target), self.where(target), root, tuple(reversed(path)), is_own)


def _literal(key: ast.expr) -> object:
    match key:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return ...


def _own_containers(host: Host) -> set[str]:
    """Variables that only ever hold a list or dict that the function has just made."""
    made, other = set(), set(host.parameters)
    for node in in_scope(host.definition.body):
        if isinstance(node, ast.Assign) and isinstance(node.value, _DISPLAYS):
            made |= {id(target) for target in node.targets}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and id(node) not in made:
            other.add(node.id)
    return host.locals - other


def _assignments(nodes: list[ast.AST]) -> tuple[set[str], set[str]]:
    """The names that evaluating `nodes` is sure to assign, and those that it may read before that."""
    assigned: set[str] = set()
    read_first: set[str] = set()
    stack: list[tuple[Any, bool]] = [(node, True) for node in reversed(nodes)]
    while stack:
        node, is_sure = stack.pop()
        parts: list[Any] = children(node)
        certain = len(parts)
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                read_first |= {node.id} - assigned
            elif is_sure:
                assigned.add(node.id)
        elif isinstance(node, (*SCOPES, ast.alias, ast.AugAssign, ast.Dict)):
            usage = Usage([node])
            read_first |= (usage.reads | usage.captured) - assigned
            assigned |= usage.binds if isinstance(node, (*DEFS, ast.ClassDef, ast.alias)) else set()
            continue
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            parts = [node.value, *(node.targets if isinstance(node, ast.Assign) else [node.target])]
            parts = parts if node.value else []
        elif isinstance(node, ast.BoolOp | ast.IfExp | ast.Compare | ast.Assert):
            certain = 2 if isinstance(node, ast.Compare) else 0 if isinstance(node, ast.Assert) else 1
        stack += reversed([(part, is_sure and index < certain) for index, part in enumerate(parts)])
    return assigned, read_first
