"""The rebuilt function differs from the original only by what the passes did."""

import asyncio
import copy
import dis
import inspect
import pickle
import sys
import types

import cloudpickle
import pytest
from support import CONVERTERS, WITHOUT_HELPERS, converter, failure, load, python

import errwrap

every_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
without_helpers = pytest.mark.parametrize("convert", WITHOUT_HELPERS.values(), ids=WITHOUT_HELPERS)


@every_converter
def test_closure_cells_are_shared_even_when_empty(convert):
    count = 0

    def bump():
        nonlocal count
        count += 1
        return count + later

    converted = convert(bump)
    assert type(failure(converted)) is NameError
    later = 10
    assert (converted(), bump(), count) == (12, 13, 3)
    assert all(ours is theirs for ours, theirs in zip(converted.__closure__, bump.__closure__, strict=True))


@every_converter
def test_globals_are_live_and_nothing_is_left_behind(tmp_path, convert):
    space = load(tmp_path, "def bump():\n    global count\n    count += 1\n    return count * rate\n")
    convert(space["bump"])
    before = set(space), set(sys.modules), list(tmp_path.iterdir())
    converted = convert(space["bump"])
    assert type(failure(converted)) is NameError
    assert (set(space), set(sys.modules), list(tmp_path.iterdir())) == before
    space.update(count=1, rate=3)
    assert (converted(), space["count"]) == (6, 2)
    assert converted.__globals__ is space


@every_converter
def test_super_the_class_cell_and_private_names(convert):
    class Boat:
        def parts(self):
            return ["hull"]

    class _Yacht(Boat):
        __sails = 2

        @convert
        def parts(self, __extra=1, *, __more=3):
            if self:
                self.__seen = __total = self.__sails + __extra + __more
            return [*super().parts(), __class__.__name__, __total]

    yacht = _Yacht()
    assert yacht.parts() == ["hull", "_Yacht", 6]
    assert vars(yacht) == {"_Yacht__seen": 6}


@every_converter
def test_defaults_and_annotations_are_not_evaluated_again(convert):
    evaluated = []

    def note(value):
        evaluated.append(value)
        return value

    class Kettle:
        LITRES = [2]

        def fill(self, a: note(int) = note(LITRES), /, *b: str, c=note("-"), d, **e) -> note(list):  # noqa: B008
            return [a, b, c, d, e]

    signature = inspect.signature(Kettle.fill)
    converted = convert(Kettle.fill)
    assert inspect.signature(converted) == signature
    assert len(evaluated) == 4
    assert converted(None, d=1)[0] is Kettle.LITRES
    assert converted(None, 1, 2, c=3, d=4, f=5) == [1, (2,), 3, 4, {"f": 5}]
    assert str(failure(converted)) == str(failure(Kettle.fill))


@every_converter
def test_attributes_set_after_the_definition(convert):
    def plain(a, b=1, *, c=2):
        """Before."""
        return a + b + c

    plain.__defaults__, plain.__kwdefaults__, plain.__annotations__ = (10, 20), {"c": 30}, {"a": int}
    plain.__name__, plain.__qualname__, plain.__module__, plain.__doc__ = "n", "q.n", "m", "After."
    plain.extra = []
    converted = convert(plain)
    assert converted() == 60 and converted.extra is plain.extra
    for name in ("name", "qualname", "module", "doc", "annotations", "defaults", "kwdefaults", "dict"):
        assert getattr(converted, f"__{name}__") == getattr(plain, f"__{name}__")
    converted.__kwdefaults__, converted.__annotations__["b"], converted.more = {"c": 0}, str, 1
    assert (plain(), plain.__annotations__, list(vars(plain))) == (60, {"a": int}, ["extra"])


@every_converter
def test_names_docs_and_source_of_nested_definitions(convert):
    def outer(n):
        """Outer."""
        if n:

            def helper():
                """Helper."""

            class Inner:
                """Inner."""

                def method(self):
                    """Method."""

        return [helper, Inner, Inner.method, lambda: 1, (x for x in ())]

    def described(things):
        return [(x.__name__, x.__qualname__, x.__doc__, getattr(x, "__firstlineno__", 0)) for x in things]

    converted = convert(outer)
    assert described([converted, *converted(1)]) == described([outer, *outer(1)])
    assert inspect.getsource(converted) == inspect.getsource(outer)
    assert inspect.getsource(converted(1)[2]) == inspect.getsource(outer(1)[2])


def test_a_definition_copied_into_a_helper_keeps_its_qualified_name():
    def twice(node, ctx):
        helper, _ = ctx.outline(copy.deepcopy(node.body))
        node.body.insert(0, helper)
        return node

    def make():
        return lambda: 0

    assert converter(twice)(make)().__qualname__ == make().__qualname__


def test_code_put_at_the_top_does_not_displace_a_docstring():
    class Prologue(errwrap.Converter):
        def visit_FunctionDef(self, node):
            self.generic_visit(node)
            node.body[:0] = self.ctx.template("len('')")
            return node

    @converter(Prologue)
    def outer():
        """Outer."""

        def inner():
            """Inner."""

        return inner

    assert (outer.__doc__, outer().__doc__) == ("Outer.", "Inner.")


@every_converter
def test_a_string_result_is_no_docstring(convert):
    def greet():
        return "hello"

    assert convert(greet).__doc__ is convert(lambda: "hello").__doc__ is None


@every_converter
def test_future_flags(tmp_path, convert):
    text = """
        from __future__ import annotations
        def outer(n: Missing = 1):
            def inner(m: list[Missing], k: 1 + 2 = 3) -> Missing: ...
            return inner
    """
    outer = load(tmp_path, text)["outer"]
    converted = convert(outer)
    assert converted.__code__.co_flags == outer.__code__.co_flags
    assert converted.__annotations__ == {"n": "Missing"}
    assert converted().__annotations__["m"] == "list[Missing]" or convert not in WITHOUT_HELPERS.values()
    assert converted().__annotations__["return"] == "Missing"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters are new in 3.12")
@every_converter
def test_type_parameters(tmp_path, convert):
    text = """
        def pick[T: int, *Ts](a: T) -> T:
            def inner[U](b: U): return T, U
            class Box[V]: pass
            type Pair[W] = tuple[T, W]
            return T, inner, Box, Pair
    """
    pick = load(tmp_path, text)["pick"]
    converted = convert(pick)
    assert converted.__type_params__ == pick.__type_params__
    parameter, inner, box, pair = converted(1)
    assert parameter is inner(1)[0] is pair.__value__.__args__[0] is converted.__annotations__["a"]
    assert (inner.__qualname__, box.__qualname__) == ("pick.<locals>.inner", "pick.<locals>.Box")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="lazy annotations are new in 3.14")
@every_converter
def test_lazy_annotations_stay_lazy(tmp_path, convert):
    from annotationlib import Format, get_annotations

    space = load(tmp_path, "def f(a: Later):\n    def g(b: Later): pass\n    return g\n")
    converted = convert(space["f"])
    for function in (converted, converted(1)):
        assert list(get_annotations(function, format=Format.STRING).values()) == ["Later"]
        (reference,) = get_annotations(function, format=Format.FORWARDREF).values()
        assert reference.__forward_arg__ == "Later"
    space["Later"] = int
    assert converted.__annotations__ == {"a": int}


@every_converter
def test_generators_and_coroutines(convert):
    @convert
    def echo():
        try:
            received = yield 1
            yield received + 1
        except KeyError:
            return 3

    @convert
    async def numbers():
        yield 1 + 1

    @convert
    @types.coroutine
    def pause():
        yield
        return 1

    @convert
    async def total():
        return await pause() + sum([number async for number in numbers()])

    assert inspect.isgeneratorfunction(echo) and inspect.isasyncgenfunction(numbers)
    assert inspect.iscoroutinefunction(total)
    generator = echo()
    assert (next(generator), generator.send(1), failure(generator.throw, KeyError()).value) == (1, 2, 3)
    assert asyncio.run(total()) == 3


@pytest.mark.parametrize("name", ["untouched", "touched", "lambdas", "blocks"])
def test_locals_holds_only_the_users_names(name):
    def booking(guest):
        for night in range(2):
            if night:
                break
        try:
            divmod(1, 0)
        except ZeroDivisionError:
            paid = False
        return dict(locals())

    assert CONVERTERS[name](booking)("g") == booking("g")


@every_converter
def test_each_expression_is_evaluated_once(convert):
    def draw(deck):
        assert (card := deck.pop()) > 0
        assert card != (following := deck.pop())
        return card, following, deck

    assert convert(draw)([1, 2, 3, 4]) == (4, 3, [1, 2])


@without_helpers
def test_the_same_recursion_depth(convert):
    def depth():
        try:
            return "." + depth()
        except RecursionError:
            return ""

    expected = depth()
    depth = convert(depth)
    assert depth() == expected


@without_helpers
def test_calls_are_specialised_as_for_the_plain_function(convert):
    if sys.gettrace():
        pytest.skip("traced code is not specialised")

    def add(a, b=1):
        return a + b

    def operations(function):
        loop = eval("lambda f: [f(1), f(1, 2)]")
        for _ in range(100):
            loop(function)
        return [instruction.opname for instruction in dis.get_instructions(loop, adaptive=True)]

    assert operations(convert(add)) == operations(add)


@errwrap.convert
def square(n):
    return n * n


def test_pickle_by_name():
    assert pickle.loads(pickle.dumps(square)) is square


def test_cloudpickle_into_a_fresh_process(tmp_path):
    text = """
        def scaler(factor):
            def ratio(n: int = 0, *, extra=0):
                if factor:
                    return factor / n + extra
            return ratio
    """
    plain = load(tmp_path, text)["scaler"](6)
    path = tmp_path / "functions.pickle"
    path.write_bytes(cloudpickle.dumps([plain, *(convert(plain) for convert in CONVERTERS.values())]))
    check = f"""if 1:
        import inspect, pickle
        from support import failure, places
        plain, *converted = pickle.load(open({str(path)!r}, "rb"))
        for function in converted:
            assert function(2) == 3 and inspect.signature(function) == inspect.signature(plain)
            # cloudpickle may not keep the name of the file.
            ours, theirs = ([place[1:] for place in places(failure(f))] for f in (function, plain))
            assert ours == theirs
        print(len(converted))
    """
    result = python("-c", check)
    assert result.stdout == f"{len(CONVERTERS)}\n", result.stderr


@every_converter
def test_the_code_can_be_hashed_and_disassembled(convert, capsys):
    def ratio(n):
        try:
            return 1 / n
        finally:
            n = [None]

    code = convert(ratio).__code__
    assert hash(code) == hash(code.replace())
    assert len(list(code.co_positions())) == len(code.co_code) // 2
    dis.dis(code)
    assert "RERAISE" in capsys.readouterr().out


def test_a_bound_object_need_not_be_hashable():
    table = {"key": []}

    def use_table(node, ctx):
        node.body[0].value = ctx.bind(table)
        return node

    def lookup():
        return None

    converted = converter(use_table)(lookup)
    assert converted() is table
    assert converted.__code__ in {converted.__code__}
