"""The passes that code is converted with. All of them keep its meaning."""

import ast
import operator
from typing import Any

import errwrap
from errwrap.passes import Backend, control_flow, operators


class Careless(ast.NodeTransformer):
    """Builds every node anew, with no position and no origin."""

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self.visit, node))
        if not isinstance(node, ast.AST):
            return node
        return type(node)(**{field: self.visit(value) for field, value in ast.iter_fields(node)})


@errwrap.hide
class EveryBool(Backend):
    """Stages every bool. The methods that it inherits run each block at once."""

    def is_staged(self, value: object) -> bool:
        return type(value) is bool


SETUPS: dict[str, list[Any]] = {
    "none": [],
    "careless": [Careless],
    "control_flow": [control_flow(EveryBool())],
    "operators": [operators(operator.call)],
}
