"""Runs tests under unittest or pytest. Each gives, by test, its outcome and what it printed on failing."""

import unittest
from collections import defaultdict
from typing import Any

Outcomes = dict[str, tuple[str, str]]


class _Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.started: list[unittest.TestCase] = []

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started.append(test)


def run_unittest(tests: unittest.TestSuite) -> Outcomes:
    tests.run(result := _Result())
    events = defaultdict(list)
    for outcome, entries in {
        "failed": result.failures + result.errors,
        "skipped": result.skipped,
        "failed as expected": result.expectedFailures,
        "passed unexpectedly": [(test, "") for test in result.unexpectedSuccesses],
    }.items():
        for test, text in entries:
            events[getattr(test, "test_case", test).id()].append((outcome, text))
    return {test.id(): ("passed", "") for test in result.started} | _merged(events)


def run_pytest(package: str) -> Outcomes:
    import pytest

    events = defaultdict(list)

    class Plugin:
        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.when == "call" or not report.passed:
                events[f"{package}/{report.nodeid}"].append((report.outcome, report.longreprtext))

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                events[f"{package}/{report.nodeid}"].append(("failed", report.longreprtext))

    pytest.main(["-q", "--tb=native", "-p", "no:cacheprovider", "--pyargs", package], [Plugin()])
    return _merged(events)


def _merged(events: dict[str, list[tuple[str, str]]]) -> Outcomes:
    """A test has an event for each subtest that does not pass, so one more failure is a difference."""
    return {
        name: (", ".join(outcome for outcome, _ in found), "\n".join(text for _, text in found))
        for name, found in events.items()
    }
