import sys

import pytest
from projects import python, write

from errwrap.cli import main

MODULE = """
    import errwrap

    class Log(errwrap.Converter):
        def visit_Return(self, node):
            return [*self.ctx.template("print('leaving')"), node]

    class Box:
        @staticmethod
        def f(x):
            while x:
                x = "mark"
            return x

    @errwrap.convert(passes=[Log])
    def converted():
        return 1
"""


@pytest.fixture
def show(tmp_path, monkeypatch, capsys):
    write(tmp_path, {"shown.py": MODULE})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])

    def show(*arguments):
        try:
            status = main(["show", *arguments])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    yield show
    sys.modules.pop("shown", None)


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_lines_are_numbered_and_marked_by_their_pass(show):
    status, out, _ = show("shown:Box.f", "--pass", "projects:Mark", "--pass", "shown:Log")
    assert status == 0
    assert rows(out)[1:7] == [
        "9 | def f(x):",
        "9 errwrap.transform | try:",
        "10 | while x:",
        "11 Mark | x = 'mark!'",
        "12 Log | print('leaving')",
        "12 | return x",
    ]


def test_a_function_that_is_already_converted(show):
    out = rows(show("shown:converted")[1])
    assert "16 Log | print('leaving')" in out
    assert sum("__errwrap_rewrite_traceback__" in row for row in out) == 1


def test_steps(show):
    passes = ["--pass", "projects:Mark", "--pass", "shown:Log", "--pass", "projects:Mark"]
    written, first, second, third, _ = map(rows, show("shown:Box.f", "--steps", *passes)[1].split("\n\n"))
    assert "11 | x = 'mark'" in written
    assert first[0] == "# after Mark" and {"11 | - x = 'mark'", "11 | + x = 'mark!'"} < set(first)
    assert [row for row in second if "| +" in row or "| -" in row] == ["12 | + print('leaving')"]
    assert "11 | + x = 'mark!!'" in third
    assert "# after Mark: no change" in show("shown:converted", "--steps", "--pass", "projects:Mark")[1]


def test_a_refusal(show):
    status, out, err = show("shown:Box.f", "--pass", "projects:NoWhile")
    assert (status, out) == (1, "")
    assert "while is not supported" in err and "line 10, in f" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: MODULE:FUNCTION"),
        (["shown"], "write module:function"),
        (["shown.py:f"], "not of the form module:name"),
        (["absent:f"], "there is no module named absent"),
        (["shown:Box.g"], "the module shown has no Box.g"),
        (["shown:Box"], "is a class"),
        (["os:sep"], "is a str"),
        (["math:sin"], "not a function written in Python"),
        (["shown:Box.f", "--pass", "shown:Box"], "not a pass"),
    ],
)
def test_bad_arguments_get_one_line(show, arguments, message):
    status, out, err = show(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_module_that_fails_to_import_shows_its_own_error(tmp_path):
    write(tmp_path, {"broken.py": "import absent"})
    result = python(tmp_path, "-m", "errwrap", "show", "broken:f")
    assert (result.returncode, result.stderr.count("File ")) == (1, 1)
    assert "No module named 'absent'" in result.stderr
