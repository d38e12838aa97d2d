"""Decides which of a pass's names stand for live objects, and which are the user's own."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from errwrap.compiler.names import BOUND, Names
from errwrap.compiler.past import Old
from errwrap.compiler.survey import Survey
from errwrap.compiler.templates import IS_TEMPLATE_TEXT
from errwrap.origin import Author


class References:
    """`renames` has the `runtime` names that the user's code can see too, each with its hidden name."""

    def __init__(self, survey: Survey, names: Names, renames: Mapping[str, str]) -> None:
        self.survey = survey
        self.names = names
        self.renames = renames

    def is_reserved(self, name: object) -> bool:
        return type(name) is str and (name in self.renames or name in self.names.bound)

    def is_copy(self, node: ast.Name) -> bool:
        """Whether a new name that is spelled as the one it replaced also means the same."""
        if node.id not in self.renames:
            return True
        if node.__dict__.get(IS_TEMPLATE_TEXT):
            return False
        # To write a global's name again is how a pass gives it the meaning from `runtime`.
        return self.survey.is_remade or node.id in self.survey.past.variables

    def resolve(self, node: ast.Name, author: Author, old: Old | None) -> None:
        """Spell `node` as the compiler must see it."""
        state = node.__dict__
        is_text = state.pop(IS_TEMPLATE_TEXT, None)
        name = state.get("id")
        if author.is_user or type(name) is not str:
            return
        binding = state.get(BOUND)
        if binding is not None and binding.name == name:
            if self.names.bound.get(name, self) is not binding.value:  # It was made for another function.
                node.id = self.names.bind(binding.value)
        elif name in self.renames and isinstance(state.get("ctx"), ast.Load):
            is_earlier = old is not None and old.state.get("id") == name and not old.mark[0].is_user
            is_variable = is_text is False and name in self.survey.past.variables
            if not is_variable and (is_text or not is_earlier):
                node.id = self.renames[name]
