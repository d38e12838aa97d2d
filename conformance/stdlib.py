"""Converts each function of the standard library on its own. No module is run."""

import sysconfig
import warnings
from collections import Counter
from pathlib import Path
from types import CellType, FunctionType

import errwrap
from conformance.setups import SETUPS
from conformance.subjects import is_converted, is_written
from conformance.verdicts import Verdict
from errwrap.compiler.shell import all_codes

_ROOT = Path(sysconfig.get_path("stdlib"))
_NOT_THE_LIBRARY = {"site-packages", "test", "tests", "idle_test"}


def files_of(modules: list[str]) -> list[Path]:
    if not modules:
        paths = _ROOT.rglob("*.py")
        return sorted(path for path in paths if _NOT_THE_LIBRARY.isdisjoint(path.relative_to(_ROOT).parts))
    stems = [_ROOT.joinpath(*module.split(".")) for module in modules]
    return [p for stem in stems for p in (sorted(stem.rglob("*.py")) or [stem.with_suffix(".py")])]


def convert_file(path: Path, setups: list[str]) -> Verdict:
    counts: Counter[str] = Counter()
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
    except SyntaxError:
        return Verdict(Counter(not_python=1), [], [f"{path} does not compile"])
    except OSError as error:
        return Verdict(counts, [str(error)], [])
    namespace = dict.fromkeys(module.co_names) | {"__name__": path.stem, "__file__": str(path)}
    problems = []
    for code in all_codes(module):
        if is_written(code, str(path)):
            function = FunctionType(code, namespace, closure=tuple(CellType() for _ in code.co_freevars))
            for setup in setups:
                try:
                    if not is_converted(errwrap.convert(function, passes=SETUPS[setup]).__code__):
                        raise AssertionError("the code is not converted")
                    counts[setup] += 1
                except Exception as error:
                    place = f"{path}:{code.co_firstlineno}, {code.co_qualname}, {setup}"
                    problems.append(f"{place}: {type(error).__name__}: {error}")
    return Verdict(counts + Counter(files=1), problems, [])
