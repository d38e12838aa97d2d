"""Hidden code leaves the traceback, and a note says so if it raised."""

import contextlib
import functools
import traceback
import types
from unittest import mock

import pytest
from support import CONVERTERS, Thunks, converter, failure, hidden_call, load, names, notes

import errwrap

every_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)

FRAMEWORK = """
    def run(function):
        return function()
"""


def explode():
    raise KeyError("user")


def through(plumbing):
    return failure(errwrap.convert(lambda: plumbing(explode)))


@errwrap.hide
def refuse(error):
    raise error


def test_a_module_by_object_or_by_name(tmp_path):
    one, two = (load(tmp_path, FRAMEWORK, name)["run"] for name in ("hiding_one", "hiding_two"))
    assert names(through(one)) == names(through(two)) == ["<lambda>", "run", "explode"]
    module = types.ModuleType("hiding_one")
    assert errwrap.hide(module) is module
    errwrap.hide("hiding_two")
    assert names(through(one)) == names(through(two)) == ["<lambda>", "explode"]
    assert notes(through(one)) == []


@pytest.mark.parametrize(("name", "is_hidden"), [("hiding_kit.a.b", True), ("hiding_kitten", False)])
def test_a_package_covers_its_submodules_only(tmp_path, name, is_hidden):
    errwrap.hide("hiding_kit")
    assert ("run" not in names(through(load(tmp_path, FRAMEWORK, name)["run"]))) == is_hidden


def test_a_function_covers_those_inside_it_but_not_its_twin_in_another_file(tmp_path):
    text = "def run(function):\n    return (lambda: function())()\n"
    one, twin = load(tmp_path, text, "one")["run"], load(tmp_path, text, "twin")["run"]
    assert errwrap.hide(one) is one
    assert names(through(one)) == ["<lambda>", "explode"]
    assert "run" in names(through(twin))


def test_a_class_covers_every_kind_of_member():
    @errwrap.hide
    class Kit:
        anything = mock.Mock()

        def __init__(self, function):
            self.function = function

        def method(self):
            return self.cached

        @functools.cached_property
        def cached(self):
            return self.value

        @property
        def value(self):
            return self.of_class(self.function)

        @classmethod
        def of_class(cls, function):
            return cls.static(function)

        @staticmethod
        @functools.lru_cache
        def static(function):
            return Kit.Inner().run(function)

        class Inner:
            def run(self, function):
                return function()

    assert names(through(lambda function: Kit(function).method())) == [
        "<lambda>",
        "<lambda>",
        "__get__",
        "explode",
    ]


def test_above_a_decorator_it_reaches_the_function():
    def passing(function):
        return functools.wraps(function)(lambda *arguments: function(*arguments))

    @errwrap.hide
    @passing
    def run(function):
        return function()

    assert names(through(run)) == ["<lambda>", "explode"]


def test_a_hidden_wrapper_does_not_hide_what_it_wraps():
    def jit(function):
        @errwrap.hide
        @functools.wraps(function)
        def wrapper():
            return function()

        return wrapper

    wrapped = jit(explode)
    assert names(failure(errwrap.convert(lambda: wrapped()))) == ["<lambda>", "explode"]


@pytest.mark.parametrize("target", [3, None, len])
def test_what_cannot_be_hidden_is_refused(target):
    with pytest.raises(TypeError, match="hide"):
        errwrap.hide(target)


@every_converter
def test_one_note_names_the_hidden_frame_that_raised(convert):
    @convert
    def inner():
        with contextlib.nullcontext():
            return hidden_call(lambda: refuse(KeyError()))

    @convert
    def outer():
        return hidden_call(inner)

    error = failure(outer)
    assert names(error) == ["outer", "inner", "<lambda>"]
    (note,) = notes(error)
    line = refuse.__code__.co_firstlineno + 2
    assert f'refuse ("{__file__}", line {line})' in note
    assert "ERRWRAP_TRACEBACK=full" in note


@every_converter
@pytest.mark.parametrize("hide_first", [True, False])
def test_hidden_code_that_is_converted_too(convert, hide_first):
    def run(function):
        if function:
            return function() + 1

    run = convert(errwrap.hide(run)) if hide_first else errwrap.hide(convert(run))
    assert names(through(run)) == ["<lambda>", "explode"]

    def ratio(n):
        return 1 / n

    assert names(failure(converter(Thunks, via=run)(ratio), 0)) == ["ratio"]


def test_a_function_built_without_the_handler_is_looked_through():
    def middle(function):
        return hidden_call(function)

    assert names(through(errwrap.build(*errwrap.parse(middle)))) == ["<lambda>", "middle", "explode"]


def catch(function):
    try:
        hidden_call(function)
    except Exception as error:
        return error


@errwrap.hide
def hidden_catch(function):
    try:
        function()
    except Exception as error:
        return error


def chain(error, depth):
    for _ in range(depth):
        outer = ValueError()
        outer.__context__, error = error, outer
    raise error


@every_converter
@pytest.mark.parametrize(("catcher", "top"), [(catch, ["catch"]), (hidden_catch, [])])
def test_linked_exceptions_are_clean(convert, catcher, top):
    @convert
    def job():
        return 1 / 0

    def shown(error):
        return [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]

    @convert
    def as_cause():
        raise ValueError from catcher(job)

    @convert
    def as_context():
        chain(catcher(job), 2)

    @convert
    def as_member():
        raise ExceptionGroup("outer", [ExceptionGroup("inner", [catcher(job)])])

    assert shown(failure(as_cause).__cause__) == [*top, "job"]
    assert shown(failure(as_context).__context__.__context__) == [*top, "job"]
    assert shown(failure(as_member).exceptions[0].exceptions[0]) == [*top, "job"]


def test_a_circular_chain_ends():
    one, two = KeyError(), KeyError()
    one.__cause__, two.__cause__ = two, one
    assert names(failure(errwrap.convert(lambda: refuse(one)))) == ["<lambda>"]
