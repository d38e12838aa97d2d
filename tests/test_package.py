"""What importing errwrap loads, each time in a new process."""

import ast
import pickle

import cloudpickle
import pytest
from support import ROOT, python

import errwrap


def output(tmp_path, text):
    (tmp_path / "script.py").write_text(text)
    done = python(tmp_path / "script.py")
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_converting_needs_no_gast_or_astunparse_and_adds_no_module(tmp_path):
    text = """
import sys
from errwrap import convert
before = set(sys.modules)
def helper(): return 1
@convert(recursive=True)
class Box:
    def method(self): return helper()
print(Box().method(), set(sys.modules) - before, {"gast", "astunparse", "errwrap.cli"} & before)
"""
    assert output(tmp_path, text) == ["1 set() set()"]


def test_running_converted_code_loads_no_compiler(tmp_path):
    (tmp_path / "function.pickle").write_bytes(cloudpickle.dumps(errwrap.convert(lambda: 7)))
    text = f"""
import pickle, sys
with open({str(tmp_path / "function.pickle")!r}, "rb") as file:
    print(pickle.load(file)(), "errwrap.runtime" in sys.modules, "errwrap.compiler" in sys.modules)
"""
    assert output(tmp_path, text) == ["7 True False"]


def test_type_checkers_and_python_see_the_same_public_names():
    tree = ast.parse((ROOT / "errwrap" / "__init__.py").read_text())
    typed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert typed == {*errwrap.__all__, "passes", "testing"} <= set(dir(errwrap))
    assert all(hasattr(errwrap, name) for name in typed)
    assert pickle.loads(pickle.dumps(errwrap.PassError)) is errwrap.PassError
    with pytest.raises(AttributeError, match="no attribute 'covert'"):
        _ = errwrap.covert
