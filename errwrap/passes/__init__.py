"""Ready-made passes."""

from errwrap.passes.operator_hooks import operators

__all__ = ["operators"]
