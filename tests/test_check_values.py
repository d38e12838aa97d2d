"""`check_values`: what it checks, where it points and what it says."""

import asyncio
import collections
import contextlib
import linecache
import operator
import pickle
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import cloudpickle
import pytest

import errwrap
from errwrap import UnsupportedValueError
from errwrap.passes import Reject, check_values, operators
from errwrap.testing import assert_equivalent


class Bad:
    def __repr__(self):
        return "Bad()"


BAD = Bad()
count = 0


def no_bad(value):
    return Reject("no", hint="use another") if isinstance(value, Bad) else None


def refuse_all(value):
    return Reject("no")


def checking(**rules):
    return errwrap.convert(passes=[check_values(**rules)])


def refusal(function, *arguments, **keywords):
    """The last frame's name, the text above its carets, and the message."""
    with pytest.raises(UnsupportedValueError) as caught:
        function(*arguments, **keywords)
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert not any(Path(errwrap.__file__).parent in Path(frame.filename).parents for frame in frames)
    assert not hasattr(caught.value, "__notes__")
    last = frames[-1]
    text = linecache.getline(last.filename, last.lineno).encode()[last.colno : last.end_colno].decode()
    return last.name, text, str(caught.value)


def message_for(value, rule=no_bad):
    return refusal(checking(arguments=rule)(lambda a: None), value)[2]


def test_each_kind_of_parameter():
    @checking(arguments=no_bad)
    def f(a, /, b=0, *rest, c: int = 0, **more):
        """Kept."""

    end = " is Bad(), of type Bad\nhint: use another"
    assert refusal(f, BAD) == ("f", "a", "no: the argument a" + end)
    assert refusal(f, 0, BAD) == ("f", "b", "no: the argument b" + end)
    assert refusal(f, 0, 0, 0, BAD) == ("f", "rest", "no: the argument rest[1]" + end)
    assert refusal(f, 0, c=BAD) == ("f", "c: int", "no: the argument c" + end)
    assert refusal(f, 0, z=[BAD]) == ("f", "more", "no: the argument more['z'][0]" + end)
    assert f.__doc__ == "Kept."


def test_a_rule_sees_only_what_the_caller_gave():
    seen = []
    checking(arguments=seen.append)(lambda *rest, **more: 0)(1, [2], z={"k": 3})
    assert seen == [1, [2], 2, {"k": 3}, "k", 3]


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ({"k": [BAD]}, "the argument a['k'][0]"),
        ([{BAD: 1}], "a key of the argument a[0]"),
        ({(1, BAD): 1}, "item [1] of a key of the argument a"),
        ({None: {BAD}}, "a member of the argument a[None]"),
        (frozenset([BAD]), "a member of the argument a"),
        (collections.OrderedDict(x=(0, BAD)), "the argument a['x'][1]"),
    ],
)
def test_paths(value, path):
    assert message_for(value).startswith(f"no: {path} is Bad(), ")


def test_cyclic_shared_and_deep_containers():
    cyclic = [{}]
    cyclic[0]["up"] = cyclic
    shared, deep = [], [BAD]
    for _ in range(100):
        shared = [shared, shared]
    for _ in range(5000):
        deep = [deep]
    assert checking(arguments=no_bad)(lambda a, b: 1)(cyclic, shared) == 1
    assert f"a{'[0]' * 6}[...4989 more...]{'[0]' * 6} is Bad()" in message_for(deep)
    for value in (cyclic, shared, deep):
        assert len(message_for(value, refuse_all)) < 300


def test_a_subclasses_own_methods_do_not_run():
    class Closed(list):
        __iter__ = __len__ = __getitem__ = None

    assert "a[0] is Bad()" in message_for(Closed([BAD]))


def with_repr(method):
    return type("Odd", (), {"__repr__": method})()


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x" * 100_000,
        lambda: 10**5000,
        lambda: [["x" * 200] * 100] * 100,
        lambda: with_repr(lambda self: 1 / 0),
        lambda: with_repr(lambda self: 1),
        lambda: with_repr(lambda self: repr(self)),
        lambda: with_repr(lambda self: "one\n  two\x1b[2J\ud800"),
    ],
)
def test_the_value_is_one_short_printable_line(make):
    value = make()
    message = message_for(value, refuse_all)
    assert message.isprintable() and len(message) < 300
    assert message.endswith(f", of type {type(value).__name__}")


def test_returns():
    @checking(returns=lambda value: Reject("no") if value is None or value is BAD else None)
    def f(case):
        def nested():
            return BAD

        if case == 0:
            return 1, nested()
        if case == 1:
            return
        if case == 2:
            return 2
        nested()

    assert refusal(f, 0) == ("f", "1, nested()", "no: the result's [1] is Bad(), of type Bad")
    assert refusal(f, 1) == ("f", "return", "no: the result is None, of type NoneType")
    assert f(2) == 2
    ending = "no: the result of ending without a return is None, of type NoneType"
    assert refusal(f, 3) == ("f", "nested()", ending)


def test_the_function_cannot_swallow_the_refusal_of_its_result():
    @checking(returns=no_bad)
    def f(case, late):
        result = []
        with contextlib.suppress(Exception):
            if case == 0:
                return [BAD]
        try:
            return result
        except TypeError:
            return None
        finally:
            result.append(late)

    assert refusal(f, 0, 0)[:2] == ("f", "[BAD]")
    assert refusal(f, 1, BAD)[:2] == ("f", "result")
    assert f(1, 0) == [0]
    with pytest.raises(UnsupportedValueError) as caught:
        f(0, 0)
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == ["f"]


def test_lambdas_generators_and_coroutines():
    check = checking(arguments=no_bad, returns=no_bad)
    anonymous = check(lambda a, make: make())

    @check
    def generator(a, make):
        yield 1
        return make()

    @check
    async def coroutine(a, make):
        await asyncio.sleep(0)
        return make()

    for run in (anonymous, lambda *a: list(generator(*a)), lambda *a: asyncio.run(coroutine(*a))):
        assert refusal(run, BAD, int)[1] == "a"
        assert refusal(run, 0, Bad)[1] == "make()"


def test_captures_are_checked_at_each_use():
    cell = 0

    @checking(captures=no_bad)
    def f(case):
        if case:
            return [1, BAD]
        return cell

    assert f(False) == 0
    assert refusal(f, True)[:2] == ("f", "BAD")
    cell = {"w": BAD}
    assert refusal(f, False)[1:] == (
        "cell",
        "no: the captured variable cell['w'] is Bad(), of type Bad\nhint: use another",
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return len([G, max])", ["G", "max"]),
        ("G = 1; return G, (lambda: G)(), [G for _ in 'a']", []),
        ("return (lambda G=G: G)(), (lambda: H)()", ["G", "H"]),
        ("return [G + H for G in G]", ["G", "H"]),
        ("return [(G := x) for x in 'a'], G", []),
        ("global G; G += 'x'; G = 'y'; del G", ["G"]),
        ("G = 1\n def g():\n  global G\n  return G\n g()", ["G"]),
        ("G = 1\n def g():\n  nonlocal G\n  G += 1\n g()", []),
        ("class C:\n  G = G + 'x'; a = G, __module__\n  def m(self): return G\n C().m()", ["G", "G"]),
        ("class C:\n  __p = 1; b = __p\n  def m(self): return super(), __class__\n C().m()", []),
        ("def g(a: G) -> max: pass\n match 'G':\n  case str(H): return H", []),
        ("import os as G\n try: 1 / 0\n except Exception as H: return G, H", []),
    ],
)
@pytest.mark.parametrize("before", [[], [operators(operator.call)]], ids=["alone", "after_operators"])
def test_what_counts_as_captured(tmp_path, body, expected, before):
    path = tmp_path / "case.py"
    path.write_text(f"G, H, max = 'G', 'H', 'max'\ndef f():\n {body}\n")
    seen = []
    errwrap.convert(runpy.run_path(str(path))["f"], passes=[*before, check_values(captures=seen.append)])()
    assert seen == expected


def test_accepted_values_change_nothing():
    def plain(a, *rest):
        with contextlib.nullcontext():
            if a:
                return 1 / (a - 1), sorted(locals())
        return missing  # noqa: F821

    def generator(a):
        try:
            yield 1 / a
            return count
        finally:
            print("closed")

    async def stream(a):
        with contextlib.nullcontext():
            yield 1 / a
            if a == 1:
                return

    for function in (plain, generator, stream, lambda a: (yield 1 / a)):
        converted = checking(arguments=no_bad, returns=no_bad, captures=no_bad)(function)
        assert_equivalent(function, converted, (0,), (1,), (2,))


def test_bad_rules():
    with pytest.raises(TypeError, match="returns= takes a function .* not a list"):
        check_values(returns=[no_bad])
    with pytest.raises(TypeError, match="rule callable returned False for the argument a\nhint: return None"):
        checking(arguments=callable)(lambda a: 0)(1)
    with pytest.raises(TypeError, match="reason must be a string, not None"):
        Reject(None)
    with pytest.raises(TypeError, match="hint must be a string, not 1"):
        Reject("no", hint=1)
    with pytest.raises(ZeroDivisionError):
        checking(arguments=lambda value: 1 / value)(lambda a: 0)(0)


def test_equal_settings_share_a_conversion():
    def make(**rules):
        return checking(**rules)(lambda a: 0)

    assert make(arguments=no_bad).__code__ is make(arguments=no_bad).__code__
    assert make(returns=no_bad)(BAD) == 0
    assert check_values().__name__ == "check_values"


def test_pickling():
    def f(a):
        with contextlib.nullcontext():
            return a

    a_pass = pickle.loads(cloudpickle.dumps(check_values(returns=lambda value: Reject("no"))))
    copy = pickle.loads(cloudpickle.dumps(errwrap.convert(f, passes=[a_pass])))
    assert refusal(copy, 1) == ("f", "a", "no: the result is 1, of type int")


def test_the_example():
    script = Path(__file__).parents[1] / "examples" / "tracing_limits.py"
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert "the argument batch['inputs'][0] is range(0, 3), of type range" in output
    assert "    return x * weight\n               ^^^^^^\n" in output
    assert (
        "    return loss, Stats(0.5, 2.0)\n"
        "           ^^^^^^^^^^^^^^^^^^^^^\n"
        "errwrap.UnsupportedValueError: a named tuple is not supported: "
        "the result's [1] is Stats(mean=0.5, peak=2.0), of type Stats\n"
        "hint: return a plain tuple or a dict\n"
    ) in output
    assert output.endswith("Tensor(value=6.0, requires_grad=False)\n")
