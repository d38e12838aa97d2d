"""The time to convert. Cold figures come from fresh processes, which this file is run as."""

import ast
import importlib
import inspect
import json
import sys
import tempfile
import textwrap
import time
import types
from pathlib import Path

from benchmarks import tools
from benchmarks.timing import Row, best_of_calls, best_of_processes

MODULES = """argparse calendar configparser difflib fractions ipaddress mailbox optparse pprint shutil
statistics tarfile""".split()
SMALL_FUNCTION = """def f{0}(a: int, b: int = {0}) -> int:
    c = a * b
    if c > {0}:
        c -= b
    return c

"""
IMPORT = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def measure():
    with tempfile.TemporaryDirectory() as folder:
        chosen = Path(folder, "functions.json")
        chosen.write_text(json.dumps(names := _that_all_tools_take()))
        ours, malt, recipe, bare = best_of_processes(
            *[("-m", __name__, "library", tool, chosen) for tool in ("errwrap", "malt", "recipe", "bare")]
        )
        work = f"cold conversion of {len(names)} library functions"
        yield Row(work, malt / ours, "faster than malt", least=5)
        yield Row(work, ours / recipe, "of the hand-made recipe")
        yield Row(work, ours / bare, "of bare parse + visit + compile")
        ours, malt = best_of_processes(
            *[("-m", __name__, "library", f"{tool}_changing", chosen) for tool in ("errwrap", "malt")]
        )
        yield Row("the same, with a visitor that changes each `return`", malt / ours, "faster than malt")

        path = Path(folder, "large.py")
        path.write_text("".join(map(SMALL_FUNCTION.format, range(500))))
        ours, typeguard = best_of_processes(
            *[("-m", __name__, "first", t, path) for t in ("errwrap", "typeguard")]
        )
        yield Row(
            "the first function in a 3,000-line file", typeguard / ours, "faster than typeguard", least=2
        )

    yield _closure()
    imports = [("-c", IMPORT.format(what)) for what in ("errwrap", "errwrap; errwrap.convert", "malt")]
    ours, loaded, malt = best_of_processes(*imports, rounds=15)
    yield Row("import errwrap", malt / ours, "faster than import malt", least=5)
    yield Row("import errwrap, and load the compiler", malt / loaded, "faster than import malt")


def _closure():
    convert = tools.errwrap()

    def make(scale, decorate):
        @decorate
        def scaled(values, offset=0):
            total = offset
            for value in values:
                if value > 0:
                    total += value * scale
            return total

        return scaled

    def cold():
        function = make(2, lambda function: function)
        function.__code__ = function.__code__.replace()  # New code, which no cache has seen.
        return convert(function)

    first, again = best_of_calls(cold, lambda: make(2, convert), number=100)
    return Row(
        "a decorated closure created again", first / again, "faster than its cold conversion", least=20
    )


def _functions():
    found = {}
    for module in map(importlib.import_module, MODULES):
        for value in vars(module).values():
            for member in vars(value).values() if isinstance(value, type) else [value]:
                if isinstance(member, types.FunctionType) and member.__code__.co_filename == module.__file__:
                    if not hasattr(member, "__wrapped__") and member.__code__.co_name != "__annotate__":
                        found[f"{module.__name__}:{member.__code__.co_firstlineno}"] = member
    return found


def _that_all_tools_take():
    """A function that a peer fails on is left out for all. One that errwrap fails on stops the run."""
    peers, names = [tools.malt(), tools.malt_changing(), tools.recipe()], []
    for name, function in _functions().items():
        try:
            for convert in peers:
                convert(function)
        except Exception:
            continue
        names.append(name)
    return names


def _bare(text):
    return compile(tools.Empty().visit(ast.parse(text)), "<bare>", "exec")


def _time_cold(work, tool, path):
    if work == "first":
        sys.path.insert(0, str(Path(path).parent))
        inputs = [importlib.import_module("large").f250]
    else:
        functions = _functions()
        inputs = [functions[name] for name in json.loads(Path(path).read_text())]
    if tool == "bare":
        inputs = [textwrap.dedent(inspect.getsource(function)) for function in inputs]
    convert = _bare if tool == "bare" else getattr(tools, tool)()
    start = time.perf_counter()
    results = list(map(convert, inputs))
    elapsed = time.perf_counter() - start
    assert all(result is not given for result, given in zip(results, inputs, strict=True))
    return elapsed


if __name__ == "__main__":
    print(_time_cold(*sys.argv[1:]))
