"""Checks that a converted function behaves as its original does."""

from __future__ import annotations

import asyncio
import contextvars
import copy
import difflib
import inspect
import io
import re
import reprlib
import sys
import traceback
import types
import warnings
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from enum import Enum
from itertools import dropwhile, islice, takewhile
from numbers import Number
from typing import Any

__all__ = ["assert_equivalent"]

_MAX_ITEMS = 1000
# Describing the arguments after every item would take quadratic time.
_ITEMS_WITH_ARGUMENTS = 10
# Copies of an object live at different addresses, and default reprs show that.
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")

#: Objects, each with the expression that reaches it.
_Parts = list[tuple[str, Any]]


def assert_equivalent(
    original: Callable[..., object], converted: Callable[..., object], *argument_tuples: tuple[object, ...]
) -> None:
    """Raise `AssertionError` at the first difference between the two functions' behaviour.

    Each is called on its own deep copy of each tuple, or once with no arguments if none is given.
    Results, changes to the arguments, `sys.stdout`, `sys.stderr`, warnings, exceptions and their
    tracebacks are compared. Values are compared by type and state, not by `==`: NaN matches NaN,
    and 1 does not match 1.0. Functions and classes are compared by name.

    A returned coroutine is run under asyncio. A returned iterator or async generator is compared
    step by step for up to 1000 items, and then closed.
    """
    __tracebackhide__ = True
    for function in (original, converted):
        if not callable(function):
            raise TypeError(f"only functions can be compared, not {reprlib.repr(function)}")
    _check_calls(original, argument_tuples or ((),))
    for arguments in argument_tuples or ((),):
        call = f"{getattr(original, '__name__', 'function')}({', '.join(map(reprlib.repr, arguments))})"
        try:
            copies = copy.deepcopy(arguments), copy.deepcopy(arguments)
        except Exception as error:
            hint = "wrap each function in a lambda that makes the argument"
            raise TypeError(f"the arguments of {call} cannot be copied: {error}\nhint: {hint}") from error
        runs = _Run(copies[0]).observe(original), _Run(copies[1]).observe(converted)
        # A step's outcome decides what follows it, so runs of unequal length differ before either ends.
        for (when, expected), (_, found) in zip(*runs, strict=True):
            for path in expected | found:
                if expected.get(path) != found.get(path):
                    difference = _contrast(expected.get(path, "(absent)"), found.get(path, "(absent)"))
                    raise AssertionError(f"{call} differs{when} in {path}:\n{difference}")


def _check_calls(function: Callable[..., object], argument_tuples: tuple[tuple[object, ...], ...]) -> None:
    for arguments in argument_tuples:
        if not isinstance(arguments, tuple):
            shown = reprlib.repr(arguments)
            is_many = isinstance(arguments, list) and all(isinstance(item, tuple) for item in arguments)
            right = f"*{shown}" if is_many and arguments else f"({shown},)"
            raise TypeError(f"the arguments of a call must be a tuple\nhint: write {right}, not {shown}")
    # Two functions that never start would fail alike, and prove nothing.
    for arguments in argument_tuples:
        try:
            inspect.signature(function, follow_wrapped=False).bind(*arguments)
            return
        except ValueError:  # Some builtins have no signature.
            return
        except TypeError as error:
            reason = str(error)
    hint = "give one tuple of arguments for each call: assert_equivalent(f, g, (1, 2), (3, 4))"
    raise TypeError(f"no tuple of arguments fits the original function: {reason}\nhint: {hint}")


class _Run:
    """One call, recorded as text after each step, since later steps may change the objects."""

    def __init__(self, arguments: tuple[object, ...]) -> None:
        self.arguments = arguments
        self.steps: list[tuple[str, dict[str, str]]] = []
        self.stdout, self.stderr = (
            io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", "\n") for _ in range(2)
        )

    def observe(self, function: Callable[..., object]) -> list[tuple[str, dict[str, str]]]:
        with (
            redirect_stdout(self.stdout),
            redirect_stderr(self.stderr),
            warnings.catch_warnings(record=True) as self.warnings,
        ):
            warnings.simplefilter("always")
            # The garbage collector issues these at any time, about anyone's objects.
            warnings.simplefilter("ignore", ResourceWarning)
            try:
                result = function(*self.arguments)
            except BaseException as error:
                self.record("", "raises", error)
                return self.steps
            if isinstance(result, Coroutine | AsyncGenerator):
                self.record("", f"returns {_name(type(result))}", None)
                _run_async(self.follow(result))
            elif isinstance(result, Iterator) and not isinstance(result, io.IOBase):
                self.record("", f"returns {_name(type(result))}", None)
                # No event loop, since the code may start its own. Nothing here suspends.
                next(self.follow(result).__await__(), None)
            else:
                self.record("", "returns", result)
        return self.steps

    async def follow(self, source: Any) -> None:
        if isinstance(source, Coroutine):
            await self.step(" when awaited", "returns", lambda: source, True)
            return
        is_async = isinstance(source, AsyncGenerator)
        advance = source.__anext__ if is_async else source.__next__
        for index in range(_MAX_ITEMS):
            with_arguments = index < _ITEMS_WITH_ARGUMENTS
            if not await self.step(f" at item {index}", "yields", advance, is_async, with_arguments):
                break
        close = getattr(source, "aclose" if is_async else "close", lambda: None)
        await self.step(" at the end", "closes", close, is_async)

    async def step(
        self, when: str, verb: str, action: Callable[[], Any], is_async: bool, with_arguments: bool = True
    ) -> bool:
        try:
            result = await self.drive(when, action()) if is_async else action()
        except StopIteration as stop:
            self.record(when, "returns", stop.value)
        except BaseException as error:
            self.record(when, "raises", error)
        else:
            self.record(when, verb, result, with_arguments)
            return True
        return False

    @types.coroutine
    def drive(self, when: str, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Await `coroutine`. What it asks of a scheduler other than asyncio is recorded instead."""
        thrown: BaseException | None = None
        while True:
            try:
                request = coroutine.send(None) if thrown is None else coroutine.throw(thrown)
            except StopIteration as stop:
                return stop.value
            thrown = None
            if request is None or asyncio.isfuture(request):
                try:
                    yield request
                except BaseException as error:
                    thrown = error
            else:
                self.record(when, "suspends", request)

    def record(self, when: str, verb: str, value: object, with_arguments: bool = True) -> None:
        if verb == "raises" and isinstance(value, KeyboardInterrupt):
            raise value
        issued = [f"{w.filename}:{w.lineno}: {_name(w.category)}: {w.message}" for w in self.warnings]
        effects = {
            "stdout": _drain(self.stdout),
            "stderr": _drain(self.stderr),
            "warnings": "\n".join(issued),
        }
        roots: _Parts = [(f"arguments[{i}]", item) for i, item in enumerate(self.arguments) if with_arguments]
        roots.append(("exception" if verb == "raises" else "result", value))
        outcome = f"raises {_inspect(value)[0]}" if verb == "raises" else verb
        facts = {"outcome": outcome, **dict(_describe(roots)), **effects}
        self.steps.append((when, {path: _ADDRESS.sub("0x...", text) for path, text in facts.items()}))
        self.warnings.clear()


def _run_async(coroutine: Coroutine[Any, Any, None]) -> None:
    def run() -> None:
        # With a factory, the runner leaves the thread's current loop alone.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(coroutine)

    if asyncio._get_running_loop() is None:
        run()
    else:  # Loops cannot nest, and a notebook or an async test is inside one already.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(contextvars.copy_context().run, run).result()


def _drain(stream: io.TextIOWrapper[io.BytesIO]) -> str:
    stream.flush()
    written = stream.buffer.getvalue()
    stream.seek(0)
    stream.truncate()
    return written.decode(errors="backslashreplace")


def _describe(roots: _Parts, set_depth: int = 3) -> Iterator[tuple[str, str]]:
    """A path and a description for each object that the roots reach."""
    seen: dict[int, tuple[str, object]] = {}  # Holds the objects, so that no id is reused.
    stack = roots[::-1]
    while stack:
        path, value = stack.pop()
        if id(value) in seen:
            yield path, f"the same object as {seen[id(value)][0]}"
            continue
        text, parts = _inspect(value)
        if isinstance(value, set | frozenset) and set_depth:
            # Iteration order can depend on addresses. The depth ends cycles that run through sets.
            members = sorted(value, key=lambda item: list(islice(_describe([("", item)], set_depth - 1), 50)))
            parts += [(f"{{{index}}}", item) for index, item in enumerate(members)]
        # Whether equal immutable values are one object is the compiler's choice.
        is_immutable = type(value) in (tuple, frozenset, range, slice) or isinstance(value, Number)
        if (parts or isinstance(value, list | set)) and not is_immutable:
            seen[id(value)] = path, value
        yield path, text
        stack += [(path + suffix, part) for suffix, part in reversed(parts)]


def _inspect(value: Any) -> tuple[str, _Parts]:
    """A description of one object, and its parts other than a set's members."""
    kind = type(value)
    if kind is int and value.bit_length() > 2000:  # Python refuses to print these in decimal.
        return hex(value), []
    if kind in (types.NoneType, bool, int, float, complex, str, bytes, types.ModuleType):
        return repr(value), []
    if isinstance(value, Enum):
        return _attempt(repr, value), []
    if kind is _Text:
        return str(value), []
    if isinstance(value, type | types.FunctionType):
        return f"{'class' if isinstance(value, type) else 'function'} {_name(value)}", []
    if isinstance(value, BaseException):
        return f"{_name(kind)}: {_attempt(str, value)}".removesuffix(": "), _exception_parts(value)
    text = f"an object of type {_name(kind)}"
    if isinstance(value, list | tuple | deque):
        return text, [(f"[{index}]", item) for index, item in enumerate(value)] + _attributes(value)
    if isinstance(value, dict):
        entries = [
            (f"[{key!r}]" if type(key) is str and not _ADDRESS.search(key) else f".values()[{index}]", item)
            for index, (key, item) in enumerate(value.items())
        ]
        return text, [*entries, (".keys()", tuple(value)), *_attributes(value)]
    if isinstance(value, set | frozenset):
        return text, _attributes(value)
    with suppress(Exception):  # An array; its `==` and its memory layout say nothing of use.
        if kind is memoryview:
            return f"{text}, format {value.format}", [(".tolist()", value.tolist())]
        if hasattr(kind, "tolist") and hasattr(value, "dtype"):
            if isinstance(value, Number):
                return f"{value} of type {_name(kind)}", []
            return f"{text}, dtype {value.dtype}, shape {value.shape}", [(".tolist()", value.tolist())]
    with suppress(Exception):  # The pickle protocol also reaches state that is kept in C.
        recipe = value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return f"{text}, named {recipe}", []
        _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        hidden = (arguments, tuple(items or ()), tuple(pairs or ()))
        return text, [*_state_parts(state), (".__reduce__()", hidden)]
    return f"{_attempt(repr, value)} of type {_name(kind)}", _attributes(value)


class _Text(str):
    """A part that is a description already."""


def _exception_parts(error: BaseException) -> _Parts:
    # The outermost frames are this module's. If they recur, the rest is left from an earlier raise.
    frames = traceback.extract_tb(error.__traceback__, sys.maxsize)
    inner = dropwhile(lambda frame: frame.filename == __file__, frames)
    lines = [
        f'File "{f.filename}", in {f.name}, {f.lineno}:{f.colno}-{f.end_lineno}:{f.end_colno}: {f.line}'
        for f in takewhile(lambda frame: frame.filename != __file__, inner)
    ]
    if isinstance(error, RecursionError):
        del lines[20:]  # Where the stack runs out depends on the number of helper frames.
    notes = tuple(note for note in getattr(error, "__notes__", ()) if not str(note).startswith("errwrap: "))
    names = ["args", "__cause__", "__context__", "__suppress_context__"]
    names += ["exceptions"] if isinstance(error, BaseExceptionGroup) else []
    return [
        *((f".{name}", getattr(error, name)) for name in names),
        *(part for part in _attributes(error) if not part[0].lstrip("._").startswith(("notes__", "errwrap"))),
        (".__notes__", notes),
        (".__traceback__", _Text("\n".join(lines))),
    ]


def _attributes(value: object) -> _Parts:
    return _state_parts(object.__getstate__(value))


def _state_parts(state: Any) -> _Parts:
    match state:
        case None:
            return []
        case (dict() | None as attributes, dict() as slots) if not slots.keys() & (attributes or ()):
            return _state_parts(attributes) + _state_parts(slots)
        case dict() if all(type(name) is str for name in state):
            return [(f".{name}", state[name]) for name in sorted(state)]
    return [(".__getstate__()", state)]


def _name(definition: Any) -> str:
    # A class made inside the function is a new object on each call, so only its name can match.
    return f"{definition.__module__}.{definition.__qualname__}".removeprefix("builtins.")


def _attempt(show: Callable[[object], str], value: object) -> str:
    try:
        return show(value)
    except Exception:
        return f"<{show.__name__}() failed>"


def _contrast(expected: str, found: str) -> str:
    if "\n" in expected.rstrip("\n") + found.rstrip("\n"):
        sides = expected.split("\n"), found.split("\n")
        return "\n".join(islice(difflib.unified_diff(*sides, "original", "converted", lineterm=""), 60))
    common = sum(1 for _ in takewhile(bool, map(str.__eq__, expected, found)))
    start = max(0, common - 150)
    shown = [
        ("..." if start else "") + text[start : start + 300].replace("\n", "\\n") or "(nothing)"
        for text in (expected, found)
    ]
    return f"  original:  {shown[0]}\n  converted: {shown[1]}"
