"""The time that converted code takes to run, to raise and to record where it is."""

import importlib.util  # noqa: F401  malt uses it without importing it.
import traceback

import malt

import errwrap
from benchmarks.timing import Row, best_of_calls
from errwrap.passes import Backend, control_flow


def add(a, b):
    return a + b


def fail():
    raise ValueError


def pass_on():
    fail()


def descend(itself, depth):
    return itself(itself, depth - 1) if depth else fail()


def numbers():
    yield 1
    yield 2


def loop(n):
    total = 0
    for i in range(n):
        if i % 2 == 0:
            total += i
        else:
            total -= 1
    return total


def search(n):
    i = 0
    while i < n:
        i += 1
        if i > 5 and i % 11 == 0:
            break
    return i


class Tensor:
    pass


class Tensors(Backend):
    def is_staged(self, value):
        return isinstance(value, Tensor)


def _timed(statement, function):
    """A new call site for each function, since Python specialises a site for what it calls."""
    namespace = {"f": function}
    exec(f"def run():\n for _ in range(100):\n{statement}", namespace)
    return namespace["run"]


def _cost(statement, function, number=30):
    plain, ours = best_of_calls(
        *[_timed(statement, f) for f in (function, errwrap.convert(function))], number=number
    )
    return ours / plain


def measure():
    catch = "  try: f({})\n  except ValueError: pass"
    yield Row("calling a converted a + b", _cost("  f(1, 2)", add, 300), "of plain", most=1.05)
    yield Row("raising in a converted frame, and catching", _cost(catch.format(""), fail), "of plain", most=3)
    yield Row(
        "raising through a converted frame, and catching",
        _cost(catch.format(""), pass_on),
        "of plain",
        most=3,
    )
    # Python's own cost for each frame rises with depth, so each depth is set against plain Python's.
    for depth in (80, 800):
        cost = _cost(catch.format(f"f, {depth}"), descend, 1)
        yield Row(f"raising through {depth} converted frames", cost, "of plain")
    yield Row("abandoning a generator early", _cost("  next(f())", numbers), "of plain")

    for function, work in ((loop, "a ten-round `for`"), (search, "a ten-round `while` with `break`")):
        versions = [
            function,
            errwrap.convert(function, passes=[control_flow(Tensors())]),
            malt.to_graph(function, recursive=False),
        ]
        plain, ours, theirs = best_of_calls(*[_timed("  f(10)", version) for version in versions], number=3)
        yield Row(f"control_flow on plain values, {work}", theirs / ours, "faster than malt", least=3)
        yield Row(f"control_flow on plain values, {work}", ours / plain, "of plain")

    ours, theirs = _at_depth(
        30, lambda: best_of_calls(errwrap.capture_site, traceback.extract_stack, number=100)
    )
    yield Row("capture_site() at depth 30", theirs / ours, "faster than traceback.extract_stack()", least=15)


def _at_depth(depth, function):
    # The timing itself adds a few frames below `function`.
    return function() if len(traceback.extract_stack()) >= depth - 4 else _at_depth(depth, function)
