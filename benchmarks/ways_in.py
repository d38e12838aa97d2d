"""Times each way in beside typeguard's import hook, on a small and a large package.

Run it with `python benchmarks/ways_in.py`. errwrap runs one empty visitor. Each sample is a new process
that compiles the package from its text, and counts CPU time from after the tool's own import.
"""

import argparse
import ast
import contextlib
import importlib
import importlib.util
import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

#: For each package, the modules to import and a few calls for `recursive=True` to follow.
PACKAGES = {
    "pluggy": (["pluggy"], "pluggy.PluginManager('x').register(types.SimpleNamespace())"),
    "jedi": (["jedi", "jedi.api.refactoring.extract"], "jedi.Script('def f(x):\\n  x\\n').get_names()"),
}
BASELINE = "typeguard"
WAYS = {
    "hook": "import hook",
    "run": "errwrap run --package",
    "classes": "import, then convert each class",
    "recursive": "import, then a first call with recursive=True",
    "cells": "compile each module as a %%errwrap cell",
}


class Empty(ast.NodeTransformer):
    pass


def measure(rounds=3):
    """Rows of a name, errwrap's time as a multiple of typeguard's, its meaning, and any bounds."""
    rows = []
    for package in PACKAGES:
        with tempfile.TemporaryDirectory() as directory:
            # A copy with no .pyc, so that neither tool finds its work done.
            source = Path(importlib.util.find_spec(package).origin).parent
            ignored = shutil.ignore_patterns("__pycache__", "*.pyi")
            shutil.copytree(source, Path(directory, package), ignore=ignored)
            samples = {way: [] for way in (BASELINE, *WAYS)}
            for _ in range(rounds):
                for way, times in samples.items():
                    command = [sys.executable, "-B", __file__, "--sample", way, package]
                    output = subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE).stdout
                    times.append(json.loads(output.splitlines()[-1]))
        baseline = min(samples[BASELINE])
        for way, name in WAYS.items():
            row = (f"{name}, {package}", min(samples[way]) / baseline, "of typeguard's import hook")
            rows.append((*row, None, 0.5) if way == "hook" else row)
    return rows


def sample(way, package):
    """The CPU time of one way in, in this process."""
    names, calls = PACKAGES[package]
    Path("program.py").write_text(f"import types, {', '.join(names)}\ndef main(): {calls}\n")
    sys.path.insert(0, str(Path.cwd()))
    import typeguard

    import errwrap
    import errwrap.cli
    from errwrap import ipython

    if way == "cells":
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        settings = Config(HistoryManager={"enabled": False})
        shell = InteractiveShell(config=settings, ipython_dir=".", user_ns={"Empty": Empty})
    # What the package imports from elsewhere is no part of the work.
    importlib.import_module("program")
    files = [module.__file__ for module in _modules(package)]
    for module in (*_modules(package), sys.modules["program"]):
        del sys.modules[module.__name__]
    texts = [Path(file).read_text(encoding="utf-8") for file in files]

    start = time.process_time()
    if way == BASELINE:
        typeguard.install_import_hook(package)
        # Only its rewriting is timed, not its checks.
        with typeguard.suppress_type_checks():
            importlib.import_module("program")
    elif way == "hook":
        errwrap.install_import_hook(package, passes=[Empty])
        importlib.import_module("program")
    elif way == "run":
        with contextlib.redirect_stdout(io.StringIO()):
            errwrap.cli.main(["run", "--pass", "__main__:Empty", "--package", package, "program.py"])
    elif way == "classes":
        importlib.import_module("program")
        for module in _modules(package):
            for value in set(filter(lambda x: isinstance(x, type), vars(module).values())):
                if value.__module__ == module.__name__:
                    errwrap.convert(value, passes=[Empty])
    elif way == "recursive":
        main = importlib.import_module("program").main
        errwrap.convert(main, passes=[Empty], recursive=True)()
    else:
        # A package's modules cannot run as cells, so this stops once they are compiled.
        for text in texts:
            ipython._compile_cell(shell, "Empty", text)
    return time.process_time() - start


def _modules(package):
    found = [module for name, module in sys.modules.items() if name.partition(".")[0] == package]
    return [module for module in found if isinstance(module, types.ModuleType)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.sample:
        print(sample(*options.sample))
    else:
        for name, ratio, meaning, *_ in measure():
            print(f"{name:<56} {ratio:5.2f}x {meaning}")
