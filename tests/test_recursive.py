import abc
import ast
import asyncio
import collections
import contextlib
import dataclasses
import enum
import functools
import gc
import importlib
import json
import sys
import warnings
import weakref

import attrs
import cloudpickle
import pytest
from projects import Mark, NoWhile, failure, python, write

import errwrap


def deep(function, *passes, **options):
    return errwrap.convert(function, passes=passes or [Mark], recursive=True, **options)


def call(function, *args, **kwargs):
    return function(*args, **kwargs)


def leaf(suffix="", *, more=""):
    return "mark" + suffix + more


def middle():
    return leaf()


class Box:
    def __init__(self):
        self.label = "mark"

    def method(self):
        return leaf()

    def __call__(self):
        return "mark"

    @classmethod
    def of_class(cls):
        return "mark"

    @staticmethod
    def static():
        return "mark"


class Child(Box):
    def __init__(self):
        super().__init__()

    def method(self):
        return super().method()


def recorder():
    names = []

    def record(node, ctx):
        names.append(ctx.name)
        return node

    return names, record


@pytest.mark.parametrize(
    "callee",
    [
        middle,
        middle.__call__,
        lambda: "mark",
        Box().method,
        Child().method,
        Box.of_class,
        Box.static,
        Box(),
        functools.partial(leaf, "", more=""),
        functools.partial(Box()),
    ],
)
def test_each_kind_of_callee(callee):
    assert deep(call)(callee) == "mark!"
    assert callee() == "mark"


def test_constructors():
    class Meta(type):
        def __call__(cls):
            return super().__call__()

    class Ruled(Box, metaclass=Meta):
        pass

    class Allocated:
        def __new__(cls):
            self = super().__new__(cls)
            self.label = "mark"
            return self

    class Mixed(KeyError, OSError):
        def __init__(self):
            self.label = "mark"

    converted = deep(call)
    for kind in (Box, Child, Ruled, Allocated, Mixed):
        made = converted(kind)
        assert (type(made), made.label, kind().label) == (kind, "mark!", "mark")
    assert converted(functools.partial(Box)).label == "mark!"


def test_new_decides_which_init_runs():
    class Factory:
        def __new__(cls, made):
            return object.__new__(Special) if made is None else made

        def __init__(self, made):
            raise AssertionError

    class Special(Factory):
        def __init__(self, made):
            self.label = "mark"

    assert deep(call)(Factory, 3) == 3
    assert deep(call)(Factory, made=None).label == "mark!"


class Abstract(abc.ABC):
    @abc.abstractmethod
    def __init__(self): ...


class Returns:
    def __init__(self):
        return 1


class Raises:
    def __init__(self, kind):
        raise kind("from __init__")


def chained(box):
    # fmt: off
    return (box
            .method(
                1))
    # fmt: on


@pytest.mark.parametrize(
    "arguments",
    [
        (leaf, 1),
        (leaf, 1, 2),
        (Box, 1),
        (Abstract,),
        (Returns,),
        (Raises, StopIteration),
        (Raises, AttributeError),
        (None,),
        (json.loads, "{"),
        (chained, Box()),
        (chained, None),
    ],
)
def test_failures_are_pythons_own(arguments):
    assert failure(deep(call), *arguments) == failure(call, *arguments)


def test_no_frame_stands_between_caller_and_callee():
    callers = []

    class Watched:
        def __new__(cls):
            callers.append(sys._getframe(1).f_code.co_name)
            return super().__new__(cls)

        def __init__(self):
            callers.append(sys._getframe(1).f_code.co_name)

        def __call__(self):
            warnings.warn("old", stacklevel=2)

    def root():
        Watched()()

    with pytest.warns(UserWarning) as caught:
        deep(root)()
    assert callers == ["root", "root"]
    assert (caught[0].filename, caught[0].lineno) == (__file__, root.__code__.co_firstlineno + 1)


def test_builtins_that_read_the_frame():
    def root(x):
        return sorted(locals()), dir(), eval("x"), globals()["__name__"]

    assert deep(root)(1) == root(1)


def test_generators_and_coroutines():
    def items():
        yield leaf()

    async def fetch():
        return next(items())

    async def root():
        return await fetch()

    assert asyncio.run(deep(root)()) == "mark!"


def test_each_callee_is_converted_once():
    def make(n):
        return lambda: n

    def down(n):
        return n and down(n - 1)

    closures = [make(1), make(2)]

    def root(n):
        return [down(3), *[closure() for closure in closures], n and root(0)]

    names, record = recorder()
    converted = deep(root, record)
    assert converted(1) == converted(1) == root(1)
    assert names == ["root", "down", "<lambda>"]


def test_passes_are_not_applied_twice():
    already = errwrap.convert(middle, passes=[Mark])
    others = [errwrap.convert(leaf, passes=[Mark]), errwrap.convert(leaf), deep(middle)]

    def root():
        def nested():
            return "mark"

        return [nested(), (lambda: "mark")(), already(), *[other() for other in others]]

    assert deep(root)() == ["mark!"] * 6


@pytest.mark.parametrize("callee", [leaf, lambda suffix="", *, more="": "mark" + suffix + more])
def test_a_callee_is_called_as_it_is_now(callee, monkeypatch):
    converted = deep(call)
    assert converted(callee) == converted(callee) == "mark!"
    monkeypatch.setattr(callee, "__defaults__", ("a",))
    assert converted(callee) == "mark!a"
    monkeypatch.setattr(callee, "__kwdefaults__", {"more": "b"})
    assert converted(callee) == "mark!ab"
    monkeypatch.setattr(callee, "__code__", (lambda x: "marked").__code__)
    assert converted(callee) == "marked!"


def test_a_pass_that_reads_the_function_runs_for_each_closure():
    def inline_default(node, ctx):
        if ctx.name == "<lambda>":
            node.body = ast.Constant(ctx.function.__defaults__[0])
        return node

    converted = deep(call, inline_default)
    closures = [lambda n=n: None for n in (1, 2)]
    assert [converted(closure) for closure in closures * 2] == [1, 2, 1, 2]


@pytest.mark.filterwarnings("error")
def test_libraries_and_generated_members_are_called_as_they_are():
    @dataclasses.dataclass
    class Data:
        x: int

    @attrs.define
    class Attrs:
        x: int

    @errwrap.hide
    def hidden():
        return "mark"

    pair, colour = collections.namedtuple("Pair", "x"), enum.Enum("Colour", "RED")

    def root():
        return json.dumps(attrs.asdict(Attrs(1))), Data(1).__repr__(), pair(1), colour(1), hidden()

    names, record = recorder()
    assert deep(root, record, Mark)() == root()
    assert names == ["root"]


def test_only_the_functions_own_installed_package(tmp_path, monkeypatch):
    files = {
        "own_package/__init__.py": "from . import b\nimport other_package as o\nf = lambda: (b.g(), o.g())",
        "own_package/b.py": "def g(): return 'mark'",
        "other_package.py": "def g(): return 'mark'",
    }
    write(tmp_path / "site-packages", files)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    assert deep(importlib.import_module("own_package").f)() == ("mark!", "mark")


def test_opting_out():
    @errwrap.do_not_convert
    def skipped():
        return "mark", leaf()

    assert deep(call)(skipped) == ("mark", "mark")
    with pytest.raises(TypeError, match="not the class Box"):
        errwrap.do_not_convert(Box)


def test_wrapped_callees():
    def logged(function):
        return functools.wraps(function)(lambda: function())

    @contextlib.contextmanager
    def manager():
        yield "mark"

    dispatched = functools.singledispatch(lambda x: None)
    dispatched.register(int, lambda x: "mark")
    wrapped = logged(leaf)

    def root():
        with manager() as value:
            return value, wrapped(), dispatched(1)

    assert deep(root)() == ("mark!",) * 3


def test_a_function_behind_a_librarys_wrapper_is_reported_once():
    cached, converted = functools.cache(leaf), deep(call)
    with pytest.warns(errwrap.ConversionWarning, match="leaf is called through lru_cache") as caught:
        assert converted(cached) == converted(cached) == "mark"
    assert (len(caught), cached.cache_info().hits) == (1, 1)
    with warnings.catch_warnings(action="error"):
        assert deep(call)(functools.cache(errwrap.convert(leaf, passes=[Mark]))) == "mark!"


def loops():
    while False:
        pass
    return "mark"


def test_a_callee_that_cannot_be_converted_raises_at_the_call():
    converted = deep(call, NoWhile)
    for _ in range(2):
        kind, message, frames = failure(converted, loops)
        assert kind is errwrap.UnsupportedError and "while False:" in message
        assert [frame[1:3] for frame in frames] == [("call", call.__code__.co_firstlineno + 1)]
    with pytest.raises(errwrap.SourceUnavailableError) as caught:
        converted(eval("lambda: 1"))
    assert "do_not_convert" in caught.value.__notes__[0]


def test_fallback_warns_once_at_the_call():
    converted = deep(call, Mark, NoWhile, fallback=True)
    with pytest.warns(errwrap.ConversionWarning, match="while is not supported") as caught:
        assert converted(loops) == converted(loops) == "mark"
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, call.__code__.co_firstlineno + 1)]


def test_annotations_are_left_as_written(tmp_path, monkeypatch):
    text = "from __future__ import annotations\ndef f():\n def g(x: h(1)): pass\n return g.__annotations__"
    write(tmp_path, {"annotated_module.py": text})
    monkeypatch.syspath_prepend(tmp_path)
    assert deep(importlib.import_module("annotated_module").f)() == {"x": "h(1)"}


def test_nothing_dead_is_kept_alive():
    def make():
        def itself(n):
            return n and itself(n - 1)

        return itself

    _, record = recorder()
    converted, callee = deep(call, record), make()
    converted(callee, 2)
    converted(middle)
    dead_callee, dead_pass = weakref.ref(callee), weakref.ref(record)
    del callee
    gc.collect()
    assert dead_callee() is None
    del converted, record
    gc.collect()
    gc.collect()
    assert dead_pass() is None


def test_a_class_with_its_callees():
    class Model:
        def first(self):
            return self.second(), leaf()

        def second(self):
            return "mark"

    assert deep(Model)().first() == ("mark!", "mark!")


def test_cloudpickle(tmp_path):
    def helper():
        return Box().label

    def root():
        return helper(), middle(), (lambda: "mark")()

    converted = deep(root)
    converted()
    (tmp_path / "pickled").write_bytes(cloudpickle.dumps(converted))
    result = python(tmp_path, "-c", "import pickle; print(*pickle.load(open('pickled', 'rb'))())")
    assert (result.stdout, result.stderr) == ("mark! mark! mark!\n", "")


def test_cloudpickle_takes_a_scripts_text_along(tmp_path):
    text = """
        import cloudpickle, errwrap, projects
        def helper(): return "mark"
        @errwrap.convert(passes=[projects.Mark], recursive=True)
        def root(): return helper()
        with open("pickled", "wb") as file: cloudpickle.dump(root, file)
    """
    write(tmp_path, {"script.py": text})
    python(tmp_path, "script.py")
    (tmp_path / "script.py").unlink()
    result = python(tmp_path, "-c", "import pickle; print(pickle.load(open('pickled', 'rb'))())")
    assert (result.stdout, result.stderr) == ("mark!\n", "")
