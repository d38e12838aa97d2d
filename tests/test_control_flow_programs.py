"""Seeded random programs, run through each kind of backend and compared with plain Python."""

import contextlib
import os
import random
import runpy

import pytest
from backends import Eager, Tracer, traced

import errwrap
from errwrap.passes import Backend, control_flow

ROUNDS = int(os.environ.get("ERRWRAP_PROGRAMS", "30"))
INPUTS = [(0, 0, []), (1, 5, [3]), (4, 2, [1, 2, 6]), (7, 3, [5, 0, 4, 4])]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = 0

    def value(self, names, depth=2):
        pick = self.random.random()
        if depth == 0 or pick < 0.35:
            return self.random.choice([*names, "1", "2", "3"])
        left, right = self.value(names, depth - 1), self.value(names, depth - 1)
        if pick < 0.8:
            return f"({left} {self.random.choice('+-*')} {right}) % 7"
        if pick < 0.9:
            return f"({left} if {self.test(names, depth - 1)} else {right})"
        return f"({left} {self.random.choice(['and', 'or'])} {right})"

    def test(self, names, depth=2):
        pick = self.random.random()
        if depth == 0 or pick < 0.6:
            operands = [
                self.value(names, 1 if depth else 0) for _ in range(self.random.choice([2, 2, 2, 3, 4]))
            ]
            return self.random.choice([" < ", " >= ", " != "]).join(operands)
        if pick < 0.7:
            return f"not ({self.test(names, depth - 1)})"
        joint = self.random.choice([" and ", " or "])
        return joint.join(f"({self.test(names, depth - 1)})" for _ in range(self.random.choice([2, 3])))

    def block(self, names, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, in_loop)
        if self.random.random() < 0.3:
            lines.append(
                self.random.choice([f"return {self.value(names)}", *["break", "continue"] * in_loop * 2])
            )
        return ["    " + line for line in lines]

    def statement(self, names, depth, in_loop):
        kinds = ["assign", "temporary", "if", "if", "if", "while", "forever", "for", "with", "try"]
        kind = self.random.choice(kinds if depth else kinds[:2])
        self.counters += 1
        own, target = f"v{self.counters}", self.random.choice("abx")

        def block(*more, loop=in_loop):
            return self.block([*names, *more], depth - 1, loop)

        def maybe(header):
            return [header, *block()] if self.random.random() < 0.4 else []

        if kind == "assign":
            return [f"{target} = {self.value(names)}"]
        if kind == "temporary":
            return [f"{own} = {self.value(names)}", f"{target} += {own}"]
        if kind == "if":
            return [f"if {self.test(names)}:", *block(), *maybe(f"elif {self.test(names)}:"), *maybe("else:")]
        if kind == "while":
            bound = self.random.choice(
                [f"{own} < 3 and ({self.test(names)})", f"({own}w := {own}) < y", f"{own} < y"]
            )
            return [
                f"{own} = 0",
                f"while {bound}:",
                f"    {own} += 1",
                *block(own, loop=True),
                *maybe("else:"),
            ]
        if kind == "forever":
            top = [f"{own} = 0", "while True:", f"    {own} += 1", f"    if {own} > y: break"]
            return [*top, *block(own, loop=True)]
        if kind == "for":
            items = self.random.choice(["items", "range(3)", "iter([2, 5])"])
            return [f"for {own} in {items}:", *block(own, loop=True), *maybe("else:")]
        if kind == "with":
            return ["with nullcontext():", *block()]
        final = ["finally:", f"    {own} = 0"]
        return ["try:", *block(), "except KeyError:", "    x = 0", *maybe("else:"), *final]

    def program(self):
        names = ["a", "b", "x", "y"]
        body = [line for _ in range(2) for line in self.statement(names, 3, False)]
        lines = ["a = b = 1", *body, "return a + 10 * b + 100 * x"]
        return "def program(x, y, items):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_program_gives_plain_pythons_results(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(text := Writer(seed).program())
    program = runpy.run_path(str(path), {"nullcontext": contextlib.nullcontext})["program"]
    expected = [program(*arguments) for arguments in INPUTS]

    def staged(backend):
        return errwrap.convert(program, passes=[control_flow(backend)])

    for converted in (staged(Backend()), staged(Eager()), traced(staged(Tracer()), 3)):
        assert [converted(*arguments) for arguments in INPUTS] == expected, text
