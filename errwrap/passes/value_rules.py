"""What the code from `check_values` uses while it runs: applies a rule, and words its refusal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self, TypeVar

from errwrap.errors import Finding, UnsupportedValueError
from errwrap.runtime.printable import one_line, short_repr
from errwrap.runtime.refusals import as_refusal

T = TypeVar("T")

RESULT = "the result"
_CONTAINERS = (tuple, list, dict, set, frozenset)
_MAX_STEPS = 12
# Steps into a container that no subscript can spell.
_KEY, _MEMBER = object(), object()
_ABSENT = object()


@dataclass(frozen=True)
class Reject:
    """A rule's refusal. `reason` opens the message, and `hint` says what to do instead."""

    reason: str
    hint: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str):
            raise TypeError(f"Reject's reason must be a string, not {short_repr(self.reason)}")
        if not isinstance(self.hint, str | None):
            raise TypeError(f"Reject's hint must be a string, not {short_repr(self.hint)}")


Rule = Callable[[Any], Reject | None]


def check(rule: Rule, value: T, subject: str, is_packed: bool = False) -> T:
    """Return `value` if the rule accepts it and all that it holds.

    `is_packed` is for `*args` and `**kwargs`, whose tuple, dict and keys are not the caller's values.
    """
    # Holds the containers, so that no id is reused.
    seen: dict[int, object] = {}
    # For each open container, the step to its current part and the parts still to come.
    steps: list[object] = []
    stack: list[Iterator[tuple[object, object]]] = []
    part: object = value
    while True:
        if id(part) not in seen:
            is_given = not is_packed or (len(steps) > 0 and steps[0] is not _KEY)
            if is_given and (verdict := rule(part)) is not None:
                raise as_refusal(_refusal(rule, verdict, part, _path(subject, steps)))
            if issubclass(type(part), _CONTAINERS):
                seen[id(part)] = part
                steps.append(None)
                stack.append(iter(_parts(part)))
        while stack and (following := next(stack[-1], None)) is None:
            del stack[-1], steps[-1]
        if not stack or following is None:
            return value
        steps[-1], part = following


def check_capture(rule: Rule, value: T, name: str, stored_as: str | None = None) -> T:
    """Only now is it known whether `name` is a builtin or, given `stored_as`, a class body's own."""
    frame = sys._getframe(1)
    if frame.f_builtins.get(name, _ABSENT) is value or (stored_as and stored_as in frame.f_locals):
        return value
    return check(rule, value, f"the captured variable {name}")


class Results:
    """Puts off the check of a `return` inside `try` or `with`, where the user's code would catch it."""

    def __init__(self) -> None:
        self.held: list[tuple[Any, Callable[[Any], object]]] = []

    def hold(self, value: T, check_it: Callable[[T], object]) -> T:
        # A list, since a backend that traces runs the `return` of every branch.
        self.held.append((value, check_it))
        return value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        for value, check_it in self.held if kind is None else ():
            check_it(value)


def _parts(container: Any) -> Iterable[tuple[object, object]]:
    """Copied, since a rule may change the container, and read without a subclass's own methods."""
    base: Any = next(base for base in _CONTAINERS if issubclass(type(container), base))
    if base is dict:
        items = list(dict.items(container))
        return (pair for key, item in items for pair in ((_KEY, key), (key, item)))
    members = list(base.__iter__(container))
    return enumerate(members) if base in (tuple, list) else zip(repeat(_MEMBER), members)


def _path(subject: str, steps: list[object]) -> str:
    half = _MAX_STEPS // 2
    text = subject
    # Whether a subscript can follow the text as it stands.
    is_code = subject != RESULT
    for step in steps if len(steps) <= _MAX_STEPS else [*steps[:half], _ABSENT, *steps[-half:]]:
        if step is _KEY or step is _MEMBER:
            text, is_code = f"a {'key' if step is _KEY else 'member'} of {text}", False
            continue
        subscript = f"[...{len(steps) - 2 * half} more...]" if step is _ABSENT else f"[{short_repr(step)}]"
        if is_code:
            text += subscript
        elif text == RESULT:
            text, is_code = f"{text}'s {subscript}", True
        else:
            text = f"item {subscript} of {text}"
    return text


def _refusal(rule: Rule, verdict: object, value: object, path: str) -> TypeError:
    if not isinstance(verdict, Reject):
        name = getattr(rule, "__qualname__", type(rule).__name__)
        return TypeError(
            f"the check_values rule {name} returned {short_repr(verdict)} for {path}\n"
            "hint: return None to accept a value, or Reject(reason) to refuse it"
        )
    message = f"{verdict.reason}: {path} is {short_repr(value)}, of type {one_line(type(value).__name__)}"
    return UnsupportedValueError(str(Finding(message, hint=verdict.hint)))
