import importlib
import importlib.resources
import inspect
import pkgutil
import py_compile
import sys
import zipfile

import pytest
import typeguard
from projects import Mark, NoWhile, failure, python, write

import errwrap

FUNCTION = "def f(): return 'mark'\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", sys.meta_path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield tmp_path
    forget()


def forget():
    for name in [name for name in sys.modules if name.partition(".")[0] in ("app", "apple")]:
        del sys.modules[name]


def load(name):
    importlib.invalidate_caches()
    return importlib.import_module(name)


def hook(*passes, **options):
    return errwrap.install_import_hook("app", passes=passes or [Mark], **options)


def test_a_package_and_its_submodules_until_uninstalled(root):
    write(root, dict.fromkeys(["app/__init__.py", "app/space/a.py", "app/late.py", "apple.py"], FUNCTION))
    with hook() as handle:
        assert [load(name).f() for name in ("app", "app.space.a", "apple")] == ["mark!", "mark!", "mark"]
    handle.uninstall()
    assert load("app.late").f() == "mark"


def test_the_module_is_as_usual(root):
    text = '"""Doc."""\nfrom __future__ import annotations\ndef f(x: Later): return "mark"\n'
    write(root, {"app/__init__.py": text, "app/data.txt": "data"})
    with hook():
        app = load("app")
    assert (app.__doc__, app.f.__annotations__) == ("Doc.", {"x": "Later"})
    assert inspect.getsource(app) == app.__loader__.get_source("app") == text
    assert importlib.resources.files("app").joinpath("data.txt").read_text() == "data"
    assert pkgutil.get_data("app", "data.txt") == b"data"


def test_a_declared_encoding(root):
    (root / "app.py").write_bytes("# coding: latin-1\r\ndef f(): return 'mark é'\r\n".encode("latin-1"))
    with hook():
        assert load("app").f() == "mark é!"


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in 3.15")
def test_lazy_imports(root):
    write(
        root,
        {"app/__init__.py": "lazy from app.a import f\ndef g(): return f(), 'mark'", "app/a.py": FUNCTION},
    )
    with hook():
        app = load("app")
        assert "app.a" not in sys.modules
        assert app.g() == ("mark!", "mark!")


def test_reload(root):
    write(root, {"app.py": FUNCTION})
    with hook():
        app = load("app")
        write(root, {"app.py": "def f(): return 'mark again'"})
        assert importlib.reload(app).f() == "mark again!"
    assert importlib.reload(app).f() == "mark again"


def test_a_zip_file(root, monkeypatch):
    with zipfile.ZipFile(root / "lib.zip", "w") as archive:
        archive.writestr("app/__init__.py", FUNCTION)
        archive.writestr("app/a.py", FUNCTION)
    monkeypatch.syspath_prepend(root / "lib.zip")
    with hook():
        assert load("app").f() == load("app.a").f() == "mark!"


def test_no_pyc_is_written_or_read(root):
    write(root, {"app.py": FUNCTION})
    with hook():
        load("app")
    assert not list(root.rglob("*.pyc"))
    forget()
    assert load("app").f() == "mark"
    assert list(root.rglob("*.pyc"))
    forget()
    with hook():
        assert load("app").f() == "mark!"


@pytest.mark.parametrize("text", ["def f(): return len('mark') / 0\nf()", "def f(:", "import app.absent"])
def test_a_failing_import_is_pythons_own(root, text):
    write(root, {"app/__init__.py": text})
    expected = failure(lambda: __import__("app"))
    forget()
    with hook():
        found = failure(lambda: __import__("app"))
    assert (found[:2], found[2][1:]) == (expected[:2], expected[2][1:])


LOOP = "def g():\n while 0: pass\n return 'mark'\n" + FUNCTION


def test_a_refusal_shows_only_the_import(root):
    write(root, {"app.py": LOOP})
    with hook(NoWhile):
        kind, _, frames = failure(lambda: __import__("app"))
    assert (kind, [frame[0] for frame in frames]) == (errwrap.UnsupportedError, [__file__])
    assert "app" not in sys.modules


def test_fallback(root):
    write(root, {"app.py": LOOP})
    with hook(Mark, NoWhile, fallback=True), pytest.warns(errwrap.ConversionWarning) as caught:
        app = __import__("app")
    assert (app.g(), app.f()) == ("mark", "mark!")
    assert [warning.filename for warning in caught] == [__file__]


def test_runtime(root):
    class Wrap(errwrap.Converter):
        def visit_Return(self, node):
            return self.ctx.template("return rt(value)", value=node.value)

    write(root, {"app.py": FUNCTION})
    with hook(Wrap, runtime={"rt": str.upper}):
        assert load("app").f() == "MARK"


def test_a_module_without_source(root):
    write(root, {"text.py": FUNCTION})
    py_compile.compile(root / "text.py", root / "app.pyc")
    with hook(), pytest.raises(errwrap.SourceUnavailableError, match="app.pyc"):
        load("app")
    with hook(fallback=True), pytest.warns(errwrap.ConversionWarning, match="app.pyc"):
        assert load("app").f() == "mark"


def test_another_rewriters_work_is_not_dropped(root):
    write(root, {"app.py": FUNCTION})
    with typeguard.install_import_hook("app"), hook():
        with pytest.raises(errwrap.ConversionError, match="TypeguardLoader"):
            load("app")


def test_several_hooks_and_recursive_callers_apply_a_pass_once(root):
    seen = []
    write(root, {"app.py": FUNCTION})
    with hook(), hook(Mark, lambda node, ctx: seen.append(ctx.name) or node):
        app = load("app")
    assert (app.f(), seen) == ("mark!", ["f"])
    assert errwrap.convert(lambda: app.f(), passes=[Mark], recursive=True)() == "mark!"


def test_a_package_that_is_already_imported(root):
    write(root, {"app.py": FUNCTION})
    load("app")
    with pytest.warns(errwrap.ConversionWarning, match="app is already imported") as caught:
        hook().uninstall()
    assert caught[0].filename == __file__


@pytest.mark.parametrize("packages", ["", "app/models", [], sys, [1]])
def test_bad_names(packages):
    with pytest.raises((TypeError, ValueError), match="name"):
        errwrap.install_import_hook(packages)


INSTALL = "import errwrap, projects; errwrap.install_import_hook('app', passes=[projects.Mark])\n"


@pytest.mark.parametrize("is_first", [False, True])
def test_with_pytests_hook(tmp_path, is_first):
    test = "def test():\n    value = 'mark'\n    assert value.upper() == 'other'\n"
    write(
        tmp_path, {"app/__init__.py": "", "app/test_a.py": test, "conftest.py": "" if is_first else INSTALL}
    )
    start = "import os, pytest; os.environ['PYTEST_DISABLE_PLUGIN_AUTOLOAD'] = '1'; pytest.main(['-q'])"
    result = python(tmp_path, "-c", INSTALL * is_first + start)
    assert "assert 'MARK!' == 'other'" in result.stdout
