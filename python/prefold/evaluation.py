"""Evaluates one op on NumPy arrays."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prefold_core.analysis.constants import Inline
from prefold_core.analysis.inspector import Inspector
from prefold_core.errors import Unfoldable, unsupported
from prefold_core.ir.bindings import Value, bindings_of
from prefold_core.ir.borrowed import borrowed_program
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import producers_first
from prefold_core.numerics.arrays import from_numpy, to_numpy
from prefold_core.planning.planner import Planner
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
        planner = Planner(Inspector(borrowed_program(op, workspace)), workspace, Policy())
        finder, types = planner.finder(), planner.inspector.types
        given: dict[Value, Array] = {}
        for position, (value, operand) in enumerate(zip(op.operands, operands, strict=False)):
            if operand is not None:
                bits, type = _checked(types.read(value.type), operand, position)
                if value not in given:
                    finder.assume(value, Inline(in_memory(given.setdefault(value, bits), bits.dtype)), type)
                elif not np.array_equal(given[value], bits):
                    raise ValueError(
                        f"operand {position} is the same value as an earlier one, so must be the same array"
                    )
        for producer in producers_first(op, lambda producer: not all(r in given for r in producer.results))[:-1]:
            finder.take_op(producer)
        if not finder.take_op(op):
            refusal = next((obstacle.refusal for obstacle in finder.graph().obstacles if obstacle.op == op), None)
            lacking = unsupported("it uses a value that is neither given nor constant", "Pass an array for it.")
            raise Unfoldable(*refusal) if refusal else lacking
        results = list(filter(None, map(finder.result_of, op.results)))
        tensors = planner.tensors(planner.plan(finder.graph()), results)
        return [
            to_numpy(workspace.array(tensor), value.type.element)
            for tensor, value in zip(tensors, results, strict=True)
        ]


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
