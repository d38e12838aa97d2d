"""Works out which variables are live around each statement, and from that the function's `Plan`."""

from __future__ import annotations

import ast
from itertools import groupby
from typing import Any, NamedTuple

from errwrap.compiler.scopes import LOOPS, blocks_of
from errwrap.excerpts import Excerpt
from errwrap.passes.staging.effects import NOTHING, REACHED, Effect, Effects, is_simple
from errwrap.passes.staging.plan import BREAK, NORMAL, RETURN, Block, Branch, Loop, Plan, Region


class _Around(NamedTuple):
    #: For each exit, the variables that are read after it.
    live_at: tuple[int, ...]
    maybe_live: int
    in_jumping_finally: bool = False
    is_handled: bool = False

    def before(self, live: int) -> _Around:
        return self._replace(live_at=(live, *self.live_at[1:]))


class Planner:
    def __init__(self, definition: Any, effects: Effects, heading: Excerpt) -> None:
        self.effects = effects
        returns_values = any(isinstance(node, ast.Return) and node.value for node in effects.statements)
        self.plan = Plan(
            effects.variables, effects.stores, effects.obstacles, [], [], [], returns_values, heading
        )
        #: For each of the plan's blocks: its runs of simple statements, and its other statements alone.
        self.runs: list[list[list[ast.stmt]]] = []
        #: For the `id` of a list of statements, an `if` or a loop, its number in the plan.
        self.numbers: dict[int, int] = {}
        self._pending: list[tuple[list[ast.stmt], _Around]] = []
        self._number(definition.body, _Around((0, 0, 0, 0), effects.shared))
        for block, around in self._pending:
            self._plan_block(block, around)

    def _number(self, block: list[ast.stmt], around: _Around) -> int:
        number = self.numbers[id(block)] = len(self.runs)
        grouped = [(simple, list(run)) for simple, run in groupby(block, is_simple)]
        self.runs.append(
            [part for simple, run in grouped for part in ([run] if simple else [[s] for s in run])]
        )
        self.plan.blocks.append(Block([-1] * len(self.runs[-1]), [], around.live_at))
        self._pending.append((block, around))
        return number

    def _plan_block(self, block: list[ast.stmt], around: _Around) -> None:
        number = self.numbers[id(block)]
        rest = NOTHING
        for index, run in reversed(list(enumerate(self.runs[number]))):
            statement, after = run[0], around.before(rest.live_before(around.live_at))
            if isinstance(statement, ast.If):
                self._plan_if(statement, around, after, rest, (number, index + 1))
            elif isinstance(statement, LOOPS):
                self._plan_loop(statement, after)
            elif isinstance(statement, ast.Try | ast.TryStar):
                self._plan_try(statement, after)
            else:
                for inner in blocks_of(statement):
                    self._number(inner, after)
            for statement in reversed(run):
                rest = self.effects.of(statement).then(rest)
            where = self.effects.where(_heading(statement))
            self.plan.blocks[number].rests.append(_region("jump", where, rest, around))
        self.plan.blocks[number].rests.reverse()

    def _plan_if(
        self, node: ast.If, around: _Around, after: _Around, rest: Effect, next_run: tuple[int, int]
    ) -> None:
        arms = [self.effects.of_block(node.body), self.effects.of_block(node.orelse)]
        effect = arms[0].beside(arms[1])
        # `if c: return a` and then `return b` becomes one choice between `a` and `b`, with no flag.
        fuses = (
            effect.jumps
            and sum(arm.through[NORMAL] & REACHED for arm in arms) == 1
            and rest is not NOTHING
            and not rest.obstacles
            and not around.in_jumping_finally
        )
        where = self.effects.where(node.test)
        region = _region("`if`", where, *((effect.then(rest), around) if fuses else (effect, after)))
        self.numbers[id(node)] = len(self.plan.branches)
        then, orelse = self._number(node.body, after), self._number(node.orelse, after)
        self.plan.branches.append(Branch(region, then, orelse, next_run if fuses else None))

    def _plan_loop(self, node: ast.For | ast.AsyncFor | ast.While, after: _Around) -> None:
        effects = self.effects
        rounds, head, body = effects.of_rounds(node), effects.of_head(node), effects.of_block(node.body)
        at_head = rounds.live_before(after.live_at)
        live_at = (at_head, at_head, after.live_at[NORMAL], after.live_at[RETURN])
        is_while = isinstance(node, ast.While)
        # A staged `while` starts after its test has run, so what the test assigns is live too.
        tested = body.live_before(live_at) | effects.of_block(node.orelse).live_before(after.live_at)
        inside = head.then(body)
        region = _region("loop", effects.where(_heading(node)), rounds, after)
        live = at_head | region.live | (tested if is_while else 0)
        region = region._replace(changed=inside.changed, stores=inside.stores, live=live)
        skipped_else = body.through[BREAK] & after.live_at[NORMAL]
        head_region = region._replace(changed=head.changed, stores=0, needed=0)
        iterable = getattr(node, "iter", None)
        is_read_later = isinstance(iterable, ast.Name) and bool(
            effects.bits([iterable.id]) & after.live_at[NORMAL]
        )
        endings = (NORMAL, *[exit for exit in body.exits if exit >= BREAK])
        self.numbers[id(node)] = len(self.plan.loops)
        blocks = self._number(node.body, after._replace(live_at=live_at)), self._number(node.orelse, after)
        self.plan.loops.append(
            Loop(region, -1, head_region, *blocks, is_while, endings, skipped_else, is_read_later)
        )

    def _plan_try(self, node: ast.Try | ast.TryStar, after: _Around) -> None:
        effects = self.effects
        final = effects.of_block(node.finalbody)
        after = after._replace(in_jumping_finally=after.in_jumping_finally or final.jumps)
        anywhere = after.live_at[0] | after.live_at[1] | after.live_at[2] | after.live_at[3]
        self._number(node.finalbody, after.before(anywhere))
        live_at = tuple(final.live_before((live, *after.live_at[1:])) for live in after.live_at)
        inside = after._replace(live_at=live_at, maybe_live=after.maybe_live | final.reads)
        handled = 0
        for handler in node.handlers:
            self._number(handler.body, inside)
            handled |= effects.of_head(handler).then(effects.of_block(handler.body)).live_before(live_at)
        self._number(node.orelse, inside)
        is_handled = after.is_handled or bool(node.handlers)
        body = inside.before(effects.of_block(node.orelse).live_before(live_at))
        self._number(node.body, body._replace(maybe_live=body.maybe_live | handled, is_handled=is_handled))


def _region(what: str, where: Excerpt, effect: Effect, around: _Around) -> Region:
    live = 0
    for exit in effect.exits:
        live |= around.live_at[exit]
    return Region(
        what,
        where,
        reads=effect.reads,
        changed=effect.changed,
        live=live,
        maybe_live=around.maybe_live,
        unassigned=effect.passed_on((-1, -1, -1, -1)),
        needed=effect.passed_on(around.live_at),
        exits=effect.exits,
        stores=effect.stores,
        obstacles=effect.obstacles,
        in_jumping_finally=around.in_jumping_finally,
        is_handled=around.is_handled,
    )


def _heading(statement: Any) -> Any:
    return getattr(statement, "test", None) or getattr(statement, "iter", statement)
