"""Chooses the cheapest engine that can take a step."""

from prefold_core.evaluate.call import Call
from prefold_core.evaluate.layouts import move_elements
from prefold_core.tensors.tensor import Tensor

LAYOUT, INTERPRETER, JIT = ENGINES = "layout", "numpy", "jit"


def apply_step(call: Call) -> list[Tensor] | None:
    """None if the step needs the JIT."""
    if (tensors := move_elements(call)) is not None:
        call.ledger.engines.add(LAYOUT)
        return tensors
    from prefold_core.evaluate.interpreter import interpret  # a module that only moves weights never needs it

    if (tensors := interpret(call)) is not None:
        call.ledger.engines.add(INTERPRETER)
    return tensors
