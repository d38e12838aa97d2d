import os
import re
from typing import NamedTuple

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class Output(NamedTuple):
    value: str | None
    error: str | None
    text: str


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell in a real kernel of this interpreter."""
    home = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), connection_file=str(home / "kernel.json")
    )
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(home), "PYTHONPATH": os.path.dirname(__file__)})
    client = manager.client()
    client.start_channels()

    def cell(text):
        messages = []
        reply = client.execute_interactive(text, output_hook=messages.append, timeout=120)["content"]
        contents = [message["content"] for message in messages]
        values = [content["data"]["text/plain"] for content in contents if "data" in content]
        printed = [content.get("text") or "\n".join(content.get("traceback", ())) for content in contents]
        return Output(*values or [None], reply.get("ename"), re.sub(r"\x1b\[[\d;]*m", "", "".join(printed)))

    try:
        client.wait_for_ready(timeout=120)
        assert cell("import errwrap\nfrom projects import Mark, NoWhile\n%load_ext errwrap").error is None
        yield cell
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_cell_that_is_edited_and_run_again(cell):
    for word in ("mark one", "mark two", "mark one"):
        text = f"import math\n@errwrap.convert(passes=[Mark])\ndef f(): return math.sqrt(1) and {word!r}\nf()"
        assert cell(text).value == repr(f"{word}!")


def test_classes_and_callees_from_other_cells(cell):
    cell("def helper(): return 'mark'")
    text = (
        "@errwrap.convert(passes=[Mark], recursive=True)\nclass Box:\n def f(self): return helper(), 'mark'"
    )
    for _ in range(2):
        assert cell(text + "\nBox().f()").value == "('mark!', 'mark!')"


def test_a_traceback_shows_the_cell(cell):
    cell("@errwrap.convert(passes=[Mark])\ndef f():\n    return len('mark') / 0")
    output = cell("f()")
    assert output.error == "ZeroDivisionError"
    assert re.search(r"Cell In\[\d+\], line 3, in f.*-> 3 +return len\('mark'\) / 0", output.text, re.S)


def test_the_magic_converts_functions_and_shows_the_last_value(cell):
    assert cell("%%errwrap Mark, Mark()\ndef f(): return 'mark'\nf(), 'mark'").value == "('mark!!', 'mark')"
    assert cell("f()").value == "'mark!!'"
    assert cell("%%errwrap Mark\nf();") == cell("%%errwrap\nx = f()") == (None, None, "")
    assert cell("%%errwrap Mark\nhere = %pwd\ntype(here)").value == "str"
    assert "mark!!" in cell("print(errwrap.generated_source(f))").text


def test_a_traceback_shows_the_magics_cell_with_its_line_numbers(cell):
    output = cell("%%errwrap Mark\n\ndef f():\n    return len('mark') / 0\nf()")
    number = re.search(r"Cell In\[(\d+)\]", output.text)[1]
    assert f"Cell In[{number}], line 4, in f" in output.text
    assert "errwrap/" not in output.text


def test_the_magic_refuses_or_falls_back(cell):
    body = "\ndef f():\n    while 0: pass\n    return 'mark'\nf()"
    output = cell("%%errwrap NoWhile" + body)
    assert output.error == "UnsupportedError" and "while 0: pass" in output.text
    output = cell("%%errwrap Mark, NoWhile, runtime={'rt': 1}, fallback=True" + body)
    assert output.value == "'mark'" and "left unconverted" in output.text


@pytest.mark.parametrize("line", ["Absent", "Mark Mark", "3", "recursive=True"])
def test_bad_arguments(cell, line):
    output = cell(f"%%errwrap {line}\nprint('ran')")
    assert output.error == "UsageError"
    assert "usage: %%errwrap" in output.text and "ran\n" not in output.text
