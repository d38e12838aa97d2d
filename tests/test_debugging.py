"""Tracers, coverage, debuggers, logging, warnings and test runners see the plain function."""

import io
import json
import logging
import pdb
import re
import sys
import warnings

import programs
import pytest
from programs import FAILING
from support import CONVERTERS, WITHOUT_HELPERS, failure, last_frame, script

every_converter = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
without_helpers = pytest.mark.parametrize("convert", WITHOUT_HELPERS.values(), ids=WITHOUT_HELPERS)


def events(function, *arguments):
    seen = []

    def tracer(frame, event, argument):
        if frame.f_code.co_filename != programs.__file__:
            return None
        seen.append((event, frame.f_code.co_name, frame.f_lineno))
        return tracer

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        failure(function, *arguments)
    finally:
        sys.settrace(before)
    return seen


@pytest.mark.parametrize("function", FAILING, ids=lambda function: function.__name__)
def test_a_tracer_gets_the_same_events(function):
    assert events(CONVERTERS["untouched"](function), 0) == events(function, 0)


@every_converter
def test_a_tracer_sees_the_same_lines(convert):
    def lines_run(function):
        return {line for event, _, line in events(function, 0) if event == "line"}

    for function in (programs.in_a_callee, programs.through_finally, programs.raise_by_name):
        assert lines_run(convert(function)) == lines_run(function)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sys.monitoring is new in 3.12")
def test_monitoring_sees_nothing_of_a_stand_in_frame():
    monitoring, seen = sys.monitoring, set()
    tool = next(number for number in range(6) if monitoring.get_tool(number) is None)
    converted = CONVERTERS["whole body"](programs.divide)
    watched = [monitoring.events.PY_START, monitoring.events.LINE]
    monitoring.use_tool_id(tool, "test")
    try:
        for event in watched:
            monitoring.register_callback(tool, event, lambda code, *_: seen.add(code))
        monitoring.set_events(tool, sum(watched))
        error = failure(converted, 0)
    finally:
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)
    assert converted.__code__ in seen and last_frame(error).f_code not in seen


def test_a_stand_in_frame_is_no_call():
    seen = events(CONVERTERS["whole body"](programs.divide), 0)
    assert [event for event, *_ in seen if event != "line"] == ["call"] * 2 + ["exception", "return"] * 2


COVERAGE = """
    import json
    import coverage
    import programs
    from support import CONVERTERS, failure

    def measure(functions, branch):
        include = [programs.__file__]
        measured = coverage.Coverage(data_file=None, config_file=False, branch=branch, include=include)
        measured.start()
        for function in functions:
            failure(function, 0)
        measured.stop()
        analysis = measured._analyze(programs.__file__)
        return sorted(analysis.executed), sorted(analysis.arcs_missing()) if branch else None

    def fresh():
        space = {}
        exec(programs.__loader__.get_code("programs"), space)
        return space["FAILING"]

    branch = {branch}
    results = {"plain": measure(fresh(), branch)}
    for name in ("untouched", "touched", "lambdas", "blocks"):
        results[name] = measure([CONVERTERS[name](function) for function in fresh()], branch)
    print(json.dumps(results))
"""


@pytest.mark.parametrize("core", ["ctrace", "pytrace", "sysmon"])
def test_coverage(tmp_path, core):
    if core == "sysmon" and sys.version_info < (3, 12):
        pytest.skip("sys.monitoring is new in 3.12")
    branch = core != "sysmon" or sys.version_info >= (3, 14)
    result = script(tmp_path, COVERAGE.replace("{branch}", str(branch)), COVERAGE_CORE=core)
    assert result.stderr == ""
    results = json.loads(result.stdout)
    assert results["untouched"] == results["touched"] == results["plain"]
    assert results["lambdas"][0] == results["blocks"][0] == results["plain"][0]


def debugger(commands, **options):
    output = io.StringIO()
    stdin = io.StringIO("\n".join([*commands, "continue", ""]))
    session = pdb.Pdb(stdin=stdin, stdout=output, nosigint=True, readrc=False, **options)
    session.use_rawinput = False
    return session, output


def transcript(function, commands, **options):
    session, output = debugger(commands, **options)
    before = sys.gettrace()
    try:
        session.runcall(function, 0)
    except ZeroDivisionError:
        output.write("raised")
    finally:
        session.clear_all_breaks()
        sys.settrace(before)
    return re.sub(r"reakpoint \d+", "reakpoint", output.getvalue())


def tally(n):
    total = 1
    try:
        total += 2
        total = programs.divide(n)
    except ZeroDivisionError:
        total += 4
    if total:
        total += 8
    return total / n


FIRST = tally.__code__.co_firstlineno


@without_helpers
@pytest.mark.parametrize(
    "commands",
    [
        ["next"] * 9 + ["p total"],
        ["next", f"jump {FIRST + 7}", "next", "p total", f"jump {FIRST + 1}", "next", "next", "p total"],
        ["next", "!total = 100", f"until {FIRST + 9}", "p total", "longlist", "args"],
        ["return", "p total"],
    ],
    ids=["next", "jump", "assign", "return"],
)
def test_pdb(convert, commands):
    assert transcript(convert(tally), commands) == transcript(tally, commands)


@without_helpers
def test_pdb_steps_past_the_rewriter_when_told_to_skip_it(convert):
    commands, skip = ["step"] * 14, ["errwrap.*"]
    assert transcript(convert(tally), commands, skip=skip) == transcript(tally, commands, skip=skip)


@every_converter
def test_pdb_survives_stepping_through_the_rewriter(convert):
    assert transcript(convert(tally), ["step", "where"] * 60).endswith("raised")


@every_converter
def test_a_breakpoint(convert):
    commands = [f"tbreak {__file__}:{FIRST + 8}", "continue", "p total"]
    assert f"({FIRST + 8})tally()\n-> total += 8\n(Pdb) 7\n" in transcript(convert(tally), commands)


@every_converter
def test_post_mortem(convert):
    def examined(function):
        session, output = debugger(["p n, total", "args", "longlist", "up", "down", "p FIRST"])
        session.reset()
        session.interaction(None, failure(function, 0).__traceback__)
        return output.getvalue()

    assert examined(convert(tally)) == examined(tally)


@every_converter
def test_logging(convert, caplog):
    def chatty(n):
        try:
            if n == 0:
                return logging.getLogger("chatty").warning("here") or 1 / n
        except ZeroDivisionError:
            logging.getLogger("chatty").exception("failed")

    for function in (chatty, convert(chatty)):
        function(0)
    seen = [(r.pathname, r.lineno, r.funcName, r.module, r.exc_text) for r in caplog.records]
    assert len(seen) == 4 and seen[:2] == seen[2:]


@every_converter
def test_warnings(convert):
    def deprecated():
        warnings.warn("old", DeprecationWarning, stacklevel=2)

    def noisy(n):
        if n == 0:
            warnings.warn("here", UserWarning, stacklevel=1)
            return deprecated()

    def issued(function):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(0)
        return [(warning.filename, warning.lineno) for warning in caught]

    assert issued(CONVERTERS["untouched"](noisy)) == issued(noisy)
    if convert in WITHOUT_HELPERS.values():
        assert issued(convert(noisy)) == issued(noisy)
    else:
        assert issued(convert(noisy))[0] == issued(noisy)[0]


@every_converter
@pytest.mark.parametrize("style", ["long", "short"])
def test_pytests_display(convert, style):
    def shown(function):
        info = pytest.ExceptionInfo.from_exception(failure(function, 0))
        text = str(info.getrepr(style=style, funcargs=True))
        return re.sub("0x[0-9a-fA-F]+", "", text)

    assert shown(convert(tally)) == shown(tally)


def test_ipythons_display(tmp_path):
    text = """
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance(colors="nocolor")
        shell.run_cell("from support import Blocks, Thunks, converter")
        shell.run_cell("@converter(Blocks, Thunks)\\ndef ratio(n):\\n    if n == 0:\\n        return 1 / n")
        for mode in ("Context", "Verbose", "Plain"):
            shell.InteractiveTB.set_mode(mode)
            shell.run_cell("ratio(0)")
    """
    result = script(tmp_path, text, IPYTHONDIR=str(tmp_path))
    assert result.stderr == ""
    assert result.stdout.count("----> 4         return 1 / n") == 2
    assert result.stdout.count("in ratio") == 3 and "in ratio(n=0)" in result.stdout
    assert "hidden_call" not in result.stdout
