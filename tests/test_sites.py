"""Deferred errors: `capture_site`, the notes that sites add, and the two examples."""

import ast
import builtins
import copy
import dataclasses
import gc
import importlib.util
import linecache
import os
import pickle
import re
import runpy
import subprocess
import sys
import threading
import traceback
import weakref
from pathlib import Path

import pytest

import errwrap
from errwrap import Site, capture_site, sites_of

EXAMPLES = Path(__file__).parents[1] / "examples"


def note_of(site):
    (note,) = site.attach(ValueError()).__notes__
    return note


def frames_of(site):
    """The line and name of each frame that the site shows."""
    return re.findall(r'File ".*", line (\d+), in (.*)', str(site))


def run_python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@errwrap.hide
def operation(**options):
    return capture_site(**options)


def test_blame_notes_the_same_exception_once():
    site = ("é", operation(label="matmul"))[1]
    line = sys._getframe().f_lineno - 1
    error = KeyError("k")
    with pytest.raises(KeyError) as caught, site.blame(), site.blame():
        raise error
    assert caught.value is error is site.attach(error)
    assert error.args == ("k",) and sites_of(error) == [site] and sites_of(error)[0] is site
    (note,) = error.__notes__
    assert note.startswith(
        "errwrap: the failed operation was created at (most recent call last):\n  | matmul\n"
    )
    assert note.endswith(
        f'  File "{__file__}", line {line}, in test_blame_notes_the_same_exception_once\n'
        '    site = ("é", operation(label="matmul"))[1]\n'
        "                 ^^^^^^^^^^^^^^^^^^^^^^^^^"
    )


def test_capturing_keeps_nothing_alive_and_reads_no_file(monkeypatch):
    def build():
        local = threading.Event()
        return capture_site(), weakref.ref(local)

    with monkeypatch.context() as patch:
        patch.setattr(linecache, "getlines", None)
        patch.setattr(builtins, "open", None)
        site, local = build()
    assert local() is None
    assert frames_of(site)[-1][1] == "build"


@pytest.mark.parametrize("depth", [300, 10**6])
def test_of_nested_operations_the_failed_one_is_shown(depth):
    def run(level):
        with capture_site(label=level).blame():
            return run(level + 1) if level < depth else 1 / 0

    with pytest.raises((ZeroDivisionError, RecursionError)) as caught:
        run(0)
    (site,) = sites_of(caught.value)
    assert len(caught.value.__notes__) == 1 and len(str(site).splitlines()) < 40
    assert site.label == depth or caught.type is RecursionError
    assert "earlier frames>..." in str(site)


def test_attach_adds_a_few_related_operations():
    error, sites = ValueError(), [capture_site() for _ in range(100)]
    for site in sites:
        site.attach(error)
    assert sites_of(error) == sites[:5] and len(error.__notes__) == 5
    assert error.__notes__[1].startswith("errwrap: a related operation was created at")


def test_exceptions_that_refuse_notes_and_interrupts_pass_unharmed():
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    class FixedNotes(Exception):
        __notes__ = ("fixed",)

    for error in (Frozen(1), FixedNotes(), KeyboardInterrupt()):
        before = dict(vars(error))
        with pytest.raises(BaseException) as caught, capture_site().blame():
            raise error
        assert caught.value is error and error.__context__ is None
        assert vars(error) == before and sites_of(error) == []


def test_derived_sites():
    forward = capture_site(label="sqrt")
    note = note_of(capture_site(derived_from=forward, reason="gradient of", label="slope"))
    assert re.search(
        r"\| slope\n.*\ngradient of the operation created at:\n  \| sqrt\n.*forward =", note, re.S
    )
    assert "\nderived from the operation created at:" in note_of(capture_site(derived_from=forward))
    assert note_of(capture_site(reason="copy of")).endswith("\ncopy of an operation that has no site")


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 20_000])
def test_a_chain_shows_its_ends(length):
    site = None
    for index in range(length):
        site = capture_site(derived_from=site, label=index)
    note = note_of(site)
    shown = [int(label) for label in re.findall(r"^  \| (\d+)$", note, re.M)]
    assert shown == sorted({0, *range(length)[-3:]}, reverse=True)
    assert (f"through {length - 4} more" in note) == (length > 4)
    assert note_of(pickle.loads(pickle.dumps(site))) == note
    assert copy.deepcopy(site) is copy.copy(site) is site
    gone = weakref.ref(site)
    del site
    gc.collect()
    assert gone() is None


def test_labels_stay_readable():
    class Broken:
        def __str__(self):
            raise OSError

    def gutter(label):
        return re.findall(r"^  \|.*", note_of(capture_site(label=label)), re.M)

    assert gutter(None) == []
    assert gutter(Broken()) == ["  | <unprintable Broken: OSError>"]
    assert gutter("a\r\n\n\tb\x1b[2J\ud800\n") == ["  | a", "  |", "  |     b\\x1b[2J\\ud800"]
    assert len(gutter("x" * 10_000)[0]) < 210
    many = gutter("\n".join(map(str, range(1000))))
    assert (len(many), many[0], many[10], many[-1]) == (20, "  | 0", "  | ...<981 lines>...", "  | 999")


@errwrap.hide
def cond(test, then):
    return test and then()


class Outline(errwrap.Converter):
    def visit_If(self, node: ast.If):
        self.generic_visit(node)
        then, _ = self.ctx.outline(node.body)
        call = self.ctx.template("cond(test, then)", cond=self.ctx.bind(cond), test=node.test, then=then.name)
        return [then, *call]


def test_helpers_fold_as_in_tracebacks():
    def build(again, depth, sites):
        if depth:
            if sites == []:
                again(again, depth - 1, sites)
        if not depth:
            sites.append(operation())

    converted = errwrap.convert(build, passes=[Outline])
    plain, folded = [], []
    for function, sites in ((build, plain), (converted, folded)):
        function(function, 2, sites)
    assert str(folded[0]) == str(plain[0])
    with errwrap.full_tracebacks(True):
        names = [name for _, name in frames_of(folded[0])]
    assert names.count("cond") == 5 and names[-1] == "operation"


def test_inlined_calls_come_back():
    def helper():
        return operation()

    def build():
        return [helper()]

    class Inline(errwrap.Converter):
        def visit_Call(self, node):
            return errwrap.parse(helper)[0].body[0].value

    plain, inlined = [function()[0] for function in (build, errwrap.convert(build, passes=[Inline]))]
    assert str(inlined) == str(plain)


def test_a_hidden_modules_frames_go_unless_there_are_no_others(tmp_path):
    (tmp_path / "framework.py").write_text(
        "import errwrap\nerrwrap.hide(__name__)\ndef op():\n    return errwrap.capture_site()\n"
    )
    script = "import errwrap, framework; s = framework.op(); print(s); errwrap.hide(__name__); print(s)"
    (tmp_path / "user.py").write_text(script)
    assert re.findall(r", in (.*)", run_python(tmp_path / "user.py")) == ["<module>", "<module>", "op"]


def test_a_pickled_site_needs_neither_the_source_nor_the_label(tmp_path):
    path = tmp_path / "gone.py"
    path.write_text("import errwrap, threading\nsite = errwrap.capture_site(label=threading.Lock())\n")
    site = runpy.run_path(str(path))["site"]
    data, expected = pickle.dumps(site), note_of(site)
    path.unlink()
    script = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).attach(OSError()).__notes__)"
    assert run_python("-c", script, input=data) == expected + "\n"
    assert "site = errwrap.capture_site(" in expected
    assert str(site).endswith(f'File "{path}", line 2, in <module>')


def test_sites_survive_the_pickling_of_their_exception():
    site = capture_site(derived_from=capture_site(label="first"))
    data = pickle.dumps(site.attach(ValueError("bad")))
    error = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert sites_of(error) == [site] and {site} == set(sites_of(error))
    assert sites_of(error)[0].derived_from.label == "first"
    assert len(site.attach(error).__notes__) == 1
    assert "| first" in "".join(traceback.format_exception(error))
    script = "import pickle, sys; sys.modules['errwrap'] = None; print(pickle.load(sys.stdin.buffer))"
    assert run_python("-c", script, input=data) == "bad\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: capture_site(derived_from="x"), "derived_from must be a Site, not a str"),
        (lambda: capture_site(reason=[]), "reason must be a string .* not a list"),
        (lambda: capture_site().attach(ValueError), "takes an exception object, not a type"),
        (lambda: sites_of(None), "takes an exception object, not None"),
        (Site, r"made by errwrap.capture_site\(\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_the_lazy_graph_example():
    _, gradient, sizes, forward, backward = run_python(EXAMPLES / "lazy_graph.py").split("--- ")
    assert ast.literal_eval(gradient.splitlines()[1]) == pytest.approx([0.6, 0])
    assert "    return (x * x + y * y).sqrt()\n            ^^^^^^^^^^^^^\n" in sizes
    assert "[5.0, 0.0]" in forward
    own, cause = backward.split("gradient of the operation created at:\n  | sqrt\n")
    assert "ZeroDivisionError" in own and "at_origin.gradient(x)" in own
    assert "    return (x * x + y * y).sqrt()\n           ^^^^^^^^^^^^^^^^^^^^^^\n" in cause
    assert re.findall(r", in (.*)", backward) == ["show", "<module>", "<module>", "length"]


@pytest.mark.skipif(
    importlib.util.find_spec("distributed") is None and os.environ.get("ERRWRAP_REQUIRE_EXTRAS") != "1",
    reason="needs errwrap[dask]",
)
def test_the_dask_example():
    output = run_python(EXAMPLES / "dask_cluster.py")
    assert output.startswith("In another process: True\nThe larger mean: 4.0\n")
    frames, notes = output.split("ZeroDivisionError: division by zero\n")
    assert re.findall(r", in (.*)", frames)[-2:] == ["run_task", "mean"]
    assert "return sum(numbers) / len(numbers)" in frames
    assert notes.endswith(
        "    second = task(mean, south)\n             ^^^^^^^^^^^^^^^^^\nSites: ['task mean']\n"
    )
