"""Gives the annotated tree of a function, once its text is proven to be what the function runs."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from errwrap.compiler.locate import File, file_for
from errwrap.compiler.shell import FUTURE_FLAGS, SETTING_FLAGS, Shell, all_codes, class_in, compile_quietly
from errwrap.compiler.snapshots import Snapshot, annotate
from errwrap.compiler.texts import candidate_texts
from errwrap.errors import Finding, SourceMismatchError, SourceUnavailableError
from errwrap.excerpts import excerpt
from errwrap.origin import Source
from errwrap.trees import Function

_TOP_LEVEL_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


class Parsed(NamedTuple):
    node: Function
    snapshot: Snapshot
    source: Source
    shell: Shell


def read(function: FunctionType) -> Parsed:
    code, namespace = function.__code__, function.__globals__
    first = None
    for lines in candidate_texts(code, namespace):
        first = first or lines
        file = file_for(code.co_filename, lines)
        try:
            for parsed in parses(file, code, namespace):
                if proven := _proven(parsed, file, code):
                    return proven
            # Rare things elsewhere in a module change a function's bytecode. Only all of it can tell.
            for parsed in parses(file, code, namespace, whole=True):
                if any(_same(twin, code) for twin in _twins(file, parsed.shell, code)):
                    return parsed
            if not file.search(code) and _is_implicit(file, code):
                message = (
                    f"{code.co_qualname} has no source of its own: Python made it, not a def or a lambda"
                )
                raise SourceUnavailableError(Finding(message, hint="convert the function that you wrote"))
        except (SyntaxError, ValueError):
            continue
    # Any `exec` makes these names, so a text under one of them says nothing about this function.
    if first is None or code.co_filename in ("<string>", "<stdin>"):
        raise SourceUnavailableError(_unavailable(function))
    line = code.co_firstlineno
    raise SourceMismatchError(
        Finding(
            f"the text of {code.co_filename} is not what {code.co_qualname} runs: "
            "the file was edited after it was imported, or another tool has rewritten the function",
            excerpt(code.co_filename, code.co_name, first, (line, None, line, None)),
            "after an edit, reload the module or restart; "
            "with another rewriter, run its transformer as an errwrap pass instead",
        )
    )


def parses(file: File, code: CodeType, namespace: dict[str, Any], whole: bool = False) -> Iterator[Parsed]:
    """The trees that `code` may have come from, unchecked. The whole text is parsed only if need be."""

    def parsed(node: Function, shift: int, class_name: str | None, text: str) -> Parsed:
        source = Source(code.co_filename, file.lines, namespace.get("__name__"))
        if not isinstance(node, ast.Lambda):
            node.decorator_list = []
        snapshot = annotate(node, source, shift, code.co_firstlineno)
        return Parsed(node, snapshot, source, shell_for(file, code, namespace, class_name, text))

    if not whole and (cut := file.cut(code)):
        yield parsed(cut[0], cut[1], class_in(code.co_qualname), cut[2])
        return
    for node, class_name in file.search(code):
        yield parsed(node, 0, class_name, "".join(file.lines[node.lineno - 1 : node.end_lineno]))


def shell_for(
    file: File, code: CodeType, namespace: dict[str, Any], class_name: str | None, text: str
) -> Shell:
    asserts = None
    if "@pytest_ar" in namespace and "_pytest.assertion.rewrite" in sys.modules:
        if any("@pytest_ar" in nested.co_names for nested in all_codes(code)):
            config = getattr(namespace.get("__loader__"), "config", None)
            asserts = (file.text.encode(), code.co_filename, config)
    imported = tuple([name for name in file.imported if name in namespace and f"{name}." in text])
    flags = code.co_flags & FUTURE_FLAGS
    return Shell(code.co_freevars, class_name, code.co_firstlineno, flags, imported, asserts)


def _proven(parsed: Parsed, file: File, code: CodeType) -> Parsed | None:
    shell, node = parsed.shell, parsed.node
    try:
        # Most methods compile the same without their class, and sooner.
        if shell.class_name and not _may_need_its_class(code):
            if _same(Shell(shell[0], None, *shell[2:]).compile(node), code):
                return parsed
        if _same(shell.compile(node), code):
            return parsed
        # A module may delete what it imported; a notebook's functions know of no import.
        for imported in (tuple(file.imported), ()):
            other = shell._replace(imported=imported)
            if imported != shell.imported and _same(other.compile(node), code):
                return parsed._replace(shell=other)
    except SyntaxError:  # As when `nonlocal` names a variable that the code does not have.
        pass
    return None


def _may_need_its_class(code: CodeType) -> bool:
    return bool(code.co_freevars) or any("__" in name[2:-2] for name in code.co_names)


def _twins(file: File, shell: Shell, code: CodeType) -> list[CodeType]:
    """What the whole text compiles to at the place of `code`."""
    codes = file.codes
    if codes is None or shell.pytest_arguments:
        tree = shell.as_pytest_does(compile_quietly(file.text, ast.PyCF_ONLY_AST))
        codes = {}
        for nested in all_codes(compile_quietly(tree, shell.flags | _TOP_LEVEL_AWAIT)):
            codes.setdefault((nested.co_firstlineno, nested.co_name), []).append(nested)
        if not shell.pytest_arguments:
            file.codes = codes
    return codes.get((code.co_firstlineno, code.co_name), [])


def _is_implicit(file: File, code: CodeType) -> bool:
    """Whether the text does compile to `code`, as it does to an `__annotate__` function."""
    shell = Shell((), None, code.co_firstlineno, code.co_flags & FUTURE_FLAGS)
    return any(_same(twin, code) for twin in _twins(file, shell, code))


def _same(ours: CodeType, running: CodeType) -> bool:
    """Whether two code objects have the same instructions, constants, names and positions."""
    flags = ours.co_flags & ~SETTING_FLAGS | running.co_flags & SETTING_FLAGS
    if ours.replace(co_name=running.co_name, co_flags=flags) == running:
        return True
    # A nested class holds its qualified name, and a NaN is equal to no other.
    if len(ours.co_consts) != len(running.co_consts):
        return False
    for our, their in zip(ours.co_consts, running.co_consts, strict=True):
        if type(our) is not type(their):
            return False
        if type(our) is CodeType:
            if our.co_name != their.co_name or not _same(our, their):
                return False
        elif not _same_constant(our, their) and (our, their) != (ours.co_qualname, running.co_qualname):
            return False
    return ours.replace(co_name=running.co_name, co_flags=flags, co_consts=running.co_consts) == running


def _same_constant(our: object, their: object) -> bool:
    if isinstance(our, frozenset) and isinstance(their, frozenset):
        return sorted(map(repr, our)) == sorted(map(repr, their))
    return our == their if type(our) is int else repr(our) == repr(their)


def _unavailable(function: FunctionType) -> Finding:
    filename = function.__code__.co_filename
    if not filename.startswith("<") or filename.startswith("<frozen "):
        compiled = str(function.__globals__.get("__file__")).endswith(".pyc")
        cause = "only its compiled .pyc is there" if compiled else "the file is missing or cannot be read"
        if getattr(sys, "frozen", False):
            cause = "this frozen application holds only its bytecode"
        way_out = "ship the .py file too"
    else:
        cause = "it was made by exec(), or at a prompt that keeps no text"
        way_out = "define it in a file"
    return Finding(
        f"cannot find the source of {function.__qualname__} in {filename}: {cause}",
        hint=f"{way_out}, supply the text with errwrap.add_source_provider(), "
        "or pass fallback=True to run the function unconverted",
    )
