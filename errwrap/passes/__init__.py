"""Ready-made passes."""

from errwrap.passes.operator_hooks import operators
from errwrap.passes.staging import UNSET, Backend, control_flow
from errwrap.passes.value_checks import check_values
from errwrap.passes.value_rules import Reject

__all__ = ["UNSET", "Backend", "Reject", "check_values", "control_flow", "operators"]
