import importlib.util
import os
import re
from pathlib import Path

import pytest
from projects import python, write

import errwrap

PROGRAM = """
    import errwrap

    @errwrap.convert
    def bare(x: int) -> str: return str(x)

    @errwrap.convert(passes=[], recursive=True)
    def with_options(x: int) -> str: return str(x)

    jit = errwrap.convert(passes=[])

    @jit
    class Box:
        @jit
        def method(self, x: int) -> str: return str(x)

    @errwrap.do_not_convert
    def skipped(x: int) -> str: return str(x)

    good: list[str] = [bare(x=1), with_options(x=1), Box().method(x=1), skipped(x=1), jit(bare)(x=1)]
    bare("a")  # wrong
    with_options("a")  # wrong
    Box().method("a")  # wrong
    skipped("a")  # wrong
    number: int = errwrap.convert(bare, passes=[])(1)  # wrong
    with errwrap.install_import_hook("app") as hook:
        hook.absent()  # wrong
"""


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_checkers_see_the_functions_own_signature(tmp_path, checker):
    if importlib.util.find_spec(checker) is None and os.environ.get("ERRWRAP_REQUIRE_EXTRAS") != "1":
        pytest.skip(f"{checker} is not installed")
    package = Path(errwrap.__file__).parent
    (tmp_path / "errwrap").symlink_to(package)
    write(tmp_path, {"program.py": PROGRAM})
    options = ["--strict", "--follow-imports=silent", "--cache-dir", os.devnull] if checker == "mypy" else []
    result = python(tmp_path, "-m", checker, *options, "program.py")
    lines = (tmp_path / "program.py").read_text().splitlines()
    expected = [str(number) for number, line in enumerate(lines, 1) if line.endswith("# wrong")]
    assert re.findall(r"program\.py:(\d+):.*error", result.stdout) == expected, result.stdout + result.stderr
