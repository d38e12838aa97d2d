"""The `errwrap` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from errwrap.cli.loading import UsageError
from errwrap.cli.run import run
from errwrap.cli.show import show
from errwrap.cli.uncaught import hide_own_frames


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    # Python put the current directory first for `-m errwrap`, but the script's own for `errwrap`.
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd()
    try:
        if options.command == "show":
            return show(options.function, options.passes, options.steps)
        run(options.program, options.is_module, options.passes, options.packages, options.fallback)
    except UsageError as error:
        parser.exit(2, f"errwrap {options.command}: {error}\n")
    except SystemExit:
        raise
    except BaseException:
        hide_own_frames()
        raise
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="errwrap", description="Run passes over Python code.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="{run,show}")

    def command(name: str, summary: str, usage: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, usage=usage, allow_abbrev=False)
        added.add_argument(
            "--pass",
            dest="passes",
            action="append",
            default=[],
            metavar="MODULE:PASS",
            help="a pass to apply; repeat it for several, in order",
        )
        return added

    runner = command(
        "run",
        "run a program with its functions converted",
        "errwrap run [options] (SCRIPT | -m MODULE) [ARGS ...]",
    )
    runner.add_argument(
        "--package",
        dest="packages",
        action="append",
        default=[],
        metavar="NAME",
        help="also convert this package as it is imported; may be repeated",
    )
    runner.add_argument("--fallback", action="store_true", help="warn of what cannot be converted, and go on")
    runner.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    runner.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its arguments")

    shower = command("show", "print the code that passes generate", "errwrap show [options] MODULE:FUNCTION")
    shower.add_argument("function", metavar="MODULE:FUNCTION", help="such as app.models:Net.forward")
    shower.add_argument("--steps", action="store_true", help="first show what each pass changed")
    return parser
