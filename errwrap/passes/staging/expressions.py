"""Rewrites conditional expressions, `and`, `or`, `not` and chained comparisons.

Where it can, it writes each twice: as Python for plain values, and with lambdas for staged ones.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from errwrap.compiler.context import Context
from errwrap.compiler.converter import Converter
from errwrap.compiler.outline import Host, obstacle
from errwrap.compiler.scopes import Usage
from errwrap.passes.conditions import branches, is_not
from errwrap.passes.staging.backend import Backend
from errwrap.passes.staging.choices import Chooser
from errwrap.passes.staging.places import Assigns, assign
from errwrap.passes.staging.truth_tests import TruthTests, tested_at
from errwrap.trees import copy_node, copy_tree

#: The truth values for which only the truth of a result matters, and not which object it is.
Spare = frozenset[bool]
TEST: Spare = frozenset((True, False))
VALUE: Spare = frozenset()

# Each level copies what it holds, so deeper ones have only the form with lambdas.
_LEVELS_WRITTEN_TWICE = 4
# Whether `(a and b) or c` tests `a` only once.
_TESTS_ONCE = not (3, 12) <= sys.version_info < (3, 14)


class Setting(NamedTuple):
    """What the place of an expression allows."""

    host: Host | None = None
    in_class_body: bool = False
    #: A walrus here would bind a variable that is not this activation's own.
    shares_temporaries: bool = False
    #: Python allows no walrus in a comprehension's iterable, and our lambdas have no need of one.
    lambdas_only: bool = False
    #: In one of our lambdas, where a walrus would bind a variable of the lambda's.
    in_operand: bool = False
    depth: int = 0


class Expressions(Converter):
    def __init__(
        self,
        ctx: Context,
        backend: Backend,
        truth_tests: TruthTests,
        rewrite_definition: Callable[[Any], Any],
    ) -> None:
        super().__init__(ctx)
        self.truth_tests = truth_tests
        self.setting = Setting()
        self._rewrite_definition = rewrite_definition
        self._is_staged = backend.is_staged
        chooser = Chooser(backend)
        names = ("choose", "truth", "negate", "short_circuit", "chain", "compare", "plain")
        self._operations = {name: getattr(chooser, name) for name in names}
        self._temporaries: dict[str, str] = {}

    def temporary(self, stem: str) -> str:
        """Each is read before anything else is evaluated, so nested uses can share it."""
        if stem not in self._temporaries:
            self._temporaries[stem] = self.ctx.fresh(stem)
        return self._temporaries[stem]

    @contextmanager
    def within(self, **changes: Any) -> Iterator[None]:
        outer = self.setting
        self.setting = outer._replace(**changes)
        yield
        self.setting = outer

    def check(self, value: ast.expr, at: ast.AST) -> tuple[ast.expr, ast.expr]:
        """An expression that evaluates `value` and says if it is staged, and one that then gives it."""
        evaluated, again = self._kept(value, "value", at)
        staged = self.ctx.expression(
            "is_staged(value)", is_staged=self.ctx.bind(self._is_staged), value=evaluated
        )
        return self.ctx.place(staged, at), again

    def guarded(self, value: ast.expr, at: ast.AST, message: str, hint: str) -> ast.expr:
        return self.ctx.place(self._plain(value, at, message, hint), at)

    def guarded_test(self, test: ast.expr, message: str, hint: str) -> ast.expr:
        """A condition, or a part of one, whose value must not be staged."""
        if isinstance(test, ast.Constant):
            return test
        at = self.truth_tests.place_of(test)
        value = self._plain(self.lower(test, TEST), test, message, hint)
        return self.ctx.place(self.ctx.expression("truth(value)", truth=self.ctx.bind(bool), value=value), at)

    def lower(self, node: Any, spare: Spare) -> Any:
        if isinstance(node, ast.IfExp):
            return self._conditional(node, spare)
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, spare)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self._negation(node)
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            return self._chain(node)
        return self.generic_visit(node) if isinstance(node, ast.UnaryOp | ast.Compare) else self.visit(node)

    def visit_IfExp(self, node: ast.expr) -> Any:
        return self.lower(node, VALUE)

    visit_BoolOp = visit_UnaryOp = visit_Compare = visit_IfExp

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        node.test, node.msg = self._asserted(node.test), node.msg and self.visit(node.msg)
        return node

    def _asserted(self, part: Any) -> Any:
        """Python tests an assertion's truth whatever its value, so only the operands are rewritten."""
        if not (self.truth_tests.is_condition(part) and (branches(part) or is_not(part))):
            return self.visit(part)
        for field, value in ast.iter_fields(part):
            if field not in ("op", "ops"):
                new = list(map(self._asserted, value)) if isinstance(value, list) else self._asserted(value)
                setattr(part, field, new)
        return part

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self.visit(node.value)
        if not self.setting.in_operand:
            return node
        parts = {"assign": self.ctx.bind(assign), "name": node.target.id, "value": node.value}
        return self.ctx.place(self.ctx.expression("assign(lambda: name, value)", **parts), node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AnnAssign:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_arg(self, node: ast.AST) -> ast.AST:
        return node  # Annotations and types are left as they are written.

    visit_TypeAlias = visit_arg

    def visit_FunctionDef(self, node: Any) -> Any:
        for field in ("decorator_list", "bases", "keywords"):
            if hasattr(node, field):
                setattr(node, field, [self._outside(part, node) for part in getattr(node, field)])
        if not isinstance(node, ast.ClassDef):
            self.generic_visit(node.args)
        return self._rewrite_definition(node)

    visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = visit_FunctionDef

    def visit_ListComp(self, node: Any) -> Any:
        with self.within(lambdas_only=True):
            node.generators[0].iter = self.visit(node.generators[0].iter)
        setting = self.setting
        is_lazy = isinstance(node, ast.GeneratorExp)
        shares = setting.shares_temporaries or setting.in_class_body or is_lazy
        with self.within(
            in_class_body=False, shares_temporaries=shares, host=None if is_lazy else setting.host
        ):
            for index, loop in enumerate(node.generators):
                with self.within(lambdas_only=True):
                    loop.iter = self.visit(loop.iter) if index else loop.iter
                    loop.target = self.visit(loop.target)
                message = "a staged value cannot filter a comprehension, since the length would depend on it"
                hint = "keep every item, and choose its value with a conditional expression"
                loop.ifs = [self.guarded_test(test, message, hint) for test in loop.ifs]
            for field in ("elt", "key", "value"):
                if getattr(node, field, None):
                    setattr(node, field, self.visit(getattr(node, field)))
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _outside(self, part: ast.AST, definition: ast.AST) -> Any:
        # The bases of a generic class are evaluated in a scope that allows no walrus.
        is_generic = isinstance(definition, ast.ClassDef) and getattr(definition, "type_params", None)
        with self.within(lambdas_only=self.setting.lambdas_only or bool(is_generic)):
            return self.visit(part)

    def _conditional(self, node: ast.IfExp, spare: Spare) -> ast.expr:
        def with_test(test: ast.expr) -> ast.IfExp:
            return copy_node(
                node,
                test=test,
                body=self._decided(node.body, spare),
                orelse=self._decided(node.orelse, spare),
            )

        arms = [node.body, node.orelse]
        if isinstance(node.test, ast.Constant):
            return with_test(node.test)
        if refusal := self._refusal(arms):
            return with_test(self.guarded_test(node.test, *refusal))
        test, thunks = self.lower(node.test, TEST), [self._thunk(arm, spare, self._decided) for arm in arms]
        if not self._writes_twice():
            return self.ctx.place(self._call("choose", test, *thunks), self.truth_tests.place_of(node.test))
        staged, value = self.check(test, tested_at(node.test))
        with self.within(depth=self.setting.depth + 1):
            plain = self.truth_tests.located(with_test(value), node.test)
        return self._truth(staged, self._call("choose", copy_tree(value), *thunks), plain, node)

    def _decided(self, operand: ast.expr, spare: Spare) -> ast.expr:
        """In a condition, an operand that shares its test with others is tested first, at its own place."""
        if not self.truth_tests.is_condition(operand):
            return self.lower(operand, spare)  # type: ignore[no-any-return]
        at = self.truth_tests.place_of(operand)
        return self.ctx.place(self._call("truth", self.lower(operand, spare)), at)

    def _negation(self, node: ast.UnaryOp) -> ast.expr:
        is_condition = self.truth_tests.is_condition(node)
        at = self.truth_tests.place_of(node.operand) if is_condition else node
        operand = self.lower(node.operand, TEST if is_condition else VALUE)
        if not self._writes_twice():
            return self.ctx.place(self._call("negate", operand), at)
        staged, value = self.check(operand, at)
        plain = self._truth(value, False, True, at) if is_condition else copy_node(node, operand=value)
        return self._truth(staged, self._call("negate", copy_tree(value)), plain, at)

    def _short_circuit(self, node: ast.BoolOp, spare: Spare) -> ast.expr:
        values = node.values
        while isinstance(values[0], ast.BoolOp) and type(values[0].op) is type(node.op) and _TESTS_ONCE:
            # Regrouped to the right, so that each test stays where Python reports it.
            first = values[0] if sys.version_info < (3, 14) else node
            *earlier, last = values[0].values
            node = copy_node(first, values=[*earlier, copy_node(node, values=[last, *values[1:]])])
            values = node.values
        stops_on = isinstance(node.op, ast.Or)
        is_condition = self.truth_tests.is_condition(node)
        inner = spare | {not stops_on} if _TESTS_ONCE or is_condition else VALUE
        if refusal := self._refusal(values[1:]):
            lowered = [
                self.guarded_test(value, *refusal)
                if is_condition
                else self.ctx.place(self._plain(self.lower(value, inner), value, *refusal), node)
                for value in values[:-1]
            ]
            lowered.append(self.lower(values[-1], spare))
            plain: ast.expr = copy_node(node, values=lowered)
            if stops_on in spare:  # What stopped it has been tested, and must not be again.
                test = lowered[0] if len(lowered) == 2 else copy_node(node, values=lowered[:-1])
                plain = self._stopping(test, stops_on, lowered[-1], node)
            return plain
        thunks = [self._thunk(value, inner, self._decided) for value in values[1:-1]]
        thunks.append(self._thunk(values[-1], spare, self.lower))
        at = self.truth_tests.place_of(values[0]) if is_condition else node
        first = self.lower(values[0], inner)
        if not self._writes_twice():
            return self.ctx.place(
                self._call("short_circuit", stops_on, stops_on not in spare, first, *thunks), at
            )
        staged, value = self.check(first, at)
        with self.within(depth=self.setting.depth + 1):
            rest = self.lower(copy_node(node, values=values[1:]) if len(values) > 2 else values[1], spare)
        if stops_on in spare:
            plain = self._stopping(value, stops_on, rest, at)
        else:
            plain = copy_node(node, values=[value, rest])
        call = self._call("short_circuit", stops_on, stops_on not in spare, copy_tree(value), *thunks)
        return self._truth(staged, call, plain, at)

    def _chain(self, node: ast.Compare) -> ast.expr:
        def link(index: int, left: ast.expr, right: ast.expr) -> ast.Compare:
            return copy_node(node, left=left, ops=[node.ops[index]], comparators=[right])

        def comparison(index: int) -> ast.expr:
            left, right = self.temporary("left"), self.temporary("right")
            body = link(index, *(self.ctx.place(ast.Name(name, ast.Load()), node) for name in (left, right)))
            return self.ctx.expression("lambda left, right: body", left=left, right=right, body=body)

        later, keeps = node.comparators[1:], not self.truth_tests.is_condition(node)
        if refusal := self._refusal(later):
            *deciding, last = [self.visit(operand) for operand in (node.left, *node.comparators)]
            left, *others = [self.guarded(operand, node, *refusal) for operand in deciding]
            whole: ast.expr = copy_node(node, left=left, comparators=[*others, last])
            return whole if keeps else self._truth(whole, True, False, node)
        links = [
            part
            for i, right in enumerate(later, 1)
            for part in (comparison(i), self._thunk(right, VALUE, self.lower))
        ]
        left, right = self.visit(node.left), self.visit(node.comparators[0])
        if not self._writes_twice() or len(later) > 1:
            return self.ctx.place(self._call("compare", keeps, comparison(0), left, right, *links), node)
        right, middle = self._kept(right, "middle", node)
        staged, value = self.check(link(0, left, right), node)
        with self.within(depth=self.setting.depth + 1):
            rest = link(1, middle, self.visit(later[0]))
        plain = ast.BoolOp(ast.And(), [value, rest]) if keeps else self._truth(value, rest, False, node)
        call = self._call("chain", keeps, copy_tree(value), copy_tree(middle), *links)
        return self._truth(staged, call, plain, node)

    def _kept(self, value: ast.expr, stem: str, at: ast.AST) -> tuple[ast.expr, ast.expr]:
        if isinstance(value, ast.Name | ast.Constant):
            return value, self.ctx.place(_unplaced(value), at)
        name = self.temporary(stem)
        # The temporary must not keep an object alive. A comparison's result is not worth the time.
        is_comparison = isinstance(at if isinstance(value, ast.IfExp) else value, ast.Compare)
        again = "name" if is_comparison else "(name, name := None)[0]"
        evaluated = self.ctx.expression("name := value", name=name, value=value)
        return self.ctx.place(evaluated, at), self.ctx.place(self.ctx.expression(again, name=name), at)

    def _thunk(
        self, operand: ast.expr, spare: Spare, lower: Callable[[ast.expr, Spare], ast.expr]
    ) -> ast.expr:
        body = copy_tree(operand)
        if self.setting.host is not None:
            self.setting.host.name_supers(Usage([body]))
        names = sorted(Usage([body]).binds)
        with self.within(lambdas_only=True, in_operand=True):
            body = lower(body, spare)
        if not names:
            return self.ctx.place(self.ctx.expression("lambda: body", body=body), operand)
        readers = [self.ctx.expression("lambda: name", name=name) for name in names]
        assigns = self.ctx.expression("kind(readers)", kind=self.ctx.bind(Assigns), readers=readers)
        for name in () if self.setting.in_operand else names:  # It stays a variable of the function.
            assigns = self.ctx.expression("value if 1 else (name := None)", value=assigns, name=name)
        parts = {"unused": self.temporary("assigns"), "assigns": assigns, "body": body}
        return self.ctx.place(self.ctx.expression("lambda unused=assigns: body", **parts), operand)

    def _refusal(self, operands: Sequence[ast.expr]) -> tuple[str, str] | None:
        """Why `operands` cannot become lambdas, and what to do about it."""
        if self.setting.in_class_body:
            return CLASS_BODY
        usage = Usage(operands)
        blockers = [obstacle(node) for node in usage.frame_bound]
        blockers += ["`super()`"] * bool(usage.bare_supers and self.setting.host is None)
        if not blockers:
            return None
        message = f"{blockers[0]} cannot stand in an operand that a staged value may skip"
        return message, "evaluate it in a statement of its own, before this one or in an `if`"

    def _writes_twice(self) -> bool:
        setting = self.setting
        needs_no_walrus = setting.lambdas_only or setting.shares_temporaries or setting.in_class_body
        return not needs_no_walrus and setting.depth < _LEVELS_WRITTEN_TWICE

    def _truth(self, test: ast.expr, then: object, orelse: object, at: ast.AST) -> ast.expr:
        return self.ctx.place(self.ctx.expression("a if test else b", test=test, a=then, b=orelse), at)

    def _stopping(self, test: ast.expr, stops_on: bool, rest: ast.expr, at: ast.AST) -> ast.expr:
        """`test or rest`, or `test and rest`, with a bool in place of a `test` that has been tested."""
        return self._truth(test, True, rest, at) if stops_on else self._truth(test, rest, False, at)

    def _plain(self, value: ast.expr, blamed: ast.AST, message: str, hint: str) -> ast.expr:
        return self._call("plain", value, self.ctx.bind(self.ctx._finding(blamed, message, hint)))

    def _call(self, operation: str, *arguments: object) -> ast.expr:
        function = self.ctx.bind(self._operations[operation])
        return self.ctx.expression("function(arguments)", function=function, arguments=list(arguments))


CLASS_BODY = ("a staged value cannot decide control flow in a class body", "decide it before the class")


def _unplaced(leaf: ast.Name | ast.Constant) -> ast.expr:
    return ast.Name(leaf.id, ast.Load()) if isinstance(leaf, ast.Name) else ast.Constant(leaf.value)
