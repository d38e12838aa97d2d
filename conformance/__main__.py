"""The command line."""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

from conformance import processes, stdlib
from conformance.setups import SETUPS
from conformance.suites import FULL, SLICE, suite_for
from conformance.verdicts import Verdict, expected_differences, judge
from conformance.worker import Job

#: What was checked, the row of the totals that it counts toward, and the result.
Row = tuple[str, str, Verdict]


def check_suite(module: str, setups: list[str]) -> list[Row]:
    suite, rows = suite_for(module), []
    kind = "projects" if suite.requirement else "language" if suite.name == suite.tests else "library"
    with TemporaryDirectory() as folder:
        try:
            processes.install(suite, Path(folder))
            plain = processes.run(Job(suite, None), Path(folder))
        except processes.RunError as error:
            return [(f"{module}, plain", kind, Verdict(Counter(), [str(error)], []))]
        for setup in setups:
            try:
                report = processes.run(Job(suite, setup), Path(folder))
                verdict = judge(plain, report, expected_differences(setup))
            except processes.RunError as error:
                verdict = Verdict(Counter(), [str(error)], [])
            rows.append((f"{module}, {setup}", f"{kind}, {setup}", verdict))
    return rows


def check(options: argparse.Namespace) -> Iterator[Row]:
    if options.stdlib:
        convert = partial(stdlib.convert_file, setups=options.setup or ["none", "careless"])
        with ProcessPoolExecutor(options.jobs) as workers:
            for verdict in workers.map(convert, stdlib.files_of(options.modules)):
                yield "", "standard library", verdict
        return
    modules = options.modules or (SLICE if options.slice else FULL)
    if not options.modules and sys.version_info < (3, 12):
        modules = [
            name for name in modules if name not in ("test.test_type_params", "test.test_type_aliases")
        ]
    with ThreadPoolExecutor(options.jobs) as threads:
        for rows in threads.map(partial(check_suite, setups=options.setup or list(SETUPS)), modules):
            yield from rows


def figures(name: str, counts: Counter[str]) -> str:
    return f"{name:44}" + ", ".join(f"{what.replace('_', ' ')} {n}" for what, n in counts.items() if n)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m conformance", description="Run modules' own tests on their code, plain and converted."
    )
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as shlex, test.test_with or toolz")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--slice", action="store_true", help="only a few minutes' worth of the suites")
    mode.add_argument("--stdlib", action="store_true", help="convert the standard library, and run no tests")
    parser.add_argument("--setup", action="append", choices=SETUPS, help="only this set-up; may be repeated")
    parser.add_argument("-j", "--jobs", type=int, default=2, help="processes at a time (default: 2)")
    parser.add_argument("-v", "--verbose", action="store_true", help="show what is left out or listed")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.slice and options.modules:
        parser.error("give either --slice or modules")
    needs_tests = not all(suite_for(module).requirement for module in options.modules or FULL)
    if needs_tests and not options.stdlib and not (find_spec("test") and find_spec("test.test_grammar")):
        parser.error("this Python was installed without its `test` package")

    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    problems = 0
    for name, group, verdict in check(options):
        totals[group].update(verdict.counts)
        problems += len(verdict.problems)
        if name:
            print(figures(name, verdict.counts), flush=True)
        for text in [f"FAIL {problem}" for problem in verdict.problems] + verdict.remarks * options.verbose:
            print(indent(text, "    "), flush=True)
    print(f"\nPython {sys.version.split()[0]}", *(figures(*total) for total in totals.items()), sep="\n")
    if not any(counts[key] for counts in totals.values() for key in ("converted", *SETUPS)):
        print("FAIL nothing was converted")
        problems += 1
    print(f"{problems} problems")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
