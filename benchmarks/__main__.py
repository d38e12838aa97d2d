"""Prints ratios that are measured side by side: python -m benchmarks [GROUP ...]"""

import argparse
import importlib
import platform

from benchmarks.timing import Row

GROUPS = ("conversion", "calls", "scaling", "ways_in")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default")
groups = parser.parse_args().groups or GROUPS
if unknown := set(groups) - set(GROUPS):
    parser.error(f"no such group: {', '.join(sorted(unknown))}")

print(f"Python {platform.python_version()}")
for group in groups:
    for row in importlib.import_module(f"benchmarks.{group}").measure():
        work, ratio, meaning, least, most = Row(*row)
        verdict = ""
        if least or most:
            is_met = ratio >= least if least else ratio <= most
            verdict = (
                f" ({'meets' if is_met else 'MISSES'} {'at least' if least else 'at most'} {least or most}x)"
            )
        print(f"{work:<66} {ratio:6.2f}x {meaning}{verdict}", flush=True)
