"""Replaces folded values with constant ops."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prefold_core.analysis.graph import Graph, Node, Value
from prefold_core.dialects import core
from prefold_core.dialects.registry import cast_op, constant_attribute, own_types
from prefold_core.formats.resources import Blob
from prefold_core.ir.bindings import Attribute, Location, Operation, Type
from prefold_core.ir.program import Program
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace

_LONGEST_STEM = 200


class Storage(NamedTuple):
    inline_bytes: int  # larger results become resources
    alignment: int  # the least that a new resource gets


class _Origin(NamedTuple):
    """What a result inherits from its sources."""

    size: int = 0  # of the largest resource, which gives the name and a location
    name: bytes = b"folded"
    op: Operation = None
    alignment: int = 1


def _origins(graph: Graph) -> dict[Node, _Origin]:
    origins = {}
    for node in graph.nodes:
        if node.literal and node.literal.data and node.literal.resource is not None:
            origins[node] = _Origin(
                node.literal.data.nbytes, node.literal.resource, node.ops[0], node.literal.alignment
            )
            continue
        inherited = [origins[value.node] for value in node.read_inputs] or [_Origin()]
        largest = max(inherited, key=lambda origin: origin.size)
        origins[node] = largest._replace(alignment=max(origin.alignment for origin in inherited))
    return origins


class ConstantMaker:
    def __init__(self, program: Program, graph: Graph, storage: Storage, workspace: Workspace) -> None:
        self._program, self._ir, self._storage, self._workspace = program, program.bindings.ir, storage, workspace
        self._origins = _origins(graph)
        self._resources: dict[Value, Attribute] = {}

    def replace(self, tensors: Mapping[Value, Tensor]) -> list[Operation]:
        """Give each use of these values a constant instead. Returns the new ops, inputs first."""
        made = []
        for value, tensor in tensors.items():
            for op in value.node.ops:
                result = op.results[value.position]
                source = self._origins[value.node].op
                location = self._ir.Location.fused([op.location, source.location]) if source else op.location
                made += self._constant_ops(value, tensor, result.type, location, op)
                result.replace_all_uses_with(made[-1].results[0])
        return made

    def _constant_ops(
        self, value: Value, tensor: Tensor, type: Type, at: Location, before: Operation
    ) -> list[Operation]:
        def create(name: str, result: Type, *operands: object) -> Operation:
            position = self._ir.InsertionPoint(before)
            return self._ir.Operation.create(name, [result], list(operands), loc=at, ip=position).operation

        name, static = value.constant_op, type
        assert name
        types = own_types(value.type)
        builtin = self._ir.Type.parse(str(value.type._replace(sizes=tensor.shape)))
        if value.type.static_shape is None:
            static = self._ir.Type.parse(types.with_shape(str(type), tensor.shape)) if types else builtin
        if name == core.COMPLEX_CONSTANT:
            return [self._complex_scalar(create(name, type), tensor, type.element_type)]
        constant = create(name, static)
        self._fill(constant, constant_attribute(name) or "", value, tensor, builtin)
        return [constant] if static is type else [constant, create(cast_op(value.type), type, constant.results[0])]

    def _complex_scalar(self, op: Operation, tensor: Tensor, part: Type) -> Operation:
        parts = []
        for data in np.split(self._workspace.array(tensor).reshape(1).view(np.uint8), 2):
            self._program.bindings.bridge.set_dense(op, "part", part, data)
            parts.append(op.attributes["part"])
        del op.attributes["part"]
        op.attributes[core.CONSTANT_ATTRIBUTE] = self._ir.ArrayAttr.get(parts)
        return op

    def _fill(self, op: Operation, attribute: str, value: Value, tensor: Tensor, type: Type) -> None:
        element = value.type.element
        if tensor.size and tensor.is_splat:
            tensor = layout.element(tensor)
        # Consumers reject resources of types such as i1 and i4.
        if tensor.nbytes > self._storage.inline_bytes and element.fills_its_bytes and value.type.kind == "tensor":
            op.attributes[attribute] = self._resource(value, tensor, type)
            return
        data = self._workspace.array(tensor).reshape(-1).view(np.uint8)
        if not element.fills_its_bytes:
            data.reshape(-1, -(-element.bits // 8))[:, -1] &= (1 << element.bits % 8) - 1
        self._program.bindings.bridge.set_dense(op, attribute, type, data)

    def _resource(self, value: Value, tensor: Tensor, type: Type) -> Attribute:
        if value not in self._resources:
            origin = self._origins[value.node]
            stem = b"%s_%s" % (origin.name[:_LONGEST_STEM], value.node.step.name.rpartition(".")[2].encode())
            blob = Blob(max(origin.alignment, self._storage.alignment), tensor)
            self._resources[value] = self._program.add_blob(stem, blob, type)
        return self._resources[value]
