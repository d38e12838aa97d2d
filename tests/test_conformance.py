"""The conformance command fails when it should."""

import ast
import shutil
from importlib.util import find_spec

import pytest
from support import ROOT, python

from conformance import stdlib
from conformance.setups import SETUPS
from conformance.verdicts import judge
from conformance.worker import Report

PLAIN = Report({"one": ("passed", ""), "two": ("passed", "")}, {"f": False}, None, {}, 0)
GOOD = PLAIN._replace(functions={"f": True})


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"outcomes": {"one": ("failed", ""), "two": ("passed", "")}}, "one: passed when plain, failed"),
        ({"outcomes": {"one": ("passed", "")}}, "two: passed when plain, not run"),
        ({"functions": {"f": False}}, "f was not converted"),
        ({"functions": {"f": True, "g": True}}, "g has another name"),
        ({"left_out": 1}, "no function was converted"),
        ({"called": 0}, "no function was called"),
    ],
)
def test_a_difference_or_an_empty_proof_is_a_problem(changes, problem):
    assert judge(PLAIN, GOOD._replace(**changes), {"two": "listed"}).problems[0].startswith(problem)


def test_a_listed_test_may_fail():
    report = GOOD._replace(outcomes={"one": ("passed", ""), "two": ("failed", "")})
    verdict = judge(PLAIN, report, {"two": "listed"})
    assert (verdict.problems, verdict.counts["expected"]) == ([], 1)


def test_nested_functions_and_lambdas_are_converted_on_their_own(tmp_path, monkeypatch):
    path = tmp_path / "sample.py"
    path.write_text("class A:\n    def f(self):\n        def g(): return [lambda: self for _ in 'x']\n")
    monkeypatch.setitem(SETUPS, "broken", [lambda node, ctx: ast.Pass()])
    verdict = stdlib.convert_file(path, ["careless", "broken"])
    assert (verdict.counts["careless"], len(verdict.problems)) == (3, 3)


@pytest.mark.skipif(not (find_spec("test") and find_spec("test.test_colorsys")), reason="no `test` package")
def test_a_pass_that_changes_the_meaning_fails_the_command(tmp_path):
    setups = shutil.copytree(ROOT / "conformance", tmp_path / "conformance") / "setups.py"
    wrong = "SETUPS['wrong'] = [operators(lambda op, *a: (operator.add if op is operator.sub else op)(*a))]\n"
    setups.write_text(setups.read_text() + wrong)
    done = python("-m", "conformance", "colorsys", "--setup=operators", "--setup=wrong", cwd=tmp_path)
    right, _, rest = done.stdout.partition("colorsys, wrong")
    assert done.returncode == 1
    assert "passed" in right and "FAIL" not in right
    assert "FAIL test.test_colorsys" in rest
