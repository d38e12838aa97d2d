"""The `control_flow` pass.

Conversion: `rewriting` drives `effects` and `planner`, then `expressions`, `statements` and `pieces`.
Run time: `run` follows the `plan` for statements, and `choices` serves expressions.
"""

from errwrap.passes.staging.backend import UNSET, Backend
from errwrap.passes.staging.rewriting import control_flow

__all__ = ["UNSET", "Backend", "control_flow"]
