"""Chooses the cheapest engine that can take a step."""

from prefold_core.evaluate.call import Call, Operand
from prefold_core.evaluate.layouts import move_elements
from prefold_core.evaluate.traits import described

LAYOUT, INTERPRETER, JIT, ROUTINE = ENGINES = "layout", "numpy", "jit", "routine"


def apply_step(call: Call) -> list[Operand] | None:
    """None if the step needs the JIT."""
    engine, tensors = LAYOUT, move_elements(call)
    if tensors is None:
        from prefold_core.evaluate.interpreter import interpret  # a module that only moves weights never needs it

        engine, tensors = INTERPRETER, interpret(call)
    if tensors is None:
        return None
    call.ledger.engines.add(engine)
    return described(call, tensors)
