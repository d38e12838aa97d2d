"""Finding a function's source, and checking it against the code that runs."""

import ast
import importlib
import linecache
import py_compile
import subprocess
import sys
import types
import warnings
import zipfile
from pathlib import Path

import pytest
from pass_kit import Replace, failure, load, touch

import errwrap
from errwrap.compiler import texts

FAILS = "def f(x):\n    y = 'é' + str(x)\n\n    return 'é' and 1 / x\n"

#: Each defines `f(x)`, which fails for 0.
LAYOUTS = {
    "crlf": FAILS.replace("\n", "\r\n").encode(),
    "cr": FAILS.replace("\n", "\r").encode(),
    "bom": b"\xef\xbb\xbf" + FAILS.encode(),
    "coding line": b"# coding: latin-1\n" + FAILS.encode("latin-1"),
    "no last newline": FAILS.rstrip().encode(),
    "tabs": b"if 1:\n\tdef f(x):\n\t\tif x:\n\t\t\treturn x\n\t\treturn 1 / x\n",
    "form feeds": b"\f\nA = '\f'\n\fdef f(x):\n\ty = 1\n\f\n\f\treturn y / x\n",
    "line separator": "A = '\u2028\x85'\ndef f(x):\n    return '\u2028' * (1 // x)\n".encode(),
    "backslashes": b"if 1:\n  def f(x):\n    a = 1 + \\\n2\n    b = 'p \\\nq'\n    return a / x, b\n",
    "backslash in comment": b"def f(x):\n    # C:\\\n    a = r'''a\\\nb'''\n    return a, 1 / x\n",
    "flush left": b"if 1:\n  def f(x):\n# remark\n    a = '''p\nq\n\t r'''\n    return a, (\n1 / x)\n",
    "decorator text": b"d = lambda t: lambda g: g\n@d('''\ndef f(x): return 0''')\ndef f(x): return 1 / x\n",
    "lambda in a decorator": b"d = lambda t: lambda g: t\n@d(lambda x: 1 / x)\ndef f(x): return 0\n",
    "split header": b"def \\\n f(\nx,\n):\n    return 1 / x\n",
    "redefined": b"def f(x): return 1 / x\ng = f\ndef f(x): return 0\nf = g\n",
    "lambdas on one line": b"e, f, g = lambda x: 2 / x, lambda x: 1 / x, lambda x: 3 / x\n",
    "lambda in a lambda": b"f = (lambda x: lambda x: 1 / x)(0)\n",
    "lambda as a default": b"f = (lambda x=lambda x: 1 / x: x)()\n",
    "lambda in a for": b"for f in [lambda x: 1 / x]:\n    pass\n",
    "lambda over lines": b"f = (lambda x,\n  y=1: y\n  / x\n)\n",
    "lambda in an f-string": b"fs = []\nf'{fs.append(lambda x: 1 / x)}'\nf = fs[0]\n",
    "setter": b"class C:\n @property\n def p(s): pass\n @p.setter\n def p(x): return 1 / x\nf = C.p.fset\n",
    "global in a class": b"class C:\n global f\n def f(x): return __k / x\n_C__k = 1\n",
    "imported name": b"import math\ndef f(x):\n    return math.log(x)\n",
    "deleted import": b"import math as m\ndef f(x):\n    import math as m\n    return m.log(x)\ndel m\n",
    "nan": b"def f(x):\n    return str(1e999 - 1e999), x in {1, 'a', 2.5}, 1 / x\n",
    "nested class": b"def f(x):\n    class C:\n        def m(s): return 1 / x\n    return C().m()\n",
    "future": b"from __future__ import annotations\ndef f(x):\n    def g(a: no): pass\n    return 1 / x\n",
}


def python(*arguments, cwd=None):
    done = subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True, cwd=cwd)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def importable(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(texts, "_providers", [])
    yield tmp_path
    sys.modules.pop("specimen", None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_converts_and_converts_again(tmp_path, layout):
    f = load(tmp_path, LAYOUTS[layout]).f
    once = errwrap.convert(f, passes=[touch])
    for new in (once, *(errwrap.convert(g, passes=[touch]) for g in (once, errwrap.convert(f)))):
        assert new(2) == f(2)
        assert failure(new, 0) == failure(f, 0)


def test_passes_see_dead_code_after_a_form_feed(tmp_path):
    f = load(tmp_path, b"def f():\n\treturn 1\n\f\tpass\n").f
    assert len(errwrap.parse(f)[0].body) == 2


def test_python_does_not_warn_about_the_text_again(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        f = load(tmp_path, b"def f(x):\n    return '\\d', x is 1\n").f
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert errwrap.convert(f, passes=[touch])(2) == ("\\d", False)
    assert caught == []


def test_zip_import(importable, monkeypatch):
    with zipfile.ZipFile(importable / "a.zip", "w") as archive:
        archive.writestr("specimen.py", "\f\nA = '\f'\r\n" + FAILS)
    monkeypatch.syspath_prepend(importable / "a.zip")
    f = importlib.import_module("specimen").f
    assert failure(errwrap.convert(f, passes=[touch]), 0) == failure(f, 0)


def test_frozen_standard_module():
    import posixpath

    assert errwrap.convert(posixpath.basename, passes=[touch])("a/b") == "b"


def test_notebook_cell_whose_statements_are_compiled_one_by_one(monkeypatch):
    text = "import math\ndef f(x):\n    return math.floor(x) + 1\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(text), None, text.splitlines(True), "<cell 1>"))
    space = {}
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), "<cell 1>", "exec"), space)
    assert errwrap.convert(space["f"], passes=[Replace(1, 10)])(2.5) == 12


SCRIPT = """
import ast, errwrap
class Double(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Constant(2) if node.value == 1 else node
def f(x):
    "Doc."
    assert x
    return 1
pair = lambda: 1 + 4, lambda: 1 + 6
for g in (f, *pair):
    g = errwrap.convert(g, passes=[Double])
    print(g(*[True] * g.__code__.co_argcount), g.__doc__)
"""


def test_dash_c():
    assert python("-c", SCRIPT, "an argument") == "2 Doc.\n6 None\n8 None\n"


@pytest.mark.parametrize("flag", ["-O", "-OO", "-Xno_debug_ranges"])
def test_interpreter_flags(tmp_path, flag):
    (tmp_path / "script.py").write_text(SCRIPT.replace("[True]", "[__debug__]"))
    doc = None if flag == "-OO" else "Doc."
    assert python(flag, "script.py", cwd=tmp_path) == f"2 {doc}\n6 None\n8 None\n"


@pytest.mark.parametrize(
    "edited",
    [
        "def f(x):\n    return x - 2\n",
        "def f(x):\n    return x + 2.0\n",
        "def f(y):\n    return y + 2\n",
        "\ndef f(x):\n    return x + 2\n",
        "def f(x):\n\n    return x + 2\n",
        "def f(x):\n    return  x + 2\n",
        "def f(x):\n    return x + 2\n    yield\n",
        "def f(x):\n    return x + \n",
        "def f(x):\n    return x + 2\0\n",
        "# gone\n",
    ],
)
def test_an_edited_function_is_refused(tmp_path, edited):
    module = load(tmp_path, "def f(x):\n    return x + 2\n")
    Path(module.__file__).write_text(edited)
    with pytest.raises(errwrap.SourceMismatchError, match="edited after it was imported") as caught:
        errwrap.convert(module.f)
    assert module.__file__ in str(caught.value) and "reload" in str(caught.value)


@pytest.mark.parametrize(
    "edited",
    [
        "def f(x=1):\n    return x + 2\nbroken (\n",
        "def f(x=1):\n    return x + 2\n    x\n",
        "def f(x=7):\n    return x + 2\n",
    ],
)
def test_an_edit_that_leaves_the_bytecode_alone_never_runs(tmp_path, edited):
    module = load(tmp_path, "def f(x=1):\n    return x + 2\n")
    Path(module.__file__).write_text(edited)
    assert errwrap.convert(module.f, passes=[touch])() == 3


def test_an_edit_in_a_nested_function_is_seen(tmp_path):
    module = load(tmp_path, "def f():\n    return lambda: 1\n")
    Path(module.__file__).write_text("def f():\n    return lambda: 2\n")
    with pytest.raises(errwrap.SourceMismatchError):
        errwrap.convert(module.f)


def test_a_converted_function_converts_again_after_its_file_is_gone(tmp_path):
    module = load(tmp_path, "def f():\n    return 1\n")
    converted = errwrap.convert(module.f), errwrap.convert(module.f, passes=[touch])
    Path(module.__file__).unlink()
    linecache.checkcache()
    assert [errwrap.convert(f, passes=[Replace(1, 2)])() for f in converted] == [2, 2]


def test_reload_gives_the_new_text(importable):
    path = importable / "specimen.py"
    path.write_text("def f(x: int):\n    return 1\n")
    module = importlib.import_module("specimen")
    assert errwrap.convert(module.f)(0) == 1
    path.write_text("def f(x: float):\n    return 1\n")
    assert errwrap.parse(importlib.reload(module).f)[0].args.args[0].annotation.id == "float"
    path.write_text("\ndef f(x):\n    return 22\n")
    assert errwrap.convert(importlib.reload(module).f, passes=[touch])(0) == 22


def test_another_tools_rewrite_is_not_undone(tmp_path):
    module = load(tmp_path, "def f():\n    return 1\n")
    code = module.f.__code__
    module.f.__code__ = code.replace(co_consts=(*code.co_consts, "instrumented"))
    with pytest.raises(errwrap.SourceMismatchError, match="another tool"):
        errwrap.convert(module.f)


def test_asserts_that_pytest_rewrote_keep_their_explanation():
    def f(deck):
        assert (card := deck.pop()) == 1
        return card, deck

    for new in (errwrap.convert(f), errwrap.convert(errwrap.convert(f, passes=[touch]), passes=[touch])):
        assert new([0, 1]) == (1, [0])
        with pytest.raises(AssertionError, match="assert 5 == 1"):
            new([5])


def test_bytecode_only(importable):
    path = importable / "specimen.py"
    path.write_text(FAILS, "utf-8")
    py_compile.compile(str(path), str(path.with_suffix(".pyc")), doraise=True)
    path.unlink()
    with pytest.raises(errwrap.SourceUnavailableError) as caught:
        errwrap.convert(importlib.import_module("specimen").f)
    for words in ("source of f", str(path), ".pyc", "ship the .py", "add_source_provider", "fallback=True"):
        assert words in str(caught.value)


def made_by_exec(filename):
    space = {}
    exec(compile("def fare():\n    return 1\n", filename, "exec"), space)
    return space["fare"]


def test_frozen_application(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(errwrap.SourceUnavailableError, match="frozen application"):
        errwrap.convert(made_by_exec("bundle/fares.py"))


@pytest.mark.parametrize("target", [made_by_exec("<fares>"), made_by_exec("<string>"), len])
def test_no_source_is_an_error_or_one_warning(target):
    with pytest.raises(OSError, match=f"source of {target.__name__}"):
        errwrap.convert(target)
    with pytest.warns(errwrap.ConversionWarning, match=target.__name__) as caught:
        assert errwrap.convert(target, fallback=True) is target
    assert [warning.filename for warning in caught] == [__file__]


def test_providers_are_tried_in_turn_and_checked(importable):
    fare = made_by_exec("<fares>")
    errwrap.add_source_provider(lambda code: None)
    errwrap.add_source_provider(lambda code: "def fare():\n    return 5\n")
    with pytest.raises(errwrap.SourceMismatchError):
        errwrap.convert(fare)
    errwrap.add_source_provider(lambda code: "def fare():\r\n    return 1")
    assert errwrap.convert(fare, passes=[Replace(1, 2)])() == 2


def test_bad_providers(importable):
    with pytest.raises(TypeError, match="must be callable"):
        errwrap.add_source_provider("text")
    errwrap.add_source_provider(lambda code: b"bytes")
    with pytest.raises(TypeError, match="returned a bytes"):
        errwrap.convert(made_by_exec("<fares>"))


def test_code_that_python_made_is_not_called_edited(tmp_path):
    module = load(tmp_path, "def f(x: int):\n    return (y for y in x)\n")
    made = [types.FunctionType(module.f([]).gi_code, vars(module))]
    made += [module.f.__annotate__] if sys.version_info >= (3, 14) else []
    for function in made:
        with pytest.raises(errwrap.SourceUnavailableError, match="Python made it"):
            errwrap.convert(function)


def test_equal_code_from_two_files_keeps_each_file(tmp_path):
    text = "def make():\n    return lambda x: 1 / x\n"
    for module in (load(tmp_path, text), load(tmp_path, text)):
        assert failure(errwrap.convert(module.make(), passes=[touch]), 0) == failure(module.make(), 0)
