import pytest
from projects import python, write

REPORT = """
    '''Doc.'''
    import sys
    def f(): return "mark"
    print(__name__, __doc__, __file__, __package__, __spec__ and __spec__.name, sys.argv, sys.path[:2])
    print(vars(sys.modules["__main__"]) is globals(), type(__builtins__))
    print(f())
"""


def run(root, *arguments):
    return python(root, "-m", "errwrap", "run", *arguments)


def outcome(result):
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("program", [["sub/a.py"], ["-m", "sub.a"], ["-m", "sub"], ["sub"]])
def test_the_program_sees_what_python_gives_it(tmp_path, program):
    write(tmp_path, {"sub/a.py": REPORT, "sub/__main__.py": REPORT, "sub/__init__.py": ""})
    arguments = [*program, "-m", "--pass", "x", "--", "-h"]
    expected = python(tmp_path, *arguments).stdout.replace("mark\n", "mark!\n")
    assert outcome(run(tmp_path, "--pass", "projects:Mark", *arguments)) == (0, expected, "")


@pytest.mark.parametrize(
    "text",
    [
        "def f(): return len('mark') / 0\nf()",
        "raise SystemExit(3)",
        "raise SystemExit('message')",
        "raise KeyboardInterrupt",
        "def f(:",
        "import sys, traceback\nsys.excepthook = lambda *error: traceback.print_tb(error[2])\n1 / 0",
        "import atexit\nx = 1\natexit.register(lambda: print(x))",
    ],
)
def test_it_ends_as_under_python(tmp_path, text):
    write(tmp_path, {"a.py": text + "\n"})
    assert outcome(run(tmp_path, "--pass", "projects:Mark", "a.py")) == outcome(python(tmp_path, "a.py"))


@pytest.mark.parametrize("failing", ["app/__init__.py", "app/a.py"])
def test_a_modules_error_shows_only_its_frames(tmp_path, failing):
    write(tmp_path, {"app/__init__.py": "", "app/a.py": ""} | {failing: "1 / 0"})
    result = run(tmp_path, "-m", "app.a")
    assert result.returncode == 1
    assert result.stderr.count("File ") == result.stderr.count(failing) == 1


@pytest.mark.parametrize("program", [["main.py"], ["-m", "app.main"]])
def test_packages_are_converted_on_request(tmp_path, program):
    main = "import app, other\nprint(app.f(), other.f(), (lambda: 'mark')())"
    function = "def f(): return 'mark'"
    write(tmp_path, {"main.py": main, "app/main.py": main, "app/__init__.py": function, "other.py": function})
    result = run(tmp_path, "--pass", "projects:Mark", "--package", "app", *program)
    assert outcome(result) == (0, "mark! mark mark!\n", "")


def test_passes_are_found_here_and_beside_the_script(tmp_path):
    passes = "from projects import Mark"
    write(tmp_path, {"sub/a.py": "print((lambda: 'mark')())", "sub/beside.py": passes, "here.py": passes})
    assert run(tmp_path, "--pass", "here:Mark", "--pass", "beside:Mark", "sub/a.py").stdout == "mark!!\n"


def test_a_refusal(tmp_path):
    write(tmp_path, {"a.py": "print('ran')\ndef f():\n    while f: pass\n"})
    result = run(tmp_path, "--pass", "projects:NoWhile", "a.py")
    assert (result.returncode, result.stdout, result.stderr.count("File ")) == (1, "", 1)
    assert "while is not supported" in result.stderr
    result = run(tmp_path, "--pass", "projects:NoWhile", "--fallback", "a.py")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert result.stderr.startswith("errwrap:0: ConversionWarning: left unconverted")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a script"),
        (["absent.py"], "there is no file absent.py"),
        (["."], "no __main__.py"),
        (["-m", "absent.a"], "there is no module named absent.a"),
        (["-m", "a.py"], "leave out -m"),
        (["-m", "sys"], "no Python file"),
        (["--pass", "projects:Absent", "a.py"], "the module projects has no Absent"),
        (["--pass", "projects.Mark", "a.py"], "put a colon"),
        (["--pass", "os:sep", "a.py"], "a str is not a pass"),
        (["--package", "a/b", "a.py"], "not the name of a package"),
        (["--package", "absent", "a.py"], "there is no package named absent"),
        (["--what", "a.py"], "--what"),
    ],
)
def test_bad_arguments_get_one_line(tmp_path, arguments, message):
    write(tmp_path, {"a.py": ""})
    result = run(tmp_path, *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
