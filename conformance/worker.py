"""One run of one suite, in a process of its own. The job and the report are pickled in a file."""

import cProfile
import pickle
import sys
import unittest
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import errwrap
from conformance.frameworks import Outcomes, run_pytest, run_unittest
from conformance.setups import SETUPS
from conformance.subjects import (
    Conversion,
    Place,
    definitions_in,
    functions_of,
    is_converted,
    name_of,
    refusals,
)
from conformance.suites import Suite


class Job(NamedTuple):
    suite: Suite
    #: None for the plain run.
    setup: str | None
    refused: tuple[Place, ...] = ()


class Report(NamedTuple):
    outcomes: Outcomes
    #: The name of each function, and whether it is converted.
    functions: dict[str, bool]
    #: How many converted functions were called, if the run was profiled.
    called: int | None
    refused: dict[Place, str]
    left_out: int


def work(job: Job) -> Report:
    suite = job.suite
    sys.modules.update(dict.fromkeys(suite.blocked))  # type: ignore[arg-type]
    conversion = Conversion(SETUPS[job.setup] if job.setup else [], job.refused)
    if suite.requirement:
        if job.setup:
            errwrap.install_import_hook(suite.name, passes=conversion.passes)
        run = partial(run_pytest, suite.tests)
    else:
        support = import_module("test.support")
        support.use_resources, support.verbose = [], 0  # type: ignore[attr-defined]
        import_module(suite.name)
        run = partial(
            run_unittest, unittest.defaultTestLoader.loadTestsFromModule(import_module(suite.tests))
        )
        functions = functions_of(suite.name)
        if job.setup:
            conversion.in_place(functions)
    # Profiling is slow, and the same functions are called in every set-up.
    profile = cProfile.Profile(builtins=False) if job.setup == "none" else None
    with refusals(conversion.note_refusal) if job.setup == "control_flow" else profile or nullcontext():
        outcomes = run()
    codes = definitions_in(functions_of(suite.name) if suite.requirement else functions)
    found = {name_of(code): is_converted(code) for code in codes}
    called = None
    if profile is not None:
        entered: list[Any] = [entry.code for entry in profile.getstats()]
        called = len(found.keys() & {name_of(code) for code in entered if is_converted(code)})
    return Report(outcomes, found, called, conversion.refused, len(conversion.left_out))


def serve(file: str) -> None:
    path = Path(file)
    path.write_bytes(pickle.dumps(work(pickle.loads(path.read_bytes()))))
