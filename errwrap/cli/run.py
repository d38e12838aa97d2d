"""`errwrap run`: runs a script or a module as Python would, with its functions converted."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from errwrap.cli.loading import UsageError, is_about, load_passes
from errwrap.importer import converting, install_import_hook
from errwrap.pipeline import Recipe

# The module that started errwrap is still running, and must outlive its place in `sys.modules`.
_replaced: list[ModuleType] = []


def run(
    program: list[str], is_module: bool, passes: Sequence[str], packages: Sequence[str], fallback: bool
) -> None:
    if program[:1] == ["--"]:
        program = program[1:]
    if not program:
        raise UsageError("give a script to run, or -m and a module")
    name = program[0]
    if not is_module and not os.path.exists(name):
        raise UsageError(f"there is no file {name}")
    path = os.path.abspath(name)
    # Python runs a directory or a zip file by the `__main__.py` in it.
    archive = None if is_module else PathFinder.find_spec("__main__", [path])
    loaded = load_passes(passes) if is_module else _enter_script(path, archive is not None, passes)
    if packages:
        _hook(packages, loaded, fallback)

    sys.argv[:] = ["-m" if is_module else name, *program[1:]]
    spec = _module_spec(name) if is_module else archive or _script_spec(path)
    main = module_from_spec(spec)
    loader: Any = converting(spec, Recipe(loaded), fallback).loader
    code = loader.get_code(spec.name)
    vars(main).update(__name__="__main__", __builtins__=builtins)
    if is_module:
        sys.argv[0] = str(spec.origin)
    elif archive is None:
        vars(main).update(__spec__=None, __package__=None)
    _replaced.append(sys.modules["__main__"])
    sys.modules["__main__"] = main
    exec(code, vars(main))


def _enter_script(path: str, is_archive: bool, passes: Sequence[str]) -> list[Any]:
    """Put the script's directory first on the path, in place of the current one, and load the passes."""
    current = [] if sys.flags.safe_path else sys.path[:1]
    if current or is_archive:
        sys.path.insert(0, path if is_archive else os.path.dirname(os.path.realpath(path)))
    loaded = load_passes(passes)
    for directory in current:
        del sys.path[sys.path.index(directory, 1)]
    return loaded


def _hook(packages: Sequence[str], passes: list[Any], fallback: bool) -> None:
    try:
        install_import_hook(packages, passes=passes, fallback=fallback)
    except ValueError as error:
        raise UsageError(f"--package: {error}") from None
    # A misspelt name would convert nothing. To look for a submodule would run its package too early.
    for top in (package.partition(".")[0] for package in packages):
        if top not in sys.modules and find_spec(top) is None:
            raise UsageError(f"--package: there is no package named {top}")


def _script_spec(path: str) -> ModuleSpec:
    if os.path.isdir(path):
        raise UsageError(f"{path} is a directory with no __main__.py")
    if not os.access(path, os.R_OK):
        raise UsageError(f"{path} cannot be read")
    spec = ModuleSpec("__main__", SourceFileLoader("__main__", path), origin=path)
    spec.has_location = True
    return spec


def _module_spec(name: str) -> ModuleSpec:
    if name.endswith(".py") or not all(name.split(".")):
        raise UsageError(f"{name!r} is not the name of a module; leave out -m to run a file")
    try:
        spec = find_spec(name)
    except ModuleNotFoundError as error:
        if not is_about(error, name):
            raise
        spec = None
    if spec is None:
        raise UsageError(f"there is no module named {name}")
    if spec.submodule_search_locations is not None:
        return _module_spec(f"{name}.__main__")
    if not spec.has_location or not str(spec.origin).endswith((".py", ".pyc")):
        raise UsageError(f"{name} has no Python file to convert")
    return spec
