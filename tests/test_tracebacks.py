"""Helpers fold into the user's frame, so a converted function fails as the plain one does."""

import ast
import asyncio
import functools
import gc
import inspect
import sys

import pytest
from programs import FAILING, divide, stop_iteration_in_a_generator
from support import (
    CONVERTERS,
    Blocks,
    NamedHelpers,
    Thunks,
    call,
    converter,
    failure,
    hidden_call,
    in_thread,
    last_frame,
    lines,
    load,
    names,
    notes,
    places,
    report,
    script,
)

import errwrap

every_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


@every_converter
@pytest.mark.parametrize("function", FAILING, ids=lambda function: function.__name__)
def test_fails_as_the_plain_function_does(function, convert):
    if function is stop_iteration_in_a_generator and convert is CONVERTERS["generator expressions"]:
        pytest.skip("this pass changes what StopIteration does")
    assert report(failure(convert(function), 0)) == report(failure(function, 0))


@every_converter
def test_recursion_keeps_each_activation(convert):
    def countdown(n):
        if n:
            return 1 + countdown(n - 1)
        return 1 / n

    expected = report(failure(countdown, 3))
    countdown = convert(countdown)
    assert report(failure(countdown, 3)) == expected


@every_converter
def test_a_handler_sees_the_clean_traceback(convert):
    def caught(n):
        try:
            return divide(n)
        except ZeroDivisionError as error:
            return places(error)

    assert convert(caught)(0) == caught(0)


@pytest.mark.parametrize("a_pass", [Thunks, NamedHelpers, Blocks])
def test_a_helper_in_another_thread_folds(a_pass):
    def ratio(n):
        if n == 0:
            return 2 + divide(n)

    assert report(failure(converter(a_pass, via=in_thread)(ratio), 0)) == report(failure(ratio, 0))


def test_a_coroutine_helper_in_another_task_folds():
    class InTask(errwrap.Converter):
        def visit_Return(self, node):
            text = "async def job():\n    return value\nreturn await start(job())"
            return self.ctx.template(text, value=node.value, start=self.ctx.bind(asyncio.create_task))

    async def ratio(n):
        return 1 / n

    converted = converter(InTask)(ratio)
    assert report(failure(asyncio.run, converted(0))) == report(failure(asyncio.run, ratio(0)))


def test_a_converted_function_in_between_keeps_its_frame():
    def ratio(n):
        return 1 / n

    error = failure(converter(Thunks, via=errwrap.convert(call))(ratio), 0)
    assert lines(error) == [("ratio", "return 1 / n"), ("call", "return helper()"), ("ratio", "return 1 / n")]


def test_a_helper_called_after_its_function_has_returned():
    def ratio(n):
        return 1 / n

    helper = converter(Thunks, via=lambda helper: helper)(ratio)(0)
    assert report(failure(helper)) == report(failure(ratio, 0))


def test_a_helper_called_by_another_activation_keeps_both():
    def ratio(n, earlier):
        if earlier:
            earlier()
        return 1 / n

    ratio = converter(NamedHelpers, via=lambda helper: helper)(ratio)
    error = failure(ratio, 1, ratio(0, None))
    assert lines(error) == [("ratio", "earlier()"), ("ratio", "return 1 / n")]


def test_a_helper_does_not_fold_into_a_namesake_on_its_line():
    make, use = lambda n: 1 / n, lambda helper: helper()
    helper = converter(Thunks, via=lambda helper: helper)(make)(0)
    assert names(failure(errwrap.convert(use), helper)) == ["<lambda>", "<lambda>"]


def attempt(body, handler):
    try:
        return body()
    except Exception as error:
        return handler(error)


@errwrap.hide
def hidden_attempt(body, handler):
    try:
        return body()
    except Exception as error:
        return handler(error)


class FunctionalTry(errwrap.Converter):
    def visit_Try(self, node):
        text = "def body():\n    tried\ndef handler(error):\n    handling\nreturn via(body, handler)"
        return self.ctx.template(text, tried=node.body, handling=node.handlers[0].body)


def reraises(n):
    try:
        return 1 / n
    except Exception:
        raise


def raises_by_name(n):
    try:
        return 1 / n
    except Exception as error:
        raise error


def raises_another(n):
    try:
        return 1 / n
    except Exception as error:
        raise KeyError(n) from error


@pytest.mark.parametrize("via", [attempt, hidden_attempt])
@pytest.mark.parametrize("function", [reraises, raises_by_name, raises_another])
def test_plumbing_may_do_the_catching(function, via):
    assert report(failure(converter(FunctionalTry, via=via)(function), 0)) == report(failure(function, 0))


def test_a_named_helper_keeps_its_name():
    def one():
        return 1

    helper = converter(NamedHelpers, via=lambda helper: helper)(one)()
    assert (helper.__name__, helper.__qualname__) == ("compute", f"{one.__qualname__}.<locals>.compute")


def test_the_low_level_steps_give_the_same_traceback():
    def ratio(n):
        return 1 / n

    node, ctx = errwrap.parse(ratio)
    node.body[0].value = ctx.expression("via(lambda: value)", via=ctx.bind(call), value=node.body[0].value)
    built = errwrap.build(errwrap.transform(node, ctx), ctx)
    assert report(failure(built, 0)) == report(failure(ratio, 0))


@every_converter
def test_the_last_frame_has_the_plain_variables(convert):
    def ratio(n, *rest, scale=2):
        unused = "here"
        try:
            for step in range(3):
                if step == 1:
                    return step / n
        finally:
            scale = None  # noqa: F841
            del unused

    def variables(error):
        frame = last_frame(error)
        arguments = inspect.getargs(frame.f_code)
        found = {name: value for name, value in frame.f_locals.items() if name not in ("compute", "_")}
        return found, {*arguments.args, arguments.varargs} - {None}, frame.f_globals is globals()

    assert variables(failure(convert(ratio), 0)) == variables(failure(ratio, 0))


@every_converter
def test_many_constants_and_names(tmp_path, convert):
    body = "".join(
        f"    v{index} = n.real + {index}.5 if n != 'a{index}' else g{index}\n" for index in range(270)
    )
    function = load(tmp_path, f"def big(n):\n{body}    if v0:\n        return v269 / n\n")["big"]
    converted = convert(function)
    error = failure(converted, 0)
    assert report(error) == report(failure(function, 0))
    assert last_frame(error).f_locals["v268"] == 268.5
    assert converted(1) == function(1)


@every_converter
def test_as_many_nested_blocks_as_python_allows(tmp_path, convert):
    heads = ["for _ in 'a':", "with nullcontext():"] * 10
    body = "".join(f"{' ' * (depth + 1)}{head}\n" for depth, head in enumerate(heads))
    text = f"from contextlib import nullcontext\ndef deep(n):\n{body}{' ' * 21}return 1 / n\n"
    function = load(tmp_path, text)["deep"]
    assert report(failure(convert(function), 0)) == report(failure(function, 0))


@every_converter
def test_specialised_code_fails_the_same(convert):
    def hot(n):
        total = 0
        for step in range(200, -1, -1):
            try:
                total += divide(step % 2)
            except ZeroDivisionError:
                if step == n:
                    raise
        return total

    converted = convert(hot)
    for _ in range(3):
        assert converted(-1) == hot(-1)
        assert report(failure(converted, 0)) == report(failure(hot, 0))


@pytest.mark.parametrize("name", ["untouched", "touched", "lambdas", "blocks, unhidden"])
@pytest.mark.parametrize("chains", [False, True])
def test_work_per_frame_does_not_grow_with_depth(name, chains):
    def countdown(n):
        try:
            return call(functools.partial(countdown, n - 1)) if n else 1 / n
        except ZeroDivisionError as error:
            if chains:
                raise ZeroDivisionError from error
            raise

    def steps(depth):
        count = 0

        def tracer(frame, event, argument):
            nonlocal count
            count += 1
            return tracer

        before = sys.gettrace()
        gc.disable()  # A collection runs other tests' finalizers.
        sys.settrace(tracer)
        try:
            failure(countdown, depth)
        finally:
            sys.settrace(before)
            gc.enable()
        return count

    countdown = CONVERTERS[name](countdown)
    steps(2)
    small, medium, large = steps(10), steps(20), steps(30)
    assert large - medium <= medium - small


def test_python_still_suggests_a_variable_for_a_misspelt_one(tmp_path):
    text = """
        from support import Thunks, converter
        @converter(Thunks)
        def total():
            amount = 1
            return amuont + 1
        total()
    """
    assert "Did you mean: 'amount'?" in script(tmp_path, text).stderr


def test_full_tracebacks_keep_every_frame_and_name_the_pass():
    def ratio(n):
        if n == 0:
            return 1 / n

    converted = converter(Thunks, NamedHelpers)(ratio)
    with errwrap.full_tracebacks(True):
        error = failure(converted, 0)
    assert names(error) == ["ratio", "hidden_call", "compute", "hidden_call", "<lambda>"]
    assert places(error)[-1][2:] == places(failure(ratio, 0))[-1][2:]
    (note,) = notes(error)
    assert "generated by Thunks" in note
    assert report(failure(converted, 0)) == report(failure(ratio, 0))


def test_full_tracebacks_name_the_pass_whose_own_code_failed():
    def broken(node, ctx):
        node.body[0].value = ast.parse("missing.attribute", mode="eval").body
        return node

    def one():
        return 1

    converted = converter(broken)(one)
    assert notes(failure(converted)) == []
    with errwrap.full_tracebacks(True):
        assert "broken" in notes(failure(converted))[0]


@pytest.mark.parametrize("function", FAILING, ids=lambda function: function.__name__)
def test_full_tracebacks_add_nothing_to_untouched_code(function):
    with errwrap.full_tracebacks(True):
        assert report(failure(errwrap.convert(function), 0)) == report(failure(function, 0))


def test_full_tracebacks_by_call_last_until_the_next_call():
    converted = errwrap.convert(lambda: hidden_call(lambda: 1 / 0))
    errwrap.full_tracebacks(True)
    try:
        assert "hidden_call" in names(failure(converted))
    finally:
        errwrap.full_tracebacks(False)
    assert "hidden_call" not in names(failure(converted))


@pytest.mark.parametrize("setting", ["full", ""])
def test_full_tracebacks_by_environment(tmp_path, setting):
    text = """
        from support import Thunks, converter
        @converter(Thunks)
        def ratio(n):
            return 1 / n
        ratio(0)
    """
    shown = script(tmp_path, text, ERRWRAP_TRACEBACK=setting).stderr
    assert "    return 1 / n\n           ~~^~~\nZeroDivisionError" in shown
    assert ("in hidden_call" in shown) == ("generated by Thunks" in shown) == bool(setting)
