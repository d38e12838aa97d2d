"""Converts the functions of whole packages as they are imported."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import _bootstrap
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import Any, Self
from zipimport import zipimporter

from errwrap import history
from errwrap.compiler.steps import Pass
from errwrap.errors import ConversionError, Finding, SourceUnavailableError, a_or_an
from errwrap.fallback import warn, warn_unconverted
from errwrap.modules import convert_module
from errwrap.pipeline import Recipe
from errwrap.runtime.tracebacks import drop_own_frames
from errwrap.trees import copy_tree

_PYTEST = "_pytest.assertion.rewrite"


def install_import_hook(
    packages: str | Iterable[str],
    *,
    passes: Iterable[Pass] = (),
    runtime: Mapping[str, object] | None = None,
    fallback: bool = False,
) -> ImportHook:
    """Convert every function in `packages` and their submodules, from their next import on.

    With `fallback`, a function that cannot be converted is left as it is, with a `ConversionWarning`.
    """
    names = list(packages) if isinstance(packages, Iterable) and not isinstance(packages, str) else [packages]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"packages are given by name, such as 'app', not as {a_or_an(name)}")
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{name!r} is not the name of a package, such as 'app' or 'app.models'")
    if not names:
        raise ValueError("give the name of at least one package")
    hook = ImportHook(list(map(str, names)), Recipe(passes, runtime), fallback)
    for package in hook.packages:
        if any(_is_within(name, package) for name in sys.modules.copy()):
            message = (
                f"{package} is already imported, and those of its modules that are loaded stay as they are"
            )
            warn(str(Finding(message, hint="install the hook before the first import")))
    sys.meta_path.insert(0, hook)
    return hook


class ImportHook:
    """An installed hook. As a context manager, it uninstalls itself at the end."""

    def __init__(self, packages: list[str], recipe: Recipe, fallback: bool) -> None:
        self.packages = packages
        self._recipe = recipe
        self._fallback = fallback

    def uninstall(self) -> None:
        """Stop converting. Modules that are loaded stay converted."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.uninstall()

    def __repr__(self) -> str:
        return f"<errwrap import hook for {', '.join(self.packages)}>"

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders: list[Any] = sys.meta_path
        place = finders.index(self) if self in finders else -1
        later = finders[place + 1 :]
        # A finder that was put first since, as pytest's is, would take modules away unconverted.
        if place > 0 and not isinstance(finders[place - 1], ImportHook):
            finders[: place + 1] = sorted(finders[: place + 1], key=lambda f: not isinstance(f, ImportHook))
        if not any(_is_within(name, package) for package in self.packages):
            return None
        for finder in later:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)) is not None:
                return converting(spec, self._recipe, self._fallback)
        return None


def converting(spec: ModuleSpec, recipe: Recipe, fallback: bool) -> ModuleSpec:
    """Make `spec` load its module converted."""
    loader: Any = spec.loader
    if isinstance(loader, ConvertingLoader):  # Several hooks cover this module.
        earlier = loader.recipe
        steps = [*earlier.steps, *history.missing(recipe.steps, earlier.steps)]
        loader.recipe = history.recipe_of(steps, earlier.runtime | recipe.runtime)
        loader.fallback &= fallback
    # Namespace packages and extension modules have no Python code.
    elif spec.has_location and loader is not None and not isinstance(loader, ExtensionFileLoader):
        problem = _problem(spec)
        if problem is not None and fallback:
            warn_unconverted(problem)
        else:
            spec.loader = ConvertingLoader(spec, recipe, fallback)  # type: ignore[assignment]
    return spec


class ConvertingLoader:
    """Makes a module's code from its text, and leaves all else, such as resources, to its own loader."""

    def __init__(self, spec: ModuleSpec, recipe: Recipe, fallback: bool) -> None:
        self._loader: Any = spec.loader
        self._name, self._path = spec.name, str(spec.origin)
        self._problem = _problem(spec)
        self.recipe = recipe
        self.fallback = fallback

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    # importlib's own method calls `get_code`, and Python leaves its frame out of tracebacks and warnings.
    exec_module = SourceFileLoader.exec_module

    @property
    def get_code(self) -> Callable[[str], CodeType]:
        # As for a syntax error, a refusal then shows none of importlib's frames.
        return partial(_bootstrap._call_with_frames_removed, self._code)  # type: ignore[attr-defined]

    def _code(self, _: str) -> CodeType:
        try:
            if self._problem is not None:
                raise self._problem
            text = decode_source(self._loader.get_data(self._path))
            on_error = warn_unconverted if self.fallback else None
            compile_tree = partial(self._with_asserts, text) if _is_pytests(self._loader) else None
            return convert_module(text, self._path, self._name, self.recipe, on_error, compile_tree)
        except (ConversionError, SyntaxError) as error:
            drop_own_frames(error)
            raise

    def _with_asserts(self, text: str, tree: ast.Module) -> CodeType:
        tree = copy_tree(tree)
        sys.modules[_PYTEST].rewrite_asserts(tree, text.encode(), self._path, self._loader.config)
        return compile(tree, self._path, "exec", dont_inherit=True)


def _problem(spec: ModuleSpec) -> ConversionError | None:
    """Why the module's code cannot be made from its text, if it cannot."""
    if str(spec.origin).endswith(".pyc"):
        message = f"cannot find the source of {spec.name}: only {spec.origin} is there"
        return SourceUnavailableError(Finding(message, hint="ship the .py file too, or pass fallback=True"))
    kind: type = type(spec.loader)
    methods = ("source_to_code", "get_code", "exec_module")
    is_plain = all(getattr(kind, name, None) is getattr(SourceFileLoader, name) for name in methods)
    if is_plain or kind is zipimporter or _is_pytests(spec.loader):
        return None
    message = f"cannot convert {spec.name}: {kind.__module__}.{kind.__name__} loads it in a way of its own"
    return ConversionError(Finding(message, hint="run that tool's transformer as an errwrap pass instead"))


def _is_pytests(loader: object) -> bool:
    return type(loader).__module__ == _PYTEST


def _is_within(name: str, package: str) -> bool:
    return name == package or name.startswith(f"{package}.")
