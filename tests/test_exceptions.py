"""The rewriter never replaces, damages or loses an exception, and keeps nothing alive."""

import contextlib
import ctypes
import dataclasses
import functools
import gc
import operator
import signal
import sys
import threading
import types
import weakref

import pytest
from support import CONVERTERS, Thunks, converter, failure, hidden_call, lines, names, places, report, script

import errwrap
from errwrap.runtime import tracebacks
from errwrap.runtime.tags import tag_of

every_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


class SoldOut(Exception):
    def __init__(self, *, item):
        super().__init__(f"{item} is sold out")


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    days: int = 9


class Refusal(Exception):
    pass


class ReadOnly(Exception):
    def __setattr__(self, name, value):
        raise Refusal(name)

    def with_traceback(self, traceback):
        raise Refusal

    add_note = with_traceback


class Awkward(Exception):
    __hash__ = None
    __notes__ = ("not a list",)

    def __bool__(self):
        return False

    def __eq__(self, other):
        raise Refusal


KINDS = [
    *(functools.partial(SoldOut, item="rye"), Frozen, ReadOnly, Awkward),
    *(KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError, RecursionError),
]


def throw(error):
    raise error


@errwrap.hide
def hidden_throw(error):
    raise error


@every_converter
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("thrower", [throw, hidden_throw])
def test_the_exception_is_the_same_object(convert, kind, thrower):
    @convert
    def order(error):
        if error is not None:
            return thrower(error)

    raised = kind()
    before = raised.args
    assert failure(order, raised) is raised
    assert (raised.args, raised.__cause__, raised.__context__) == (before, None, None)
    # A generator takes GeneratorExit to mean that it is being closed.
    if kind is not GeneratorExit:
        assert names(raised) == ["order", "throw"][: 2 if thrower is throw else 1]
    with errwrap.full_tracebacks(True):
        raised = kind()
        assert failure(order, raised) is raised


@every_converter
def test_the_exception_being_handled_is_left_alone(convert):
    @convert
    def quiet(n):
        try:
            return 1 / n
        except ZeroDivisionError:
            pass
        return sys.exception()

    try:
        raise KeyError
    except KeyError as error:
        before = report(error)
        assert quiet(0) is error
        assert report(error) == before


@every_converter
def test_closing_a_generator(convert):
    def numbers(log):
        try:
            yield 1
        except GeneratorExit as error:
            log.append(places(error))
            raise

    logs = [], []
    for function, log in zip((numbers, convert(numbers)), logs, strict=True):
        generator = function(log)
        next(generator)
        generator.close()
    assert logs[0] == logs[1] != []


@every_converter
def test_dropping_a_generator_runs_no_code_that_an_interrupt_could_be_lost_in(convert):
    @convert
    def numbers():
        yield 1

    generator, called = numbers(), []
    next(generator)
    sys.setprofile(lambda frame, event, argument: called.append(frame.f_code.co_filename))
    del generator
    sys.setprofile(None)
    assert set(called) == {__file__}


@every_converter
def test_runaway_recursion(convert):
    @convert
    def forever(n):
        if n >= 0:
            return 1 + forever(n + 1)

    def at_depth(extra):
        return at_depth(extra - 1) if extra else failure(forever, 0)

    for extra in range(4):
        error = at_depth(extra)
        assert type(error) is RecursionError and error.__context__ is None
        # The last frame is whichever had no room to make its call.
        assert set(lines(error)[:-2]) == {("forever", "return 1 + forever(n + 1)")}
        assert None not in [place[2] for place in places(error)]


@every_converter
def test_an_error_with_no_stack_left_arrives(convert):
    @convert
    def dive(left):
        return dive(left - 1) if left else 1 / 0

    depth = 0
    for step in (256, 64, 16, 4, 1):
        while type(error := failure(dive, depth + step)) is ZeroDivisionError:
            assert error.__context__ is None
            depth += step
        assert type(error) is RecursionError and error.__context__ is None


@pytest.mark.parametrize("value", [None, 5, "text", {0: 1}])
@pytest.mark.parametrize(
    "field", ["owner", "inlined", "temporaries", "owner_locals", "is_clean", "stands_in"]
)
def test_a_corrupt_tag_costs_only_the_rewriting(field, value):
    def ratio(n):
        return 1 / n

    converted = converter(Thunks())(ratio)
    codes = [converted.__code__, *filter(lambda c: hasattr(c, "co_code"), converted.__code__.co_consts)]
    for code in codes:
        setattr(tag_of(code), field, value)
    error = failure(converted, 0)
    assert type(error) is ZeroDivisionError and error.__context__ is None
    assert lines(error)[-1] == ("ratio", "return 1 / n")


class Timeout(Exception):
    pass


def each_moment_in_the_rewriter(function, action):
    """Run `function` again and again, with `action` happening at a later call in the rewriter each time."""
    for moment in range(0, 10_000, 3):
        left = moment

        def profiler(frame, event, argument):
            nonlocal left
            if event == "call" and frame.f_globals["__name__"].startswith("errwrap.runtime"):
                left -= 1
                if left < 0:
                    sys.setprofile(None)
                    action()

        sys.setprofile(profiler)
        try:
            error = failure(function, 0)
        finally:
            sys.setprofile(None)
        if left >= 0:
            assert moment
            return
        yield error


def with_cleanup(n):
    try:
        return throw(KeyError(n))
    finally:
        n = None


@every_converter
@pytest.mark.parametrize("kind", [KeyboardInterrupt, Timeout])
def test_an_interrupt_in_the_rewriter_is_not_lost(convert, kind):
    for error in each_moment_in_the_rewriter(convert(with_cleanup), lambda: throw(kind())):
        assert type(error) is kind
        assert type(error.__context__) is KeyError
        assert names(error)[0] == "with_cleanup"
        assert "hidden_call" not in names(error)
        assert None not in [place[2] for place in places(error)]


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs a spare signal")
@pytest.mark.parametrize("kind", [KeyboardInterrupt, Timeout, ValueError, RuntimeError])
@pytest.mark.parametrize("style", ["named", "starred", "partial"])
def test_a_signal_handlers_exception_is_not_lost(kind, style):
    def handler(number, frame):
        raise kind

    handlers = {
        "named": handler,
        "starred": lambda *_: throw(kind()),
        "partial": functools.partial(lambda error, *_: throw(error), kind()),
    }
    before = signal.signal(signal.SIGUSR1, handlers[style])
    try:
        error = interrupted(functools.partial(signal.raise_signal, signal.SIGUSR1))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert type(error) is kind and type(error.__context__) is KeyError


@pytest.mark.parametrize("kind", [Timeout, TimeoutError, SystemExit])
def test_an_exception_sent_by_another_thread_is_not_lost(kind):
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(kind)
    error = interrupted(functools.partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, *arguments))
    assert type(error) is kind and type(error.__context__) is KeyError


def interrupted(send):
    """Have the rewriter itself call `send`, with no Python frame between, when it reads a module's name."""

    sends = map(operator.call, [send])

    class Namespace(dict):
        get = staticmethod(functools.partial(next, sends))

    thrower = types.FunctionType(throw.__code__, Namespace())
    return failure(errwrap.convert(lambda: hidden_call(lambda: thrower(KeyError()))))


def test_an_interrupt_after_the_rewriter_has_failed_is_not_lost():
    def profiler(frame, event, argument):
        if frame.f_code is tracebacks.recover.__code__:
            raise KeyboardInterrupt

    converted = errwrap.convert(lambda: hidden_throw(Frozen()))
    sys.setprofile(profiler)
    try:
        error = failure(converted)
    finally:
        sys.setprofile(None)
    assert type(error) is KeyboardInterrupt


def test_at_shutdown(tmp_path):
    text = """
        import os
        import sys
        from support import Blocks, Thunks, converter

        @converter(Blocks, Thunks)
        def finish(self, write=os.write, kind=ZeroDivisionError):
            try:
                1 / 0
            except kind as error:
                write(1, b"caught " if error.__context__ is None else b"damaged ")

        @converter(Thunks)
        def numbers(write=os.write):
            try:
                yield 1
            finally:
                write(1, b"closed ")

        Late = type("Late", (), {"__del__": finish})
        early, sys.late, sys.generator = Late(), Late(), numbers()
        next(sys.generator)
        # These keep the rewriter's modules alive, so that Python empties them before `sys`.
        sys.kept = [module for name, module in sys.modules.items() if name.startswith("errwrap")]
    """
    result = script(tmp_path, text)
    assert (sorted(result.stdout.split()), result.stderr) == (["caught", "caught", "closed"], "")


class Watched(Exception):
    pass


class Holder:
    def __init__(self):
        self.error = Watched()

    def result(self):
        try:
            raise self.error
        finally:
            self = None


def propagates(watch):
    if watch:
        return watch(Holder()).result() + 1


def names_it_and_goes_on(watch):
    try:
        return watch(Holder()).result() + 1
    except Watched as error:
        if error.args:
            pass
        raise


def names_it_and_raises_it(watch):
    try:
        watch(Holder()).result()
    except Watched as error:
        raise error


def chains_it(watch):
    try:
        watch(Holder()).result()
    except Watched as error:
        raise KeyError(len(error.args)) from error


def breaks_its_own_cycle(watch):
    holder = watch(Holder())
    try:
        return holder.result() + 1
    finally:
        holder = None


def splits_a_group(watch):
    try:
        raise ExceptionGroup("two", [watch(Holder()).error, KeyError()])
    except* Watched as group:
        len(group.exceptions) / 0


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@every_converter
@pytest.mark.parametrize(
    "function",
    [
        propagates,
        names_it_and_goes_on,
        names_it_and_raises_it,
        chains_it,
        breaks_its_own_cycle,
        splits_a_group,
    ],
)
def test_no_reference_cycle(no_collector, convert, function):
    references = []

    def watch(holder):
        references.append(weakref.ref(holder.error))
        return holder

    for version in (function, convert(function)):
        with contextlib.suppress(Exception):
            version(watch)
        assert references.pop()() is None


@every_converter
def test_a_variable_deleted_after_an_error_is_released_at_once(no_collector, convert):
    @convert
    def retry(n):
        large = Holder()
        reference = weakref.ref(large)
        try:
            1 / n
        except ZeroDivisionError:
            pass
        del large
        return reference()

    assert retry(0) is None
