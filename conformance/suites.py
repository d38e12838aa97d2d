"""Which code is converted, and which tests judge it."""

from typing import NamedTuple


class Suite(NamedTuple):
    #: The module or package that is converted.
    name: str
    tests: str
    #: For a project from PyPI. It is converted by the import hook, and tested by pytest.
    requirement: str | None = None
    #: Accelerators that would run in place of the Python code.
    blocked: tuple[str, ...] = ()


LANGUAGE = """
    grammar generators coroutines asyncgen scope super patma exceptions except_star exception_group with
    traceback type_params type_aliases raise yield_from named_expressions dictcomps
    augassign binop richcmp compare bool contains class decorators keywordonlyarg positional_only_arg
    exception_variations opcodes iter fstring funcattrs
""".split()

# The last five have accelerators, and suites that also import and test a copy without them.
LIBRARY = """
    argparse base64 calendar colorsys configparser contextlib copy dataclasses difflib enum fnmatch fractions
    getopt graphlib html.parser http.cookies ipaddress optparse plistlib pprint reprlib shlex string textwrap
    tomllib urllib.parse
    bisect functools heapq json operator
""".split()

_TESTS = {"html.parser": "htmlparser", "urllib.parse": "urlparse"}

PROJECTS = {
    "toolz": Suite("toolz", "toolz", "toolz==1.0.0"),
    "simplejson": Suite("simplejson", "simplejson", "simplejson==3.20.1", ("simplejson._speedups",)),
}

FULL = [*(f"test.test_{name}" for name in LANGUAGE), *LIBRARY, *PROJECTS]

SLICE = """
    test.test_grammar test.test_generators test.test_coroutines test.test_scope test.test_super
    test.test_patma test.test_exceptions test.test_except_star test.test_with test.test_raise
    configparser contextlib fractions heapq ipaddress shlex textwrap tomllib toolz
""".split()


def suite_for(module: str) -> Suite:
    if module in PROJECTS:
        return PROJECTS[module]
    if module.startswith("test."):
        return Suite(module, module)
    return Suite(module, f"test.test_{_TESTS.get(module, module.replace('.', '_'))}")
