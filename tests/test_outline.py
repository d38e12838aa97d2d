import ast
import asyncio

import pytest

import errwrap
from errwrap.testing import assert_equivalent


class EveryBlock(errwrap.Converter):
    """Outlines each block of each compound statement, innermost first."""

    def visit_If(self, node):
        self.generic_visit(node)
        for holder in [node, *getattr(node, "handlers", ())]:
            for field in ("body", "orelse", "finalbody"):
                if getattr(holder, field, None):
                    helper, call = self.ctx.outline(getattr(holder, field))
                    setattr(holder, field, [helper, *call])
        return node

    visit_For = visit_While = visit_With = visit_Try = visit_If


def every_statement(node, ctx):
    outlined = [ctx.outline([statement]) for statement in node.body]
    node.body = [new for helper, call in outlined for new in (helper, *call)]
    return node


class HelpersOnly(errwrap.Converter):
    """Calls the helpers in its own way, and drops the statements that `outline` offers."""

    def visit_If(self, node):
        self.generic_visit(node)
        then, orelse = self.ctx.outline(node.body).helper, self.ctx.outline(node.orelse).helper
        return [
            then,
            orelse,
            *self.ctx.template("(a if t else b)()", t=node.test, a=then.name, b=orelse.name),
        ]


def bindings(n):
    if n:
        import os.path
        from math import floor as rounded

        def double(x):
            return 2 * x

        class Box:
            pass

        first, *rest = [(last := i) for i in range(n)]
        size: int = len(rest)
        unset: int
    if n > 2:
        del first
    if n == 5:
        return unset  # noqa: F821
    return first, rest, last, size, os.sep, rounded(2.5), double.__qualname__, Box.__qualname__


def jumps(n):
    seen = []
    for i in range(5):
        if i == n:
            continue
        for j in range(3):
            if j > i:
                break
            seen.append((i, j))
        else:
            if i > n + 2:
                break
        if i == 2 * n:
            return None if n == 1 else seen
    else:
        return "ran out"
    return seen


def assignments_before_an_error(n):
    step = 0
    try:
        if n:
            step = 1
            1 / (n - 1)
            step = 2
    except ZeroDivisionError as error:
        if step:
            kind = type(error).__name__
        return step, kind
    finally:
        print(step)
    return kind


total = 0


def declarations(n):
    calls = 0

    def count():
        if n:
            nonlocal calls
            calls += 1
        calls += 10

    if n > 1:
        global total
        total = 0
        late = lambda: step  # noqa: E731
        step = 1
    total = n
    count()
    step = 2
    return calls, total, late()


def patterns(n):
    if n:
        match {"k": [n, 2]}:
            case None:
                pass
            case {"k": [head, *tail], **others}:
                pass
    return head, tail, others


@pytest.mark.parametrize("a_pass", [EveryBlock, every_statement])
@pytest.mark.parametrize("function", [bindings, jumps, assignments_before_an_error, declarations, patterns])
def test_outlined_code_acts_and_fails_as_it_did(function, a_pass):
    assert_equivalent(function, errwrap.convert(function, passes=[a_pass]), *[(n,) for n in range(6)])


def test_a_helper_works_without_the_statements_that_call_it():
    def label(n):
        if n:
            global total
            text = total = "some"
        else:
            other = "none"
        return (text, total) if n < 2 else other

    assert_equivalent(label, errwrap.convert(label, passes=[HelpersOnly]), (0,), (1,), (2,))


def test_super_and_private_names():
    class Base:
        def name(self):
            return "base"

    class Child(Base):
        @errwrap.convert(passes=[EveryBlock])
        def name(self):
            if self:
                __own = super().name()
            return __own, sorted(locals())

    assert Child().name() == ("base", ["_Child__own", "__class__", "self"])


def test_via_is_given_the_helper():
    calls = []

    def through(node, ctx):
        helper, call = ctx.outline(node.body, via=ctx.bind(lambda block: calls.append(block) or block()))
        node.body = [helper, *call]
        return node

    assert errwrap.convert(jumps, passes=[through])(3) == jumps(3)
    assert len(calls) == 1


def test_what_cannot_move_is_refused_at_its_line():
    async def stuck(n):
        if n:
            await asyncio.sleep(0)
            yield locals()

        class Body:
            if n:
                x = 1

    with pytest.raises(errwrap.UnsupportedError) as caught:
        errwrap.convert(stuck, passes=[EveryBlock])
    found = [
        (finding.message.split()[0], finding.where.lines[0].strip()) for finding in caught.value.findings
    ]
    assert found == [
        ("`await`", "await asyncio.sleep(0)"),
        ("`yield`", "yield locals()"),
        ("`locals()`", "yield locals()"),
        ("statements", "x = 1"),
    ]


def test_an_expression_is_not_a_block():
    with pytest.raises(errwrap.PassError, match="takes a list of statements"):
        errwrap.convert(jumps, passes=[lambda node, ctx: ctx.outline([ast.Constant(1)])])
