"""`operators`, with plain Python as the oracle."""

import ast
import functools
import itertools
import operator
import runpy
import subprocess
import sys
import textwrap
import traceback

import cloudpickle
import pytest

import errwrap
from errwrap.passes import operators
from errwrap.testing import assert_equivalent


def passing(op, *operands):
    return op(*operands)


class World:
    """Logs every operation on its values, and makes the one numbered `failing` raise."""

    def __init__(self, truths, failing=None):
        self.truths, self.failing, self.log = itertools.cycle(truths), failing, []

    def step(self, *event):
        self.log.append(" ".join(map(str, event)))
        if len(self.log) == self.failing:
            raise ArithmeticError(self.log[-1])
        return Value(self, f"#{len(self.log)}")

    def outcome(self, function):
        try:
            return repr(function(lambda name: self.step("evaluate", name))), self.log
        except ArithmeticError as error:
            frames = traceback.extract_tb(error.__traceback__)
            return [(f.name, f.lineno, f.colno, f.end_lineno, f.end_colno) for f in frames], self.log


class Value:
    def __init__(self, world, name):
        vars(self).update(world=world, name=name)

    def __repr__(self):
        return self.name

    def __bool__(self):
        self.world.step("bool", self)
        return next(self.world.truths)

    def __contains__(self, item):
        return self.world.step("contains", self, item)

    def __iter__(self):
        return iter([self.world.step("iter", self)] * 2)


BINARY = dict(
    zip(
        "+ - * @ / // % ** << >> & | ^".split(),
        "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split(),
        strict=True,
    )
)
OTHERS = "neg pos invert lt le gt ge eq ne getitem setitem delitem getattr setattr".split()
for method in [*BINARY.values(), *(f"i{name}" for name in BINARY.values()), *OTHERS]:
    setattr(Value, f"__{method}__", lambda self, *rest, name=method: self.world.step(name, self, *rest))


@pytest.fixture
def define(tmp_path):
    def define(body, parameters="v"):
        path = tmp_path / f"case{len(list(tmp_path.iterdir()))}.py"
        path.write_text(f"def f({parameters}):\n{textwrap.indent(body, '    ')}\n")
        return runpy.run_path(str(path))["f"]

    return define


def assert_same_steps(function):
    converted = errwrap.convert(function, passes=[operators(passing)])
    for truths in [(True,), (False,), (True, False), (False, True), (True, True, False)]:
        expected = World(truths).outcome(function)
        assert World(truths).outcome(converted) == expected
        for failing in range(1, len(expected[1]) + 1):
            assert World(truths, failing).outcome(converted) == World(truths, failing).outcome(function)


def calls_of(function, *arguments):
    calls = []

    def hook(op, *operands):
        calls.append((op, *operands))
        return op(*operands)

    errwrap.convert(function, passes=[operators(hook)])(*arguments)
    return calls


TESTS = [
    "v(1) < v(2)",
    "v(1) < v(2) >= v(3) != v(4)",
    "v(1) in v(2) not in v(3) is not v(4) == v(5)",
    "v(1) not in v(2)",
    "not v(1) in v(2)",
    "not v(1)",
    "not not v(1)",
    "not not v(1) in v(2)",
    "not not (v(1) or v(2))",
    "not v(1) < v(2)",
    "not v(1) < v(2) < v(3)",
    "not (v(1) and v(2))",
    "not (v(1) or not v(2))",
    "not (v(1) if v(2) else v(3))",
    "(v(1) < v(2) < v(3)) or v(4)",
    "v(1) < v(2) and not v(3) and v(4)",
    "not v(1) < v(2) or v(3)",
    "v(1) + v(2) and v(3)[v(4)]",
    "(v(1)\n  < v(2)\n  < v(3))",
]
PLACES = [
    "return {}",
    "if {}:\n    return 1",
    "n = 0\nwhile {}:\n    if n: break\n    n = 1",
    "return 1 if ({}) else 2",
    "try:\n    assert {}\nexcept AssertionError:\n    return 1",
    "return [1 for _ in 'a' if ({})]",
    "return [x for x in [{}]]",
    "return (lambda: {})()",
    "class C:\n    x = {}\nreturn C.x, sorted(vars(C))",
    "match 1:\n    case 1 if {}:\n        return 1",
]


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("place", PLACES)
def test_truth_tests_and_comparisons_act_as_in_python(define, place, test):
    assert_same_steps(define(place.format(test)))


@pytest.mark.parametrize(
    "body",
    [
        "return -v(1) + +v(2) * ~v(3)",
        "return v(1)[v(2):v(3)], v(4)[::v(5)], v(6)[v(7):, ..., v(8)], v(9)[*v(10)], v(11)[*v(12), :]",
        "v(1)[v(2)] = v(3)[v(4):v(5)] = v(6)",
        "v(1)[v(2)], [v(3)[0], *v(4)[1:]] = v(5)",
        "del v(1)[v(2)], (v(3)[:, *v(4)], v(5)[0][1])",
        "for v(1)[v(2)] in v(3): pass",
        "return [0 for v(1)[v(2)] in v(3)]",
        "import contextlib\nwith contextlib.nullcontext(3) as v(1)[v(2)]: pass",
        "v(1)[v(2)]: int = v(3)\nv(4)[v(5)]: int",
        "v(1)[v(2):v(3), v(4)] *= v(5) + v(6)",
        "v(1).state -= v(2)",
        "(v(1)\n  .a\n  .b) //= (\n  v(2))",
        "(v(1)\n  [v(2)]\n  [v(3)]) @= (\n  v(4))",
        "return (v(1)\n  + v(2)\n  [v(3)])",
        "class C:\n    x = v(1)\n    x += v(2)\n    v(3).__private += v(4)\nreturn C.x, sorted(vars(C))",
        "x = v(1)\nx += (x := v(2))\nreturn x, sorted(locals())",
        "def g(a=v(1) + v(2)):\n    nonlocal x\n    x |= a\nx = v(3)\ng()\nreturn x",
        "return f'{v(1) + v(2) = }'",
    ],
)
def test_other_operations_act_as_in_python(define, body):
    assert_same_steps(define(body))


@pytest.mark.parametrize(("symbol", "name"), BINARY.items())
def test_the_hook_gets_the_operator_modules_function(define, symbol, name):
    function = define(f"a {symbol} b\nb {symbol}= a\na.x {symbol}= b\na[0] {symbol}= b", "a, b")
    world = World([True])
    plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
    found = [call[0] for call in calls_of(function, world.step(), world.step())]
    assert found == [plain, in_place, in_place, operator.getitem, in_place, operator.setitem]


def test_the_hook_gets_the_real_operands():
    def f(a, b):
        if not a < 2:
            return None
        del b[1:]
        return a in b, 0 <= a not in b, a is None, -a

    assert calls_of(f, 1, [1]) == [
        (operator.lt, 1, 2),
        (operator.not_, True),
        (operator.delitem, [1], slice(1, None)),
        (operator.contains, [1], 1),
        (operator.le, 0, 1),
        (operator.contains, [1], 1),
        (operator.not_, True),
        (operator.is_, 1, None),
        (operator.neg, 1),
    ]


def test_the_hooks_result_is_used():
    @errwrap.convert(passes=[operators(lambda op, *operands: (op.__name__, *operands))])
    def f(a):
        a += 1
        return not a, 1 not in 2

    assert f(0) == (("not_", ("iadd", 0, 1)), ("not_", ("contains", 2, 1)))


def test_literals_annotations_and_patterns_are_left(define):
    body = """
def g(a: list[int] = -1, *b: int | None) -> dict[int, int]: pass
class C:
    x: list[int] = -2.5
match -1j:
    case -1 | 1 + 2j | {-3: _}: pass
return g.__annotations__, C.__annotations__
"""
    if sys.version_info >= (3, 12):
        body = "type A = list[int]\ndef h[T: int | str](): pass\nA.__value__" + body
    assert calls_of(define(body, "")) == []


def test_another_passes_code_is_left():
    class Double(errwrap.Converter):
        def visit_Return(self, node: ast.Return):
            return self.ctx.template("return value * 2", value=node.value)

    def f(a):
        return a + 1

    assert calls_of(errwrap.convert(f, passes=[Double]), 1) == [(operator.add, 1, 1)]


def test_a_second_hook_never_sees_the_first_ones_proxies():
    def f(a):
        a[0] += 1
        a[1] = 0 < a[0] < 5

    assert calls_of(errwrap.convert(f, passes=[operators(passing)]), [1, 2]) == []


def test_operands_that_suspend():
    def generator(a):
        a[(yield 1) or 0] += (yield 2) or 5
        yield 0 < ((yield 3) or 1) < ((yield 4) or 2)
        yield (yield 5) in a[(yield 6) :]
        a[(yield 7)] = 1

    async def coroutine(a):
        async def get(value):
            print(value)
            return value

        a[await get(0)] -= await get(1)
        return await get(1) < await get(2) < await get(a[0])

    for function in (generator, coroutine):
        converted = errwrap.convert(function, passes=[operators(passing)])
        assert_equivalent(function, converted, ([9],), (["a"],), ([],))


@pytest.mark.parametrize(
    "body", ["v.missing += 1", "v[0] += 1", "del v[0]", "1 in v", "v < 1 < 2", "x += 1", "return list[v]"]
)
@pytest.mark.parametrize("hook", [passing, operator.call])
def test_pythons_own_errors_are_kept(define, body, hook):
    function = define(body)
    assert_equivalent(function, errwrap.convert(function, passes=[operators(hook)]), (None,), ((1,),))


def test_a_long_sum(define):
    function = define("return " + " + ".join(["v"] * 600))
    assert errwrap.convert(function, passes=[operators(operator.call)])(1) == 600


def hooks():
    class Callable:
        def __call__(self, op, *operands):
            return op(*operands)

        def method(self, extra, op, *operands):
            return op(*operands)

    class Node:
        def __init__(self, op, *operands):
            op(*operands)

    def inner(op, *operands):
        return op(*operands)

    wrapper = functools.wraps(inner)(lambda *arguments: inner(*arguments))
    return [Callable(), functools.partial(Callable().method, 0), Node, wrapper]


@pytest.mark.parametrize("hook", hooks(), ids=["object", "partial", "class", "wrapper"])
def test_any_callable_is_hidden(hook):
    def f(a):
        return 1 / a

    assert_equivalent(f, errwrap.convert(f, passes=[operators(hook)]), (0,))


def test_a_hook_must_be_callable():
    with pytest.raises(TypeError, match=r"takes a function hook\(op, \*operands\), not a str"):
        operators("add")


def test_equal_settings_share_a_conversion():
    def make(hook):
        return errwrap.convert(lambda a: a + 1, passes=[operators(hook)])

    assert make(passing).__code__ is make(passing).__code__
    assert make(lambda *_: "other")(1) == "other"
    assert operators(passing).__name__ == "operators"


def test_the_hook_stays_hidden_in_another_process():
    def f(a):
        a[0] += 0 < 1 not in a
        return 1 / a[0]

    a_pass = cloudpickle.loads(cloudpickle.dumps(operators(lambda op, *operands: op(*operands))))
    script = """
import pickle, sys, traceback
try:
    pickle.load(sys.stdin.buffer)([-1])
except ZeroDivisionError as error:
    print(*[frame.name for frame in traceback.extract_tb(error.__traceback__)])
"""
    data = cloudpickle.dumps(errwrap.convert(f, passes=[a_pass]))
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert done.stdout.split() == [b"<module>", b"f"], done.stderr
