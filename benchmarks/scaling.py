"""How time and memory grow. Each figure comes from a fresh process, which this file is run as."""

import ast
import gc
import importlib
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import errwrap
from benchmarks import tools
from benchmarks.timing import Row, best_of_processes, in_process
from errwrap.passes import Backend, control_flow

STEP = "    if a > {0}:\n        b = b + a * {0}\n"


class Rebuild(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        return ast.BinOp(node.left, node.op, node.right)


PASSES = {
    "an empty visitor": tools.Empty,
    "a pass that rebuilds": Rebuild,
    "control_flow": control_flow(Backend()),
}


def _function(size):
    return "def f0(a, b):\n" + "".join(map(STEP.format, range(size))) + "    return b\n"


def _file(size):
    return "".join(f"def f{index}(a, b):\n{STEP.format(index)}    return b\n" for index in range(size))


def measure():
    cases = [("a function", _function, name) for name in PASSES] + [("a file", _file, "an empty visitor")]
    with tempfile.TemporaryDirectory() as folder:
        # Ten small inputs take as long as a large one, so the machine's slow spells hit both alike.
        small_paths = [Path(folder, f"small{index}.py") for index in range(10)]
        large_path = Path(folder, "large.py")
        for what, text, name in cases:
            for path in (*small_paths, large_path):
                path.write_text(text(1000 if path is large_path else 100))
            for resource, rounds in (("time", 5), ("memory", 1)):
                inputs = (small_paths if resource == "time" else small_paths[:1]), [large_path]
                commands = [("-B", "-m", __name__, resource, name, *paths) for paths in inputs]
                small, large = best_of_processes(*commands, rounds=rounds)
                yield Row(f"{what} ten times the size, {name}", large / small, f"the {resource}", most=12)
    growth = in_process("-m", __name__)
    yield Row(
        "100,000 conversions of short-lived functions", growth, "the memory held after 10,000", most=1.05
    )


def _convert_all(resource, name, *paths):
    sys.path.insert(0, str(Path(paths[0]).parent))
    modules = [importlib.import_module(Path(path).stem) for path in paths]
    functions = [f for module in modules for key, f in vars(module).items() if key.startswith("f")]
    convert = errwrap.convert(passes=[PASSES[name]])
    convert(_file)  # What is done only once must not flatter the ratio.
    if resource == "memory":
        tracemalloc.start()
    start = time.perf_counter()
    list(map(convert, functions))
    elapsed = (time.perf_counter() - start) / len(paths)
    return tracemalloc.get_traced_memory()[1] if resource == "memory" else elapsed


def _churn():
    convert, held = errwrap.convert(passes=[tools.Empty]), []
    for count in range(1, 100_001):

        def short_lived():
            return 1

        short_lived.__code__ = short_lived.__code__.replace()  # New code, so each is converted in full.
        convert(short_lived)
        if count in (10_000, 100_000):
            gc.collect()
            held.append(sys.getallocatedblocks())
    return held[1] / held[0]


if __name__ == "__main__":
    print(_convert_all(*sys.argv[1:]) if sys.argv[1:] else _churn())
