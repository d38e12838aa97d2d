"""Generated programs behave and fail as plain Python does. ERRWRAP_PROGRAMS sets how many are tried."""

import os
import re
import runpy
import warnings
from itertools import count
from textwrap import indent
from typing import NamedTuple

import pytest
from backends import Eager
from hypothesis import HealthCheck, event, given, note, settings
from hypothesis import strategies as st
from support import Blocks, hidden_call

import errwrap
from conformance.setups import SETUPS
from conformance.subjects import refusals
from errwrap.passes import Backend, control_flow
from errwrap.testing import assert_equivalent

PASSES = {
    **SETUPS,
    "control_flow, nothing staged": [control_flow(Backend())],
    "control_flow, ranges too": [control_flow(Eager())],
    "outline": [Blocks],
}
ARGUMENTS = [(0, 0, []), (1, 2, [3]), (2, 0, [1, 0, 2]), (3, 1, [2, 2])]
SERIALS = count()

PRELUDE = """
def show(value):
    print(value)
    return value

def fail(value):
    if value == 1:
        raise KeyError(value)
    return value

class Odd:
    def __init__(self, value):
        self.value = value
    def __lt__(self, other):
        return self
    def __bool__(self):
        return fail(self.value) == 2

class Manager:
    def __init__(self, swallows):
        self.swallows = swallows
    def __enter__(self):
        return show(2)
    def __exit__(self, kind, error, traceback):
        print("exit", kind)
        return self.swallows

def program(a, b, items):
    c = 1
"""

# A capital stands for a part that is drawn: E an expression, T a test, V a variable, I an iterable.
LEAVES = ["a", "b", "c", "0", "1", "2", "a", "b", "c", "late"]
VALUES = [
    "(E + E) % 5",
    "(E - E) % 3",
    "(E // E)",
    "(E /\n  E > 1)",
    "items[E]",
    "show(E)",
    "fail(E)",
    "(E if T else E)",
    "(E and E)",
    "(E or E or E)",
    "(T)",
    "(lambda d=E: d + E)()",
    "sum([E for i in I])",
    "sum(i + E for i in I)",
    "len({i: E for i in I})",
    "len([E for i in I if T])",
    "(V := E)",
]
TESTS = ["E < E", "E != E", "E <= E < E", "E in items", "E", "not T", "(T and T)", "(T or T)", "Odd(E) < E"]
ITERABLES = ["items", "range(E % 3)", "(E, E)", "iter([E, 1])"]

# B is a block, L a loop's body, F a function's and G a generator's. N is a new name.
SIMPLE = [
    "V = E",
    "V = E",
    "V += E % 2",
    "print(E)",
    "V, V = E, E",
    "items[E] = E",
    "items[0] -= E",
    "assert T, E",
    "late = E",
    "del late",
]
COMPOUND = [
    "if T:\nB",
    "if T:\nB\nelse:\nB",
    "if T:\nB\nelif T:\nB\nelse:\nB",
    "for V in I:\nL",
    "for V in I:\nL\nelse:\nB",
    "N = 0\nwhile N < 2 and T:\n    N += 1\nL",
    "N = 0\nwhile (N := N + 1) < 3:\nL\nelse:\nB",
    "N = 0\nwhile True:\n    N += 1\n    if N > 2: break\nL",
    "try:\nB\nexcept LookupError:\nB",
    "try:\nB\nexcept ArithmeticError as N:\nB\n    raise ValueError(E) from N\nelse:\nB",
    "try:\nB\nexcept Exception:\nB\nfinally:\nB",
    "try:\nB\nfinally:\nB",
    "with Manager(False):\nB",
    "with Manager(True) as V:\nB",
    "match E:\n  case 0:\nB\n  case V if T:\nB",
    "match E, E:\n  case V, 1:\nB\n  case _:\nB",
    "try:\n    raise ExceptionGroup('', [KeyError(E), OSError()])\nexcept* KeyError:\n    print(E)",
    "class N:\n  def get(self, a, b=1):\n    c = 2\nF\nprint(N().get(E))",
    "def N():\n    nonlocal a, b, c\nF\n    return E\nV = N() or 0",
    "def N(a, b=E):\n    c = 2\nF\nprint(N(E))",
    "N = lambda: E\nif T:\nB\nprint(N())",
    "def N():\n    nonlocal a, b, c\n    yield E\nG\nfor V in N():\nL",
]
JUMPS = ["return E", "return E", "raise KeyError(E)", "raise"]
YIELDS = ["yield E", "V = (yield E) or 1", "yield from I"]
#: Finds the forms that `control_flow` often refuses.
UNSTAGEABLE = re.compile(r"V :=|[IV] if T|^yield|= \(yield|del ")


class Where(NamedTuple):
    depth: int
    in_loop: bool = False
    in_generator: bool = False
    allows_walrus: bool = True


@st.composite
def programs(draw):
    names = count()
    is_stageable = draw(st.booleans())

    def fill(forms, where):
        forms = [form for form in forms if not (is_stageable and UNSTAGEABLE.search(form))]
        # Python allows no walrus in a comprehension's iterable.
        forms = [form for form in forms if where.allows_walrus or "V :=" not in form]
        form, name = draw(st.sampled_from(forms)), f"n{next(names)}"
        inner = where._replace(depth=where.depth - 1)
        operand = inner._replace(
            depth=min(inner.depth, 1), allows_walrus=where.allows_walrus and "for i" not in form
        )
        parts = {
            "E": lambda: value(operand),
            "T": lambda: fill(TESTS if operand.depth >= 0 else TESTS[:3], operand),
            "I": lambda: fill(ITERABLES, operand),
            "V": lambda: draw(st.sampled_from("abc")),
            "N": lambda: name,
            "B": lambda: block(inner),
            "L": lambda: block(inner._replace(in_loop=True)),
            "F": lambda: block(Where(inner.depth)),
            "G": lambda: block(Where(inner.depth, in_generator=True)),
        }
        return re.sub(r"\b[A-Z]\b", lambda found: parts[found[0]](), form)

    def value(where):
        if where.depth < 0 or draw(st.integers(0, 2)) == 0:
            return draw(st.sampled_from(LEAVES))
        return fill(VALUES, where)

    def block(where):
        simple = SIMPLE + YIELDS * where.in_generator
        forms = simple + COMPOUND * (where.depth > 1)
        statements = [fill(forms, where) for _ in range(draw(st.integers(1, 2)))]
        if draw(st.integers(0, 3)) == 3:
            statements.append(fill(JUMPS + ["break", "continue"] * 3 * where.in_loop, where))
        return indent("\n".join(statements), "    ")

    top = Where(4, in_generator=draw(st.integers(0, 4)) == 4)
    first = "    late = 2\n" if draw(st.integers(0, 3)) < 3 else ""
    middle = indent(fill(COMPOUND, top), "    ")
    return f"{PRELUDE}{first}{middle}\n{block(top._replace(depth=2))}\n    return a, b, c\n"


@settings(
    max_examples=int(os.environ.get("ERRWRAP_PROGRAMS", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(text=programs())
@pytest.mark.parametrize("setup", PASSES)
def test_a_program_behaves_and_fails_as_in_plain_python(setup, tmp_path, text):
    note(text)
    path = tmp_path / f"program{next(SERIALS)}.py"
    path.write_text(text)
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        program = runpy.run_path(str(path))["program"]
    converted = errwrap.convert(program, passes=PASSES[setup], runtime={"via": hidden_call})
    for arguments in ARGUMENTS:
        refused = []
        try:
            with refusals(refused.append):
                assert_equivalent(program, converted, arguments)
        except AssertionError:
            if not refused:
                raise
        event("a call", "refused" if refused else "compared")
