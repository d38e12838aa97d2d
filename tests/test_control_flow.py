import asyncio
import builtins
import gc
import itertools
import pickle
import runpy
import traceback
import types
import weakref

import cloudpickle
import pytest
from backends import Eager, Symbol, Tracer, traced

import errwrap
from errwrap.passes import UNSET, Backend, control_flow
from errwrap.testing import assert_equivalent

both = pytest.mark.parametrize("backend", [Backend, Eager])


def staged(function, backend=Tracer):
    return errwrap.convert(
        function, passes=[control_flow(backend() if isinstance(backend, type) else backend)]
    )


def refusal(function, *arguments, backend=Tracer):
    converted = staged(function, backend)
    with pytest.raises(errwrap.UnsupportedError) as caught:
        result = converted(*arguments)
        if isinstance(result, types.GeneratorType):
            list(result)
    assert traceback.extract_tb(caught.tb)[-1].filename == __file__
    return caught.value


class Noisy:
    """Prints each time that its truth is tested or it is compared."""

    def __init__(self, name, truth):
        self.name, self.truth = name, truth

    def __bool__(self):
        print("bool", self.name)
        if self.truth is None:
            raise ValueError(self.name)
        return self.truth

    def __lt__(self, other):
        print("less", self.name, other.name)
        return Noisy(self.name + other.name, self.truth)


def noisy_triples(truths=(True, False)):
    return [tuple(map(Noisy, "abc", values)) for values in itertools.product(truths, repeat=3)]


def in_tests(a, b, c):
    if a and b or c:
        print(1)
    elif not (a or b) and c:
        print(2)
    if a < b < c or (b if c else a):
        print(3)
    while a and not b:
        break
    if [1 for _ in range(2) if c]:
        print(4)
    return [1 for _ in range(2) if a and b]


def in_values(a, b, c):
    print(not a, not (a and b))
    return (
        a and b or c,
        (a or b) and c,
        a or b or c,
        (a and b) and c,
        a < b < c,
        a < b < c < a,
        a if b or c else c,
    )


def in_odd_places(a, b, c):
    class Body:
        x = a or b
        if a and x:
            y = [a and b for _ in range(1)]

    names = sorted(name for name in vars(Body) if not name.startswith("__"))
    return names, [x for x in [a or b]], list(a if c else b for _ in "x"), (lambda d=a and c: d or b)()


def long_and_deep(a, b, c):
    if a or b or c or a or b or c or a or b:
        return a and b and c and a and b and c and a and b


@pytest.mark.parametrize("function", [in_tests, in_values, in_odd_places, long_and_deep])
def test_plain_values_are_tested_as_often_and_in_the_order_python_does(function):
    assert_equivalent(function, staged(function, Backend), *noisy_triples())


def test_a_failing_truth_test_is_where_python_puts_it():
    def branches(a, b, c):
        if a:
            pass
        while b < a:
            break
        if c < a:
            return b or c
        return a if b else c

    assert_equivalent(branches, staged(branches, Backend), *noisy_triples((True, False, None)))


CONDITIONS = [
    "not a",
    "a and b or c",
    "a < b or not c",
    "a < b < c or a",
    "(a if b else c) and a",
    "a or b or c",
]


@pytest.mark.parametrize(
    "use",
    [
        "if {}: return 1",
        "while {}: break",
        "assert {}",
        "assert not ({}), 'why'",
        "return 1 if ({}) else 2",
        "return ({}) or c",
        "return list(1 if {} else 2 for _ in 'x')",
        "return [1 for _ in 'x' if {}]",
        "if [1 for _ in 'x' if {}]: return 1",
        "return (d := 1) if ({}) else 2",
        "class Body:\n  if {}: pass",
        "match 1:\n  case 1 if {}: pass",
    ],
)
def test_each_part_of_a_condition_is_tested_once_and_fails_at_pythons_place(use, tmp_path):
    for number, condition in enumerate(CONDITIONS):
        path = tmp_path / f"condition{number}.py"
        path.write_text(f"def f(a, b, c):\n {use.format(condition)}\n")
        function = runpy.run_path(str(path))["f"]
        assert_equivalent(function, staged(function, Backend), *noisy_triples((True, False, None)))


@both
def test_a_loop_over_something_else_fails_where_python_does(backend):
    def loop(items):
        for a, b in items:
            if a > b:
                break
        return 0

    def failing():
        yield 1, 2
        raise KeyError("late")

    converted = staged(loop, backend)
    assert_equivalent(loop, converted, (5,), ([1],))
    with pytest.raises(KeyError, match="late"):
        converted(failing())


@both
def test_an_error_in_nested_blocks_has_plain_pythons_traceback(backend):
    def nested(n, zero):
        total = 0
        for i in range(n):
            while total < 10:
                if i > 0:
                    try:
                        total += 1 if i < 1 else i / zero
                    except ZeroDivisionError as error:
                        if n == 3:
                            raise
                        if n == 4:
                            raise KeyError(n) from error
                        if n == 5:
                            return nested(3, zero)
                        del zero
                        return zero
                break
        return total

    assert_equivalent(nested, staged(nested, backend), (1, 0), (3, 0), (4, 0), (5, 0), (6, 0), (3, "x"))


@both
def test_jumps_meet_with_and_finally_as_in_python(backend):
    class Swallow:
        def __enter__(self):
            print("in")

        def __exit__(self, kind, *_):
            print("out", kind)
            return True

    def jumps(n):
        for i in range(3):
            try:
                with Swallow():
                    if i == n:
                        return 1 / i
                    if i > n:
                        break
                print("after", i)
            except KeyError:
                pass
            else:
                print("else")
            finally:
                print("finally")
        else:
            return "done"
        return "broke"

    assert_equivalent(jumps, staged(jumps, backend), (-1,), (0,), (1,), (7,))


counter = 0


@both
def test_closures_globals_super_and_private_names(backend):
    class Base:
        def get(self):
            return 1

    class Child(Base):
        def get(self, n=0):
            global counter
            counter = __hidden = 0

            def bump():
                nonlocal __hidden
                __hidden += 1

            while __hidden < n:
                bump()
                counter += n > 1 and super().get()
            label: str = "x"
            return __hidden, counter, label

    converted = staged(Child.get, backend)
    assert [converted(Child(), n) for n in range(4)] == [Child().get(n) for n in range(4)]


def test_generators_coroutines_and_locals_are_untouched_by_plain_values():
    def generator(n):
        while (n := n - 1) > 0:
            if n % 2 and (yield n):
                continue
            yield sorted(locals())
        return n

    async def coroutine(n):
        for i in range(n):
            if i > 1:
                return i and await asyncio.sleep(0, "late")

    async def ticks(n):
        if n > 1:
            return
        yield n

    for function in (generator, coroutine, ticks):
        assert_equivalent(function, staged(function, Backend), (1,), (5,))


def test_no_temporary_keeps_a_value_alive():
    def items():
        try:
            yield from range(5)
        finally:
            print("closed")

    def loop(make):
        for item in items():
            if item == 2:
                break
        print("after the loop")
        if make():
            print("in the branch")

    class Brief:
        def __del__(self):
            print("freed")

    assert_equivalent(loop, staged(loop, Backend), (Brief,))


def test_a_staged_call_leaves_no_reference_cycle():
    class Value:
        pass

    def choose(value, n):
        for i in range(n):
            if i > 1:
                return None
        return value and None

    converted, value = staged(choose, Eager), Value()
    alive = weakref.ref(value)
    gc.disable()
    try:
        converted(value, 3)
        del value
        assert alive() is None
    finally:
        gc.enable()


def test_state_holds_the_changed_variables_that_are_used_later_sorted_by_name():
    def total(n):
        z, a, untouched = 5, 0, 9
        for i in range(n):
            square = i * i
            a += square
            z -= 1
        return z, a, untouched

    backend = Eager()
    assert staged(total, backend)(3) == (2, 5, 9)
    assert backend.calls == [("for", (0, 5))]


def test_an_early_return_is_one_choice_between_two_results():
    def sign(x):
        if x < 0:
            return -1
        doubled = x * 2
        return doubled

    backend = Eager()
    assert staged(sign, backend)(4) == 8
    assert backend.calls == [("cond", (UNSET,))]


def test_a_test_that_becomes_staged_later_is_evaluated_once_a_round():
    def countdown(n):
        while print("test") or (n if n > 2 else n > 0):
            n -= 1
        return n

    def later(x):
        n = rounds = 0
        while n < 5:
            n, rounds = n + (x if rounds > 1 else 1), rounds + 1
        return n, rounds

    assert_equivalent(countdown, staged(countdown, Eager), (5,))
    assert [traced(staged(later), 1)(x) for x in (1, 2, 9)] == [later(x) for x in (1, 2, 9)]


def test_one_traced_branch_does_not_see_what_the_other_assigned():
    def choose(x):
        scale = 2
        if x > 0:
            scale = 100
            y = x * scale
        else:
            y = x * scale
        return y

    assert [traced(staged(choose), 1)(x) for x in (1, -1)] == [100, -2]


def test_attributes_items_and_variables_that_closures_assign_are_carried():
    class Slotted:
        __slots__ = ("low",)

    def count(x):
        box, table, slotted, key, calls = types.SimpleNamespace(n=0), {"k": [0]}, Slotted(), "k", 0
        slotted.low = 0

        def bump():
            nonlocal calls
            calls += 1

        while box.n < x:
            box.n += 1
            scratch = {}
            scratch["n"] = box.n
            if scratch["n"] > 2:
                table[key][0] += 10
                bump()
            else:
                slotted.low += 1
        return box.n, table["k"][0], slotted.low, calls

    assert [traced(staged(count), 1)(x) for x in (0, 2, 5)] == [count(x) for x in (0, 2, 5)]


def one_sided(x):
    if x > 0:
        y = 1
    return y


def set_in_loop(x):
    while x > 0:
        x, last = x - 1, x
    return last


def yields(x):
    if x > 0:
        yield x


def yields_after_a_jump(x):
    for i in [1, 2]:
        if x > i:
            continue
        yield i


def stores_in_a_loop(x):
    counts = [0]
    for _ in x if isinstance(x, Symbol) else range(x):
        counts[len(counts) - 1] += 1
    return counts


def deletes(x):
    table = {"a": 1}
    if x > 0:
        del table["a"]
    return len(table)


def drains(x):
    items = iter([1, 2, 3])
    for i in items:
        if i > x:
            break
    return list(items)


def swallows(x):
    try:
        if x > 0:
            y = 1
        return y
    except Exception:
        return -1


def overrules(x):
    n = 0
    try:
        if x > 0:
            return 1
        n = 5
    finally:
        return n  # noqa: B012


def filters(x):
    return [i for i in [1, 2] if i < x]


def stores(x):
    rows = [[0], [0]]
    if x > 0:
        rows[len(rows) - 1][0] = 1
    return rows


def falls_off(x):
    if x > 0:
        return 1


def endless(x):
    for i in itertools.count():
        if x > i:
            break


def in_a_class(x):
    class Body:
        if x > 0:
            y = 1


def in_a_case(x):
    match x:
        case _ if x > 0:
            return 1


@pytest.mark.parametrize(
    ("function", "named", "line"),
    [
        (one_sided, "`y` is set in only one branch", "if x > 0:"),
        (set_in_loop, "`last` is set only inside a staged loop", "while x > 0:"),
        (yields, "`yield`", "yield x"),
        (yields_after_a_jump, "`yield`", "yield i"),
        (stores_in_a_loop, "`counts[len(counts) - 1]`", "counts[len"),
        (deletes, "`table['a']`", "del table"),
        (drains, "use up this iterator", "for i in items"),
        (swallows, "`y` is set in only one branch", "if x > 0:"),
        (overrules, "`finally` that itself jumps", "if x > 0:"),
        (filters, "filter a comprehension", "return [i for"),
        (stores, "`rows[len(rows) - 1][0]`", "rows[len"),
        (falls_off, "reaches its end", "def falls_off"),
        (endless, "more than 1000 items", "for i in"),
        (in_a_class, "class body", "if x > 0:"),
        (in_a_case, "`case`", "case _ if"),
    ],
)
def test_what_cannot_be_staged_is_refused_at_its_line_and_only_when_staged(function, named, line):
    error = refusal(function, Symbol())
    assert named in str(error) and "hint: " in str(error)
    assert error.text.strip().startswith(line)
    assert_equivalent(function, staged(function), (2,))


def test_a_backend_that_returns_another_shape_is_named():
    class Broken(Eager):
        def cond(self, predicate, then, orelse, state):
            return None

    with pytest.raises(TypeError, match=r"cond\(\) must return a state of length 1, not None"):
        staged(lambda x: 1 if x > 0 else 2, Broken)(1)
    with pytest.raises(TypeError, match="an instance of a Backend subclass, not the class Eager"):
        control_flow(Eager)


def test_staging_does_not_call_a_builtin_that_the_program_has_replaced(monkeypatch):
    def total(n):
        result = 0
        for i in range(n):
            if i > 1 and i != 5:
                break
            result += 1
        return result

    converted, calls = staged(total, Eager), []
    with monkeypatch.context() as patch:
        for builtin in (len, sorted, next):
            patch.setattr(builtins, builtin.__name__, lambda *a, f=builtin: calls.append(f) or f(*a))
        outcome = converted(4), calls.copy()
    assert outcome == (2, [])


def test_a_staged_function_survives_cloudpickle():
    def clipped(x):
        for i in range(3):
            if i > x:
                return i
        return None

    assert pickle.loads(cloudpickle.dumps(staged(clipped, Eager)))(1) == 2


def test_generated_code_grows_linearly_with_depth(tmp_path):
    def size(depth):
        lines = [
            f"{' ' * (level + 1)}if x > {level} and y:\n{' ' * (level + 2)}y += 1" for level in range(depth)
        ]
        path = tmp_path / f"depth{depth}.py"
        path.write_text("def f(x, y):\n" + "\n".join(lines) + f"\n{' ' * (depth + 1)}return x\n return y\n")
        return len(errwrap.generated_source(staged(runpy.run_path(str(path))["f"])).split())

    assert size(40) - size(20) <= 2.1 * (size(20) - size(10))


def assigns_in_operands(x):
    y = z = 0
    first = x > 0 and (y := x * 2) > 4 and (z := (y := y + 1)) > 7
    if x < 9 and (fresh := x + 1) > 2:
        z += fresh
    return first, y, z, [(y := i) if x > i else 0 for i in (1, 2)][1], y


def calls_closures(x):
    n = 0

    def bump():
        nonlocal n
        n += 1
        return 1

    def sibling():
        if x > 2:
            bump()

    sibling()
    return (bump() if x > 0 else 0), x > 3 and bump(), 0 < x < bump() + 3, n


def leaves_a_traced_loop(x):
    a = 0
    if x > 0:
        if len("plain"):
            while a < x:
                b = a = a + 1
            while x > 0:
                b, x = x, x - 1
                a = b
            return 2
    return a + 1


@pytest.mark.parametrize("function", [assigns_in_operands, calls_closures, leaves_a_traced_loop])
def test_what_operands_and_closures_assign_is_carried(function):
    inputs = [(x,) for x in (-1, 1, 3, 4, 10)]
    assert [traced(staged(function), 1)(*x) for x in inputs] == [function(*x) for x in inputs]
    for backend in (Backend, Eager):
        assert_equivalent(function, staged(function, backend), *inputs)


def test_a_handler_does_not_run_for_a_branch_that_was_only_traced():
    def guarded(x):
        try:
            if x > 3:
                raise ValueError("too big")
            return 1
        except ValueError:
            return 2

    with pytest.raises(ValueError, match="too big") as caught:
        staged(guarded)(Symbol())
    assert "whatever the staged value" in caught.value.__notes__[0]
    assert traceback.extract_tb(caught.tb)[-1].line == 'raise ValueError("too big")'
    assert_equivalent(guarded, staged(guarded, Eager), (2,), (5,), ("x",))
