"""The steps by hand, composition, the cache, threads and depth."""

import ast
import functools
import gc
import inspect
import pickle
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import gast
import pytest
from pass_kit import COPIERS, Replace, failure, load, rebuild, snippet, touch

import errwrap

NESTED = """
def f(x):
    "Doc."
    async def task():
        pass
    class C:
        def method(self):
            "Only a docstring."
    def inner():
        return 1 / x
    return inner()
"""


def handlers(tree):
    """For each definition, how many try statements are directly in its body."""
    names = ("FunctionDef", "AsyncFunctionDef")
    definitions = [node for node in ast.walk(tree) if type(node).__name__ in names]
    return {node.name: [type(item).__name__ for item in node.body].count("Try") for node in definitions}


@pytest.mark.parametrize("dialect", [ast, gast])
def test_transform_wraps_each_user_body_once(tmp_path, dialect):
    f = load(tmp_path, NESTED).f
    node, ctx = errwrap.parse(f)
    node = errwrap.to_gast(node) if dialect is gast else node
    node.body.insert(1, dialect.parse("def helper(): pass").body[0])
    node = errwrap.transform(errwrap.transform(node, ctx), ctx)
    assert isinstance(node, dialect.FunctionDef)
    assert handlers(node) == {"f": 1, "helper": 0, "task": 1, "method": 1, "inner": 1}
    assert dialect.get_docstring(node) == "Doc."
    new = errwrap.build(node, ctx)
    assert (new(2), failure(new, 0)) == (0.5, failure(f, 0))


@pytest.mark.parametrize("dialect", [ast, gast])
@pytest.mark.parametrize("text", ["def f(x):\n    return x", "x = 1"])
def test_transform_leaves_nodes_without_origins(tmp_path, dialect, text):
    _, ctx = errwrap.parse(load(tmp_path, NESTED).f)
    for node in (dialect.parse(text), dialect.parse(text).body[0]):
        before = dialect.dump(node)
        assert dialect.dump(errwrap.transform(node, ctx)) == before


def test_transform_takes_a_part_or_a_module(tmp_path):
    node, ctx = errwrap.parse(load(tmp_path, NESTED).f)
    assert handlers(errwrap.transform(node.body[3], ctx)) == {"inner": 1}
    module = errwrap.transform(ast.Module([node], []), ctx)
    assert set(handlers(module).values()) == {1}
    assert errwrap.build(module, ctx)(4) == 0.25


def test_only_a_transformed_tree_has_its_tracebacks_rewritten(tmp_path):
    @errwrap.hide
    def run(thunk):
        return thunk()

    for text in ("def f(x):\n    return 1 / x", "f = lambda x: 1 / x"):
        f = load(tmp_path, text).f
        node, ctx = errwrap.parse(f)
        holder, field = (node, "body") if isinstance(node, ast.Lambda) else (node.body[0], "value")
        setattr(
            holder, field, ctx.expression("run(lambda: it)", run=ctx.bind(run), it=getattr(holder, field))
        )
        assert len(failure(errwrap.build(node, ctx), 0)[1]) == 3
        assert failure(errwrap.build(errwrap.transform(node, ctx), ctx), 0) == failure(f, 0)


def test_a_tree_builds_again_and_later_edits_reach_only_later_builds(tmp_path):
    node, ctx = errwrap.parse(load(tmp_path, "def f():\n    return 1").f)
    first = errwrap.build(errwrap.transform(node, ctx), ctx)
    second = errwrap.build(Replace(1, 2).visit(node), ctx)
    assert (first(), second(), errwrap.convert(first, passes=[touch])()) == (1, 2, 1)


@pytest.mark.parametrize("copier", COPIERS)
def test_passes_may_follow_transform(tmp_path, copier):
    f = load(tmp_path, NESTED).f
    new = errwrap.convert(f, passes=[errwrap.transform, COPIERS[copier]])
    assert failure(new, 0) == failure(f, 0)
    assert "__errwrap_source_map__" not in new.__code__.co_names


def test_what_a_pass_adds_to_the_handlers_statement_runs(tmp_path):
    ran = []
    node, ctx = errwrap.parse(load(tmp_path, "def f():\n    return 1").f)
    node = errwrap.transform(node, ctx)
    node.body[0].finalbody = ctx.template("add(0)", add=ctx.bind(ran.append))
    assert (errwrap.build(node, ctx)(), ran) == (1, [0])


@pytest.mark.parametrize("step", [errwrap.transform, errwrap.build])
def test_bad_arguments(tmp_path, step):
    node, ctx = errwrap.parse(load(tmp_path, NESTED).f)
    with pytest.raises(TypeError, match="expected an ast or gast node, not a tuple"):
        step((node, ctx), ctx)
    with pytest.raises(TypeError, match="expected the Context"):
        step(node, None)


def test_conversions_compose_in_order_and_leave_the_earlier_one(tmp_path):
    f = load(tmp_path, "d = lambda g: g\n@d\ndef f(x):\n    return 1 / x").f
    once = errwrap.convert(f, passes=[Replace(1, 2)])
    twice = errwrap.convert(once, passes=[Replace(2, 3)])
    assert (f(1), once(1), twice(1), errwrap.convert(twice)(1)) == (1, 2, 3, 3)
    assert failure(twice, 0) == failure(f, 0)
    assert twice.__code__.co_firstlineno == 2


@pytest.mark.parametrize("first", [[], [Replace(1, 1)], [rebuild]])
def test_what_a_converted_function_defines_converts_too(tmp_path, first):
    text = """
        def f(k):
            @(lambda g: g)
            def inner(x):
                return k + 1 / x
            class C:
                __p = 5
                def method(self, x):
                    return super().__sizeof__() and self.__p + 1 / x
            return inner, C().method, lambda x: 10 + 1 / x, lambda x: 20 + 1 / x
    """
    f = load(tmp_path, text).f
    for plain, made in zip(f(3), errwrap.convert(f, passes=first)(3), strict=True):
        new = errwrap.convert(made, passes=[Replace(1, 2)])
        assert (new(1), new.__qualname__) == (plain(1) + 1, plain.__qualname__)
        assert failure(new, 0) == failure(plain, 0)


def test_copies_that_cannot_be_told_apart_are_refused(tmp_path):
    def specialise(node, ctx):
        copy = COPIERS["deepcopy"](node.body[0].value, ctx)
        copy.body.value = 2
        node.body[0].value = ast.Tuple([node.body[0].value, copy], ast.Load())
        return node

    made = errwrap.convert(load(tmp_path, "def f():\n    return lambda: 1").f, passes=[specialise])()
    with pytest.raises(errwrap.ConversionError, match="cannot be told from another definition"):
        errwrap.convert(made[1], passes=[touch])


def test_a_generated_helper_is_refused(tmp_path):
    def defer(node, ctx):
        node.body[0].value = ctx.expression("lambda: it", it=node.body[0].value)
        return node

    helper = errwrap.convert(load(tmp_path, "def f():\n    return 1").f, passes=[defer])()
    with pytest.raises(errwrap.ConversionError, match="helper that the pass defer generated in f"):
        errwrap.convert(helper)


def adder(n):
    def add(x, step=n):
        return x + n + step + 1

    return add


def test_a_closure_is_compiled_once():
    runs = []

    def make(n):
        def count(node, ctx):
            runs.append(0)
            return node

        return errwrap.convert(adder(n), passes=[count, Replace(1, 100), functools.partial(touch)])

    for n in range(4):
        assert make(n)(0) == 2 * n + 100
        gc.collect(0)
    assert runs == [0]


def test_passes_with_other_settings_are_not_taken_for_the_same():
    class Number(ast.NodeTransformer):
        def __init__(self, start):
            self.next = start

        def visit_Constant(self, node):
            self.next += 1
            return ast.Constant(self.next)

    def by_closure(n):
        return lambda node, ctx: Replace(1, n).visit(node)

    def by_function(node, ctx):
        return Replace(1, ctx.function.__defaults__[0] + 1).visit(node)

    def by_runtime(node, ctx):
        node.body[0].value = snippet("value")
        return node

    for n in range(3):
        for a_pass in (Number(n), Replace(1, n + 1), by_closure(n + 1)):
            assert errwrap.convert(adder(0), passes=[a_pass])(0) == n + 1
        assert errwrap.convert(adder(n), passes=[by_function])(0) == 3 * n + 1
        assert errwrap.convert(adder(0), passes=[by_runtime], runtime={"value": n})(0) == n


def holding_passes(function):
    class Local(ast.NodeTransformer):
        def visit_Name(self, node):
            return function and node

    return [
        {"passes": [touch]},
        {"passes": [Local]},
        {"passes": [lambda node, ctx: function and node]},
        {"passes": [touch], "runtime": {"original": [function]}},
        {"passes": [lambda node, ctx: ctx.bind(function) and node]},
    ]


@pytest.mark.parametrize("index", range(5))
def test_no_cache_keeps_a_dead_function(index):
    function = adder(1)
    references = [
        weakref.ref(function),
        weakref.ref(errwrap.convert(function, **holding_passes(function)[index])),
    ]
    del function
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_no_cache_keeps_a_dead_module(tmp_path):
    text = """
        import ast, errwrap
        class Same(ast.NodeTransformer):
            def visit_Name(self, node):
                return ast.Name(node.id, node.ctx)
        def make(n):
            return errwrap.convert(lambda: n, passes=[Same, lambda node, ctx: node])
    """
    module = load(tmp_path, text)
    code = weakref.ref(module.make(1).__code__)
    function = weakref.ref(module.make)
    del module
    gc.collect()
    assert (function(), code()) == (None, None)


def test_threads_share_passes_and_snippets(tmp_path):
    shared = snippet("scale(1)")

    class Scale(errwrap.Converter):
        def visit_Constant(self, node):
            return ast.BinOp(shared, ast.Mult(), ast.Constant(int(self.ctx.name[1:])))

    module = load(tmp_path, "".join(f"def f{n}(x):\n    return 1 / x\n" for n in range(40)))
    jit = errwrap.convert(passes=[Scale()], runtime={"scale": lambda n: 2 * n})
    start = threading.Barrier(4)

    def work(_):
        start.wait()
        return [
            (jit(f := getattr(module, f"f{n}"))(1), failure(jit(f), 0) == failure(f, 0)) for n in range(40)
        ]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(4))) == [[(2 * n, True) for n in range(40)]] * 4
    finally:
        sys.setswitchinterval(interval)


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    arms = "".join(f"    elif x == {n}:\n        return 1 / (x - 799)\n" for n in range(1, 800))
    return load(tmp_path_factory.mktemp("deep"), f"def f(x):\n    if x == 0:\n        return 0\n{arms}").f


class Returns(errwrap.Converter):
    def visit_Return(self, node):
        return self.ctx.template("return value", value=node.value)


@pytest.mark.parametrize("passes", [[], [Returns], [errwrap.gast_pass(Returns)], [errwrap.transform]])
def test_800_branches(branches, passes):
    new = errwrap.convert(errwrap.convert(branches, passes=passes), passes=[touch])
    assert failure(new, 799) == failure(branches, 799)
    assert errwrap.generated_source(new).count("elif") == 799


def test_too_deep_for_a_pass(branches):
    with pytest.raises(errwrap.PassError, match="NodeTransformer ran out of stack: f is nested too deeply"):
        errwrap.convert(branches, passes=[ast.NodeTransformer])


def test_too_deep_for_python(tmp_path):
    def deepen(node, ctx):
        for _ in range(40_000):
            node.body[0].value = ast.UnaryOp(ast.USub(), node.body[0].value)
        return node

    with pytest.raises(errwrap.ConversionError, match="f is nested too deeply for Python"):
        errwrap.convert(load(tmp_path, "def f(x):\n    return x").f, passes=[deepen])


def test_the_function_keeps_what_its_def_gave_it(tmp_path):
    text = """
        tickets = iter(range(9))
        class Base:
            def m(self): return "base"
        class C(Base):
            SIZE, __code = 2, 17
            def m(self, a: next(tickets) = SIZE, *rest, b=next(tickets)):
                if False:
                    never = 1
                return super().m(), self.__code, a, b, sorted(locals()), never if rest else None
    """
    module = load(tmp_path, text)
    plain = module.C.m
    signature, expected = inspect.signature(plain), plain(module.C())
    new = errwrap.convert(plain, passes=[rebuild])
    assert (new(module.C()), inspect.signature(new), next(module.tickets)) == (expected, signature, 2)
    assert failure(new, module.C(), 1, 1) == failure(plain, module.C(), 1, 1)


def refuse(node, ctx):
    ctx.error(node.body[0], "no", hint="do not")
    return node


@pytest.mark.parametrize("a_pass", [refuse, lambda node, ctx: 1 / 0, lambda node, ctx: None])
def test_fallback_covers_any_conversion_error(a_pass):
    with pytest.warns(errwrap.ConversionWarning, match="left unconverted") as caught:
        assert errwrap.convert(adder, passes=[a_pass], fallback=True) is adder
    assert len(caught) == 1


def test_errors_pickle():
    errors = [
        errwrap.SourceMismatchError("m"),
        errwrap.UnsupportedValueError("m"),
        errwrap.ConversionWarning("m"),
    ]
    for target, passes in [(eval("lambda: 0"), []), (adder, [refuse]), (adder, [lambda node, ctx: None])]:
        with pytest.raises(errwrap.ConversionError) as caught:
            errwrap.convert(target, passes=passes)
        errors.append(caught.value)
    for error in errors:
        error.add_note("a note")
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.args, vars(copy)) == (
            type(error),
            str(error),
            error.args,
            vars(error),
        )
