"""Times alternatives side by side, so that only their ratio is reported."""

import json
import os
import subprocess
import sys
import timeit
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent


class Row(NamedTuple):
    work: str
    ratio: float
    #: What the ratio is of, such as "faster than malt".
    meaning: str
    #: The target, if there is one: a ratio of at least `least`, or of at most `most`.
    least: float | None = None
    most: float | None = None


def best_of_calls(*functions, number, rounds=40):
    """Each function's best time. They take turns, so that a slow spell of the machine hits all alike."""
    timers = [timeit.Timer(function) for function in functions]
    return [
        min(times) for times in zip(*[[t.timeit(number) for t in timers] for _ in range(rounds)], strict=True)
    ]


def best_of_processes(*commands, rounds=7):
    """Each command is Python's arguments for a fresh process that prints what it measured."""
    runs = [[in_process(*command) for command in commands] for _ in range(rounds)]
    return [min(results) for results in zip(*runs, strict=True)]


def in_process(*arguments):
    # As after an installation, each tool loads from .pyc files, which the first round writes.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=ROOT, env=env, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)
