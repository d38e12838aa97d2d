"""A pass that hands each `if` to a framework, and what the framework's user sees when a branch fails."""

import ast
import sys
import traceback

import errwrap


@errwrap.hide
def cond(test, then, orelse):
    """The framework's own `if`. A real one might trace both branches."""
    return then() if test else orelse()


class IfToCond(errwrap.Converter):
    def visit_If(self, node: ast.If):
        for inner in ast.walk(node):
            if isinstance(inner, ast.Return | ast.Break | ast.Continue):
                self.ctx.error(inner, "a branch cannot jump", hint="set a variable, and act on it afterwards")
        self.generic_visit(node)
        then = self.ctx.outline(node.body).helper
        orelse = self.ctx.outline(node.orelse).helper
        call = self.ctx.template("cond(test, a, b)", test=node.test, a=then.name, b=orelse.name)
        return [then, orelse, *call]


@errwrap.convert(passes=[IfToCond], runtime={"cond": cond})
def unit_price(total, count):
    price = 0
    if total > 0:
        price = total / count
    return price


def show_failure(title):
    print(f"--- {title}")
    try:
        unit_price(12, 0)
    except ZeroDivisionError:
        traceback.print_exc(file=sys.stdout)


if __name__ == "__main__":
    print("unit_price(12, 4) =", unit_price(12, 4))
    with errwrap.full_tracebacks(True):
        show_failure("With every frame")
    show_failure("As errwrap gives it")
