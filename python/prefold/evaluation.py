"""Evaluates one op on NumPy arrays."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prefold_core.analysis.finder import Finder
from prefold_core.analysis.graph import Literal
from prefold_core.analysis.marks import Marks
from prefold_core.dialects.registry import as_builtin_type
from prefold_core.errors import Unfoldable, unsupported
from prefold_core.evaluate.plan import Plan
from prefold_core.evaluate.results import Results
from prefold_core.ir.bindings import Value, bindings_of
from prefold_core.ir.held import HeldProgram
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import producers_first
from prefold_core.numerics.arrays import from_numpy, to_numpy
from prefold_core.policy.settings import Policy
from prefold_core.tensors.stored import in_memory
from prefold_core.tensors.tensor import Array
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.machine import shortages_as_errors
from prefold_core.workers.threads import available_cores


def evaluate(op: Any, operands: Sequence[ArrayLike | None] = ()) -> list[Array]:
    """The results of an MLIR op, given an array for each operand. The op and its module are not changed.

    An operand that is None or left out, and any value that the op's regions capture, is taken from the module: it
    must be constant there, or be an init that the op never reads. Raises Unfoldable if the op has no defined value.
    """
    op, bindings = op.operation, bindings_of(op)
    if len(operands) > len(op.operands):
        raise ValueError(f"'{op.name}' has {len(op.operands)} operands, not {len(operands)}")
    with (
        shortages_as_errors("prefold"),
        op.context,
        bindings.ir.Location.unknown(),
        closing(Workspace(available_cores())) as workspace,
    ):
        finder = Finder(HeldProgram(op, workspace), TypeReader(bindings, as_builtin_type), Marks(), {})
        given: dict[Value, Array] = {}
        for position, (value, operand) in enumerate(zip(op.operands, operands, strict=False)):
            if operand is not None:
                bits, type = _checked(finder.types.read(value.type), operand, position)
                if value not in given:
                    finder.assume(value, Literal(in_memory(given.setdefault(value, bits), bits.dtype)), type)
                elif not np.array_equal(given[value], bits):
                    raise ValueError(
                        f"operand {position} is the same value as an earlier one, so must be the same array"
                    )
        for producer in producers_first(op, lambda producer: not all(r in given for r in producer.results))[:-1]:
            finder.take(producer)
        if not finder.take(op):
            refusal = next((obstacle.refusal for obstacle in finder.graph().obstacles if obstacle.op == op), None)
            raise (
                Unfoldable(*refusal)
                if refusal
                else unsupported("it uses a value that is neither given nor constant", "Pass an array for it.")
            )

        values = [finder.constants[result] for result in op.results]
        node, plan = values[0].node, Plan(bindings, finder.graph(), Policy(), workspace)
        results = Results(plan)
        if node in plan.failures or not results.settle({node: values}):
            raise Unfoldable(*plan.failures[node])
        return [to_numpy(workspace.array(results.tensors[value]), value.type.element) for value in values]


def _checked(type: ValueType | None, operand: ArrayLike, position: int) -> tuple[Array, ValueType]:
    if type is None:
        raise ValueError(f"operand {position} is not a tensor or a number; pass None to take it from the module")
    try:
        bits = from_numpy(operand, type.element)
    except ValueError as error:
        raise ValueError(f"operand {position} is not a {type}: {error}") from None
    if not type.admits(bits.shape):
        raise ValueError(f"operand {position} is not a {type}: its shape is {list(bits.shape)}")
    return bits, type._replace(sizes=bits.shape)
