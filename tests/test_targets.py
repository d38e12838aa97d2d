import contextlib
import functools
import operator

import pytest
from projects import Mark, failure

import errwrap

marked = errwrap.convert(passes=[Mark])


def counted(function):
    @functools.wraps(function)
    def wrapper(*args):
        wrapper.calls += 1
        return function(*args)

    wrapper.calls = 0
    return wrapper


def test_above_descriptors():
    class Box:
        @marked
        @staticmethod
        def static():
            return "mark"

        @marked
        @classmethod
        def of_class(cls):
            return cls, "mark"

        @marked
        @property
        def value(self):
            """The value."""
            return "mark"

        @marked
        @value.deleter
        def value(self):
            self.gone = "mark"

        @marked
        @functools.cached_property
        def cached(self):
            return "mark"

        partly = marked(functools.partialmethod(lambda self, x: (x, "mark"), 1))

    box = Box()
    del box.value
    assert (Box.static(), box.of_class(), box.cached, box.gone) == ("mark!", (Box, "mark!"), "mark!", "mark!")
    assert box.partly() == (1, "mark!")
    assert box.value == "mark!!"  # Each of the two decorators saw the getter.
    assert Box.value.__doc__ == "The value."


def test_a_property_keeps_a_built_in_getter():
    getter = operator.attrgetter("x")
    new = marked(property(getter, lambda self, value: "mark"))
    assert new.fget is getter
    assert new.fset(None, None) == "mark!"


def test_above_wrappers_that_keep_their_own_state():
    @counted
    @counted
    def original():
        return "mark"

    new = marked(original)
    assert (new(), new.calls, original.calls) == ("mark!", 1, 0)
    assert original() == "mark"
    assert "mark!" in errwrap.generated_source(new)


def test_a_wrapper_fails_as_before():
    @counted
    def original():
        return len("mark") / 0

    assert failure(marked(original)) == failure(original)


def test_above_contextmanager():
    @marked
    @contextlib.contextmanager
    def manager():
        yield "mark"

    with manager() as value:
        assert value == "mark!"


def test_bound_method_and_partial():
    class Box:
        def get(self, x):
            return self, x, "mark"

    box = Box()
    assert marked(box.get)(1) == marked(functools.partial(box.get, x=1))() == (box, 1, "mark!")
    assert box.get(1) == (box, 1, "mark")


def kept_in_a_table(function):
    table = {"function": function}
    return functools.wraps(function)(lambda: table["function"]())


def also_cached(function):
    cached = functools.cache(function)
    return functools.wraps(function)(lambda: cached() if function.__name__ else None)


@pytest.mark.parametrize(
    ("decorator", "name"),
    [
        (functools.lru_cache, "lru_cache"),
        (functools.singledispatch, "singledispatch"),
        (kept_in_a_table, "kept_in_a_table"),
        (also_cached, "also_cached"),
        (lambda function: property(functools.cache(function)), "lru_cache"),
    ],
)
def test_a_function_that_cannot_be_reached_is_refused(decorator, name):
    def inner():
        return "mark"

    with pytest.raises(errwrap.ConversionError, match=f"inner through the {name} around it") as caught:
        marked(decorator(inner))
    assert "def inner():" in str(caught.value)
    assert "hint: put convert beneath" in str(caught.value)


def test_what_is_no_function():
    with pytest.raises(TypeError, match="not a str"):
        errwrap.convert("f")
    with pytest.raises(errwrap.SourceUnavailableError, match="built in"):
        errwrap.convert(len)


def test_fallback_warns_at_the_callers_line():
    with pytest.warns(errwrap.ConversionWarning, match="left unconverted") as caught:
        assert errwrap.convert(len, fallback=True) is len
    assert [warning.filename for warning in caught] == [__file__]
