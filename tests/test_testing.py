import array
import asyncio
import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import itertools
import math
import sys
import threading
import types
import warnings

import pytest

from errwrap.testing import assert_equivalent


def difference(original, converted, *argument_tuples):
    with pytest.raises(AssertionError) as caught:
        assert_equivalent(original, converted, *argument_tuples)
    return str(caught.value)


def define(source, filename="user.py", **names):
    exec(compile(source, filename, "exec"), names)
    return names["f"]


def edit(source, old, new):
    """The difference that an edit makes, once two functions without it are seen to match."""
    names = {"asyncio": asyncio, "sys": sys, "types": types, "warnings": warnings}
    assert_equivalent(define(source, **names), define(source, **names), ([],))
    return difference(define(source, **names), define(source.replace(old, new), **names), ([],))


class Plain:
    def __init__(self, value):
        self.value = value


class Slotted:
    __slots__ = ("value",)
    __init__ = Plain.__init__


class Elementwise(Plain):
    def __eq__(self, other):
        return self

    def __bool__(self):
        raise ValueError("ambiguous")


class Hostile(Plain):
    def __repr__(self, *_):
        raise RuntimeError

    __eq__ = __reduce_ex__ = __repr__


@dataclasses.dataclass
class Record:
    value: object


def cycle(value):
    node = Plain(value)
    node.neighbours = {node}
    return node


def chain(value):
    return functools.reduce(lambda inner, _: [inner], range(2000), value)


def local_instance(value):
    class Local(Plain):
        pass

    return Local(value)


@pytest.mark.parametrize(
    "make",
    [
        *(Plain, Slotted, Elementwise, Hostile, Record, cycle, chain, local_instance),
        *(decimal.Decimal, bytearray, range, datetime.timedelta, ValueError),
        lambda n: (math.nan, {"k": [float("nan"), n]}),
        lambda n: {Plain(n), *map(Plain, range(5, 15))},
        lambda n: {Plain(0): 0, Plain(n): 0},
        lambda n: {frozenset({n, 9}), frozenset({8})},
        lambda n: collections.deque([n]),
        lambda n: array.array("d", [math.nan, n]),
        lambda n: types.MappingProxyType({"k": n}),
        lambda n: (threading.Lock(), lambda: 0, sys, f"{object()} {n}"),
        lambda n: memoryview(bytes([n])),
        lambda n: enum.Enum("Colour", "red green")(n),
        lambda n: n << 20000,
        lambda n: map(abs, [n]),
    ],
)
def test_values_match_only_if_their_state_does(make):
    assert_equivalent(make, make, (1,), (2,))
    assert " in result" in difference(lambda: make(1), lambda: make(2))


@pytest.mark.parametrize(
    "one, other, path",
    [
        (1, True, "result"),
        (0.0, -0.0, "result"),
        ([1], (1,), "result"),
        ([1], [1, 2], "result[1]"),
        ({1}, {1.0}, "result{0}"),
        (Record(1), Record(1.0), "result.value"),
        (Slotted(1), Slotted(1.0), "result.value"),
        ({"a": 1, "b": 1}, {"b": 1, "a": 1}, "result.keys()[0]"),
        ([[]] * 2, [[], []], "result[1]"),
    ],
)
def test_equal_values_can_still_differ(one, other, path):
    assert f" in {path}:\n" in difference(lambda: one, lambda: other)


def test_arrays():
    np = pytest.importorskip("numpy")
    values = np.array([[1, np.nan], [2, 3]], dtype=np.longdouble)
    assert_equivalent(lambda a: (a, a[0, 1]), lambda a: (a, a[0, 1] + 0), (values,))
    assert_equivalent(lambda a: a.T, lambda a: a.T.copy(), (values,))
    assert "result.tolist()[0][0]" in difference(lambda a: a + 0, lambda a: a + 1, (values,))
    assert "dtype float32" in difference(lambda: np.zeros(2), lambda: np.zeros(2, "float32"))
    assert "shape (0, 3)" in difference(lambda: np.zeros((0, 2)), lambda: np.zeros((0, 3)))


def test_the_message_names_the_call_the_place_and_both_values():
    def half(n):
        return {"k": [n // 2 if n else None]}

    assert difference(half, lambda n: {"k": [n / 2 if n else None]}, (0,), (4,)) == (
        "half(4) differs in result['k'][0]:\n  original:  2\n  converted: 2.0"
    )


def test_long_text_is_shown_around_the_difference():
    message = difference(lambda: "." * 9000 + "one" + "." * 9000, lambda: "." * 9000 + "two" + "." * 9000)
    assert "one" in message and "two" in message and len(message) < 800


def test_no_tuple_means_one_call_of_each():
    calls = []
    assert_equivalent(lambda: calls.append(1), lambda: calls.append(2))
    assert calls == [1, 2]


def test_each_function_gets_its_own_copy():
    given = [1]
    assert_equivalent(list.pop, list.pop, (given,))
    assert given == [1]
    assert "the same object as arguments[0]" in difference(lambda a: a, lambda a: a[:], (given,))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((abs, abs, 3), r"write \(3,\), not 3"),
        ((abs, None), "not None"),
        ((abs, abs, (threading.Lock(),)), "cannot be copied"),
    ],
)
def test_misuse_is_a_type_error(arguments, message):
    with pytest.raises(TypeError, match=message):
        assert_equivalent(*arguments)


@pytest.mark.parametrize(
    "body, path",
    [
        ("a.append(1)", "arguments[0][0]"),
        ("a.append(1); raise ValueError", "arguments[0][0]"),
        ("print(object(), 1)", "stdout"),
        ("sys.stdout.buffer.write(b'1')", "stdout"),
        ("print(1, file=sys.stderr)", "stderr"),
        ("warnings.warn('1')", "warnings"),
        ("sys.exit(1)", "outcome"),
        ("raise ValueError(types.CellType(), object(), 1)", "outcome"),
        ("raise ValueError from KeyError(1)", "exception.__cause__"),
        ("raise ExceptionGroup('', [KeyError(1)])", "exception.args[1][0]"),
        ("e = ValueError(); e.code = 1; raise e", "exception.code"),
        ("e = ValueError(); e.add_note('1'); raise e", "exception.__notes__[0]"),
        ("try: {}[1]\n    finally: raise ValueError", "exception.__context__"),
    ],
)
def test_effects_and_exceptions(body, path, capsys):
    assert f" in {path}:\n" in edit(f"def f(a):\n    {body}", "1", "2")
    assert capsys.readouterr() == ("", "")


def test_raising_is_not_returning():
    message = edit("def f(a): return ValueError('no')", "return", "raise")
    assert message.endswith("original:  returns\n  converted: raises ValueError: no")


def test_a_warning_has_a_place():
    assert "user.py:2: UserWarning" in edit("def f(a): warnings.warn('w')", ": ", ":\n ")


@pytest.mark.parametrize(
    "old, new, shown",
    [("g()\n", " g()\n", "in f, 1:11-1:14"), ("\n", "\n\n", "in g, 3:9-3:12"), ("g", "h", "in h, 2:9-2:12")],
)
def test_each_frame_of_a_traceback_counts(old, new, shown):
    message = edit("def f(a): g()\ndef g(): 1/0", old, new)
    assert "in exception.__traceback__:\n--- original\n+++ converted\n" in message
    assert f'+File "user.py", {shown}' in message
    assert "testing.py" not in message


def test_a_frames_file_counts():
    assert "other.py" in difference(define("def f(): 1/0"), define("def f(): 1/0", "other.py"))


def test_the_traceback_of_a_cause_counts():
    source = "def f(a):\n try: 1/0\n except Exception as e: raise KeyError from e"
    assert "exception.__cause__.__traceback__" in edit(source, "1/0", "1 / 0")


def test_errwraps_own_note_is_no_difference():
    def noted(note):
        return define("def f():\n e = KeyError()\n if note: e.add_note(note)\n raise e", note=note)

    assert_equivalent(noted(None), noted("errwrap: frames were hidden"))
    assert "mine" in difference(noted(None), noted("mine"))


def test_one_exception_object_can_be_raised_by_both():
    error = KeyError()
    assert assert_equivalent(*(define("def f(): raise e", e=error) for _ in range(2))) is None


def test_the_depth_of_a_recursion_error_is_no_difference():
    source = "def f(): g(); f()"
    assert assert_equivalent(define(source, g=lambda: 0), define(source, g=lambda: (lambda: 0)())) is None


def test_an_interrupt_ends_the_check():
    interrupted = define("def f(): raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        assert_equivalent(interrupted, interrupted)


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize(
    "body, place",
    [
        ("yield 0; yield 1", "at item 1 in result"),
        ("for _ in range(1): yield", "at item 1 in outcome"),
        ("b = [1]; yield b; b.clear()", "at item 0 in result[0]"),
        ("a.append(1); yield; a.clear()", "at item 0 in arguments[0][0]"),
        ("yield; print(1); yield", "at item 1 in stdout"),
        ("yield; raise KeyError(1)", "at item 1 in outcome"),
        ("try:\n  while True: yield\n finally: a.append(1)", "at the end in arguments[0][0]"),
    ],
)
def test_generators(keyword, body, place):
    assert f"differs {place}:" in edit(f"{keyword} f(a):\n {body}", "1", "2")


def test_a_generators_return_value_counts():
    assert "at item 1 in result" in edit("def f(a): yield; return 1", "1", "2")


def test_an_endless_iterator_is_compared_up_to_a_bound():
    assert_equivalent(itertools.count, itertools.count)
    assert "at item 999" in difference(
        lambda: (n for n in itertools.count()), lambda: (n % 999 for n in itertools.count())
    )


def test_a_generator_may_run_its_own_event_loop():
    assert "item 0 in result" in edit("def f(a): yield asyncio.run(asyncio.sleep(0, 1))", "1", "2")


@pytest.mark.parametrize(
    "body, path",
    [
        ("return await asyncio.sleep(0.003, 1)", "result"),
        ("await asyncio.sleep(0); a.append(1)", "arguments[0][0]"),
        ("await asyncio.sleep(0); raise KeyError(1)", "outcome"),
        ("await types.coroutine(lambda: (yield 1))()", "result"),
        (
            "try:\n  async with asyncio.timeout(0): await asyncio.sleep(9)\n except OSError: return 1",
            "result",
        ),
    ],
)
def test_coroutines(body, path):
    assert f"when awaited in {path}:" in edit(f"async def f(a):\n {body}", "1", "2")


def test_a_coroutines_traceback_counts():
    assert "exception.__traceback__" in edit("async def f(a): 1/0", "1/0", "1 / 0")


def test_a_coroutine_is_not_its_result():
    assert "converted: returns coroutine" in edit("def f(a): pass", "def", "async def")


def test_it_works_inside_a_running_loop():
    async def main():
        return edit("async def f(a): print(await asyncio.sleep(0, 1))", "1", "2")

    assert "when awaited in stdout" in asyncio.run(main())
