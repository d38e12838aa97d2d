"""Remembers which passes converted code has had, so that a callee does not get them twice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary, ref

from errwrap.cache import Fingerprint, converted, key_of
from errwrap.compiler.record import Record
from errwrap.compiler.steps import Step
from errwrap.pipeline import Recipe
from errwrap.reach import functions_within
from errwrap.runtime.tags import tag_of


class Had:
    """Recognises a step. The step itself could keep alive the function that it was run on."""

    def __init__(self, step: Step) -> None:
        self.itself = Fingerprint([step.wants_gast, step.given])
        self.settings = Fingerprint(key_of(recipe_of([step])))

    @property
    def given(self) -> object:
        """The pass, or None once it is gone."""
        part = self.itself.parts[1]
        return part() if isinstance(part, ref) else part

    def fits(self, step: Step) -> bool:
        return self.itself.fits([step.wants_gast, step.given]) or self.settings.fits(
            key_of(recipe_of([step]))
        )


# A function and those nested in it share one record.
_steps: WeakKeyDictionary[Record, tuple[Had, ...]] = WeakKeyDictionary()
_known: WeakKeyDictionary[Step, Had] = WeakKeyDictionary()


def record_of(code: CodeType) -> Record | None:
    tag = tag_of(code)
    return None if tag is None else tag.record


def steps_had(code: CodeType) -> tuple[Had, ...]:
    record = record_of(code)
    return () if record is None else _steps.get(record, ())


def remember(code: CodeType, steps: Sequence[Step | Had]) -> None:
    # Code that no pass changed keeps the record that it had, and that one's history.
    if steps and (record := record_of(code)) is not None and record not in _steps:
        _steps[record] = tuple(map(_had, steps))


def converted_and_remembered(function: FunctionType, recipe: Recipe) -> FunctionType:
    result = converted(function, recipe)
    old = function.__code__
    # If a pass added a decorator, the converted function is somewhere in what that returned.
    is_direct = type(result) is FunctionType and result.__code__.co_firstlineno == old.co_firstlineno
    for new in [result] if is_direct else functions_within([result]):
        if new.__code__.co_firstlineno == old.co_firstlineno and new.__globals__ is function.__globals__:
            remember(new.__code__, steps_had(old) + recipe.steps)
            break
    return result


def missing(steps: Iterable[Step], had: Sequence[Step | Had]) -> list[Step]:
    return [step for step in steps if not any(_had(other).fits(step) for other in had)]


def recipe_of(steps: Iterable[Step], runtime: Mapping[str, object] | None = None) -> Recipe:
    recipe = Recipe((), runtime)
    recipe.steps = tuple(steps)
    return recipe


def _had(step: Step | Had) -> Had:
    if isinstance(step, Had):
        return step
    return _known.get(step) or _known.setdefault(step, Had(step))
