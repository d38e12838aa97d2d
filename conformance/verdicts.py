"""Compares a converted run with the plain one."""

import sys
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from conformance.worker import Report

_ABSENT = ("not run", "")


class Verdict(NamedTuple):
    counts: Counter[str]
    problems: list[str]
    #: What is worth a look, but no failure.
    remarks: list[str]


@cache
def expected_differences(setup: str) -> dict[str, str]:
    """Each test that may fail in this set-up and on this Python, and why."""
    python = "{}.{}".format(*sys.version_info)
    entries = tomllib.loads(Path(__file__).with_name("expected.toml").read_text("utf-8"))["difference"]
    return {
        test: entry["reason"]
        for entry in entries
        if setup in entry["setups"] and python in entry.get("pythons", [python])
        for test in entry["tests"]
    }


def judge(plain: Report, report: Report, expected: dict[str, str]) -> Verdict:
    counts = Counter(converted=sum(report.functions.values()) - report.left_out, left_out=report.left_out)
    problems = [f"{name} was not converted" for name in plain.functions if not report.functions.get(name)]
    problems += [
        f"{name} has another name when plain" for name in report.functions if name not in plain.functions
    ]
    remarks = [f"left out for {file}:{line}: {why}" for (file, line), why in report.refused.items()]
    if report.called is not None:
        counts["called"] = report.called
    problems += [f"no function was {what}" for what in ("converted", "called") if counts.get(what, 1) <= 0]
    if not any(outcome == "passed" for outcome, _ in plain.outcomes.values()):
        problems.append("no test passes on the plain code")
    for test in plain.outcomes | report.outcomes:
        before, (after, text) = plain.outcomes.get(test, _ABSENT)[0], report.outcomes.get(test, _ABSENT)
        if before == after:
            counts[
                "passed" if after == "passed" else "skipped" if "failed" not in after else "failed_too"
            ] += 1
            remarks += [f"{test} is listed, but does not differ"] * (test in expected)
        elif test in expected and after.startswith("failed"):
            counts["expected"] += 1
            remarks.append(f"{test} differs: {expected[test]}")
        else:
            problems.append(f"{test}: {before} when plain, {after} when converted\n{text[-2500:]}")
    return Verdict(counts, problems, remarks)
