"""The ready-made passes in every order."""

import contextlib
import itertools
import operator

import pytest
from backends import Eager, Tracer, traced

import errwrap
from errwrap.passes import Reject, check_values, control_flow, operators
from errwrap.testing import assert_equivalent

LIMIT = 4


def program(a, b):
    if 0 < a < LIMIT and not b == 1:
        a += b
    while a < b:
        a = a * 2 + 10
    return a % b


def guarded(a, b):
    with contextlib.nullcontext():
        if a < b:
            return a + 1
        return b


def converted(function, order, backend, hook=operator.call, rule=lambda value: None):
    passes = {
        "flow": control_flow(backend),
        "operators": operators(hook),
        "values": check_values(arguments=rule, returns=rule, captures=rule),
    }
    return errwrap.convert(function, passes=[passes[name] for name in order])


@pytest.fixture(params=list(itertools.permutations(["flow", "operators", "values"])), ids="-".join)
def order(request):
    return request.param


@pytest.mark.parametrize("function", [program, guarded])
def test_results_and_tracebacks_are_pythons(order, function):
    assert_equivalent(function, converted(function, order, Eager()), (1, 2), (9, 0), (0, 30), (1, None))


def test_staged_values_reach_the_backend(order):
    def hook(op, *operands):
        return operands[0] == 0 if op is operator.not_ else op(*operands)

    # When `operators` runs first, `not` is the hook's to stage.
    is_hooks = order.index("operators") < order.index("flow")
    run = traced(converted(program, order, Tracer(), hook if is_hooks else operator.call), 2)
    for arguments in [(1, 2), (1, 1), (9, 5), (0, 30)]:
        assert run(*arguments) == program(*arguments)


def test_the_hook_sees_the_users_arithmetic_and_comparisons(order):
    seen = []

    def hook(op, *operands):
        seen.append(op.__name__)
        return op(*operands)

    converted(program, order, Eager(), hook)(1, 2)
    assert [name for name in seen if name != "not_"] == ["lt", "lt", "eq", "iadd", "lt", "mod"]


@pytest.mark.parametrize(("function", "bad"), [(program, LIMIT), (guarded, 2)])
def test_values_are_refused(order, function, bad):
    def rule(value):
        return Reject("no") if type(value) is int and value == bad else None

    with pytest.raises(errwrap.UnsupportedValueError, match=f"is {bad}, of type int"):
        converted(function, order, Eager(), rule=rule)(1, 3)
