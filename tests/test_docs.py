"""Each page's Python blocks run, in order, as one script."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import errwrap

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks_of(page):
    return [textwrap.dedent(code) for _, code in BLOCK.findall(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    # A file, since conversion needs the source.
    script = tmp_path / "example.py"
    script.write_text("\n\n".join(blocks_of(page)), "utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    names = [*errwrap.__all__, *(name for name in vars(errwrap.Context) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", text)] == []
