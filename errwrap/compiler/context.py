"""What a pass is given besides the tree."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence
from types import FunctionType
from typing import Any, TypeVar

from errwrap.compiler import templates
from errwrap.compiler.dialects import from_gast, is_gast
from errwrap.compiler.names import BOUND, Binding, Names
from errwrap.compiler.outline import Outlined, Outliner
from errwrap.compiler.shell import Shell
from errwrap.compiler.snapshots import Snapshot
from errwrap.errors import ConversionWarning, Finding, a_or_an
from errwrap.excerpts import excerpt_at
from errwrap.origin import MARK, Mark, Source, mark_of, set_mark
from errwrap.trees import SINGLETONS, children, walk

T = TypeVar("T")


class Context:
    """The function being converted, and the tools to write code into it.

    Names that start with an underscore are the pipeline's own.
    """

    def __init__(
        self, snapshot: Snapshot, names: Names, shell: Shell | None, function: FunctionType | None
    ) -> None:
        self._home: Mark = snapshot.states[0][MARK]
        self._source: Source = self._home[0].home
        self._names = names
        self._shell = shell
        self._function = function
        #: A pass looked at the function object, so the result may not fit another with the same code.
        self._function_was_read = False
        self._findings: list[Finding] = []
        self._renames: dict[str, str] = {}
        self._pass = "a hand-written pass"
        self._outliner: Outliner | None = None
        #: The tree as parsed, and after each pass that changed it.
        self._history: list[tuple[str | None, Snapshot]] = []
        self._advance(None, snapshot)

    @property
    def function(self) -> FunctionType | None:
        """The function being converted; None when a whole module is, since it has not run yet."""
        self._function_was_read = True
        return self._function

    @property
    def name(self) -> str:
        return self._home[0].function

    @property
    def filename(self) -> str:
        return self._source.filename

    def template(self, text: str, /, **parts: object) -> list[ast.stmt]:
        """The statements of `text`, with each name that is a key of `parts` replaced.

        A part is a node, a list of nodes, an identifier as a string, or another literal.
        """
        return templates.statements(text, parts)

    def expression(self, text: str, /, **parts: object) -> ast.expr:
        """As `template`, for one expression."""
        return templates.expression(text, parts)

    def fresh(self, stem: str = "t") -> str:
        """A name that nothing else in the function, its globals or the builtins has."""
        return self._names.new(stem)

    def bind(self, value: object) -> ast.expr:
        """An expression that gives this very object."""
        node = ast.Name(self._names.bind(value), ast.Load())
        node.__dict__[BOUND] = Binding(node.id, value)
        return node

    def place(self, new: T, at: ast.AST) -> T:
        """Locate the new nodes in `new`, a node or a list of them, at the node `at`. Returns `new`."""
        mark = self._mark_for(at)
        author = mark[0].derive(self._pass, False, mark[0].site)
        pending: list[Any] = list(new) if isinstance(new, list) else [new]
        for node in pending:
            # A snippet that a pass reuses may still have its place in another function.
            had = mark_of(node)
            if had is None or (not had[0].is_user and had[0].home is not self._source):
                set_mark(node, (author, *mark[1:]))
                pending += children(node)
        return new

    def outline(self, statements: Sequence[ast.stmt], *, via: ast.expr | None = None) -> Outlined:
        """Move a block into a helper. Returns the helper's `def`, and the statements that call it.

        Put both where the block was. With `via`, they call `via(helper)`, which returns `helper()`.
        """
        given = statements if isinstance(statements, Sequence) else [None]
        block: list[Any] = [from_gast(s) if s and is_gast(s) else s for s in given]
        if not all(isinstance(statement, ast.stmt) for statement in block):
            raise TypeError("outline() takes a list of statements")
        if not isinstance(via, ast.AST | None):
            raise TypeError("via must be an expression: write via=ctx.bind(function)")
        return self._outlines().outline(block, via)

    def error(self, node: ast.AST, message: str, hint: str | None = None) -> None:
        """Refuse `node`. When the passes have run, one `UnsupportedError` shows every refusal."""
        self._findings.append(self._finding(node, message, hint))

    def warn(self, node: ast.AST, message: str, hint: str | None = None) -> None:
        """Issue a `ConversionWarning` at the user's line."""
        author, line, *_ = self._mark_for(node)
        source = author.source
        text = str(Finding(message, hint=hint))
        warnings.warn_explicit(text, ConversionWarning, source.filename, line, source.module or "")

    @property
    def _snapshot(self) -> Snapshot:
        return self._history[-1][1]

    def _advance(self, by: str | None, snapshot: Snapshot) -> None:
        self._history.append((by, snapshot))
        self._names.avoid(snapshot)
        self._outliner = None

    def _outlines(self) -> Outliner:
        if self._outliner is None:
            self._outliner = Outliner(self._snapshot, self)
        return self._outliner

    def _finding(self, node: ast.AST, message: str, hint: str | None) -> Finding:
        return Finding(message, excerpt_at(self._mark_for(node)), hint)

    def _mark_for(self, node: ast.AST) -> Mark:
        """A node that this pass made has no origin yet, so the first that it holds is used."""
        if not isinstance(node, ast.AST):
            raise TypeError(f"expected a node of the tree, not {a_or_an(node)}")
        if isinstance(node, SINGLETONS):  # Python shares one `Add` among all additions.
            states = self._snapshot.states
            holders = [state for state in states if node is state.get("op") or node in state.get("ops", ())]
            return holders[0][MARK] if len(holders) == 1 else self._home
        return mark_of(node) or next(filter(None, map(mark_of, walk(node))), self._home)
