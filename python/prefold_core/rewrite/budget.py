"""Records on the module how much of its growth budget is spent, so that a second run does not spend it again."""

from prefold_core.ir.program import Program
from prefold_core.ir.versions import optional_attribute

_ATTRIBUTE = "prefold.growth"


def spent_bytes(program: Program) -> int:
    recorded = optional_attribute(program.module.operation, _ATTRIBUTE)
    return max(0, int(recorded.value)) if isinstance(recorded, program.bindings.ir.IntegerAttr) else 0


def record_spent_bytes(program: Program, spent: int) -> None:
    if spent != spent_bytes(program):
        ir = program.bindings.ir
        program.module.operation.attributes[_ATTRIBUTE] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), spent)
