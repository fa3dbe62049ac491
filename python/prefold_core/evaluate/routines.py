"""Gives a routine its operands."""

from collections.abc import Mapping

from prefold_core.analysis.graph import Node, Value
from prefold_core.errors import unsupported
from prefold_core.evaluate.call import Ledger, Operand
from prefold_core.evaluate.engines import ROUTINE
from prefold_core.evaluate.traits import stored_path
from prefold_core.policy.measures import Motion
from prefold_core.tensors import layout
from prefold_core.tensors.stored import in_memory


def call_routine(node: Node, operands: Mapping[Value, Operand], ledger: Ledger) -> list[Operand]:
    site, values, results = node.site, node.constant_inputs, [value.type for value in node.results]
    assert site
    if any(value not in operands for value in values) or any(type.static_shape is None for type in results):
        raise unsupported(
            "a routine needs the shapes of its operands and results beforehand", "Give them static types."
        )
    inputs = [operands[value].tensor for value in values]
    types = [value.type._replace(sizes=tensor.shape) for value, tensor in zip(values, inputs, strict=True)]
    inputs += [layout.element(in_memory(data, type.element.dtype)) for data, type in site.scalars]
    outputs = site.routine.call(inputs, [*types, *(type for _, type in site.scalars)], results, site.place)
    ledger.engines.add(ROUTINE)
    ledger.charge(sum(tensor.size for tensor in (*inputs, *outputs)))
    ledger.require(outputs[0])
    ledger.motions.add(Motion.OTHER)
    # Packed words are new data, however narrow what went into them.
    tensors = [layout.reshape(output, type.static_shape or ()) for output, type in zip(outputs, results, strict=True)]
    return [Operand(t, type.element, stored_path(t, type.element)) for t, type in zip(tensors, results, strict=True)]
