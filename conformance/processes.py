"""Starts the workers."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance.subjects import Place
from conformance.suites import Suite
from conformance.worker import Job, Report

_ROOT = Path(__file__).parent.parent
_SECONDS = 900


class RunError(Exception):
    """A process ended without a result."""


def install(suite: Suite, folder: Path) -> None:
    if suite.requirement:
        _python("-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder), suite.requirement)


def run(job: Job, packages: Path) -> Report:
    """Runs again, without the functions that refused to be staged, until no more do."""
    refused: dict[Place, str] = {}
    while True:
        report = _run_once(job, packages)
        refused = report.refused | refused
        if len(refused) == len(job.refused):
            return report._replace(refused=refused)
        job = job._replace(refused=tuple(refused))


def _run_once(job: Job, packages: Path) -> Report:
    with TemporaryDirectory() as folder:
        file = Path(folder, "job.pickle")
        file.write_bytes(pickle.dumps(job))
        _python(
            "-c",
            f"from conformance.worker import serve; serve({str(file)!r})",
            cwd=folder,
            PYTHONPATH=os.pathsep.join([str(packages), str(_ROOT)]),
            PYTHONHASHSEED="0",
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            ERRWRAP_TRACEBACK="",
        )
        report = pickle.loads(file.read_bytes())
    if not isinstance(report, Report):
        raise RunError("the process exited before its tests ended")
    return report


def _python(*arguments: str, cwd: str | None = None, **environment: str) -> None:
    try:
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", *arguments],
            cwd=cwd,
            env=os.environ | environment,
            input=b"",
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"no result after {_SECONDS} seconds") from None
    if done.returncode:
        raise RunError(f"exit status {done.returncode}\n{done.stderr.decode(errors='replace')[-3000:]}")
