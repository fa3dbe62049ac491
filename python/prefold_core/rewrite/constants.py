"""Replaces folded values with constant ops."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prefold_core.analysis.graph import Graph, Node, Value
from prefold_core.analysis.marks import Mark
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS, ML_PROGRAM, UTIL
from prefold_core.dialects.registry import cast_op, constant_attribute, data_attribute, own_types
from prefold_core.formats.resources import Blob
from prefold_core.ir import bindings
from prefold_core.ir.bindings import Attribute, Location, Operation, Type
from prefold_core.ir.inline_data import write_inline
from prefold_core.ir.parameters import key_of
from prefold_core.ir.program import Program
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import module_around, producer_of
from prefold_core.rewrite.globals import GlobalMakers, load_of
from prefold_core.rewrite.origins import origins
from prefold_core.rewrite.recipes import digest, recipes
from prefold_core.rewrite.storage import Storage
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace


class Placement(NamedTuple):
    """Where new constants go."""

    storage: Storage  # of those that are not small
    small_bytes: int
    alignment: int  # the least that a new resource gets


def _may_be_resource(value: Value) -> bool:
    """Consumers reject resources of types such as i1 and i4."""
    return value.type.kind == "tensor" and value.type.element.fills_its_bytes


class ConstantMaker:
    def __init__(self, program: Program, graph: Graph, placement: Placement, workspace: Workspace) -> None:
        self._program, self._ir, self._placement, self._workspace = program, program.bindings.ir, placement, workspace
        self._origins = origins(graph)
        self._graph, self._globals = graph, GlobalMakers()
        self._definitions: dict[tuple[Operation, Value], Operation] = {}
        self._resources: dict[Value, Attribute] = {}

    def replace(self, tensors: Mapping[Value, Tensor]) -> list[Operation]:
        """Give each use of these values a constant instead. Returns the new ops, inputs first."""
        made = []
        for value, tensor in tensors.items():
            for op in value.node.ops:
                result = op.results[value.position]
                source = self._origins[value.node].op
                location = (
                    self._ir.Location.fused([op.location, source.location]) if source is not None else op.location
                )
                made += self._constant_ops(value, tensor, result.type, location, op, op.name)
                result.replace_all_uses_with(made[-1].results[0])
        return made

    def made(self, value: Value, tensor: Tensor, before: Operation, suffix: str) -> bindings.Value:
        """A constant for a value that no op computes. `suffix` ends the name of its resource."""
        type = self._ir.Type.parse(str(value.type))
        return self._constant_ops(value, tensor, type, before.location, before, suffix)[-1].results[0]

    def rearranged(self, value: Value, tensor: Tensor, before: Operation) -> bindings.Value:
        """A constant with the same elements as this one, in another order, at the insertion point."""
        type = self._ir.Type.parse(str(ValueType(value.type.element, tensor.shape)))
        op = self._ir.Operation.create(core.CONSTANT, [type], loc=before.location).operation
        self._resources.pop(value, None)
        self._fill(op, core.CONSTANT_ATTRIBUTE, value, tensor, type, before.name)
        return op.results[0]

    def store_by_size(self, graph: Graph, outline: bool) -> None:
        """Inline the small resources, and with `outline` move large inline constants out to resources."""
        for op, node in graph.constants:
            literal, (value,) = node.literal, node.results
            if not literal or not literal.data or literal.form or node.mark is Mark.KEEP or not literal.data.size:
                continue
            is_small = literal.data.nbytes <= self._placement.small_bytes
            if is_small if literal.resource is not None else outline and not is_small and _may_be_resource(value):
                type = self._ir.Type.parse(str(value.type))
                self._fill(op, data_attribute(op.name) or "", value, literal.data, type, op.name)

    def _constant_ops(
        self, value: Value, tensor: Tensor, type: Type, at: Location, before: Operation, source: str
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
        if name in LOADS:
            with self._ir.InsertionPoint(before), at:
                constant = producer_of(
                    load_of(
                        self._global(value, tensor, builtin, at, before),
                        static,
                        value.type._replace(sizes=tensor.shape),
                    )
                )
        else:
            constant = create(name, static)
            self._fill(constant, constant_attribute(name) or "", value, tensor, builtin, source)
        return [constant] if static is type else [constant, create(cast_op(value.type), type, constant.results[0])]

    def _global(self, value: Value, tensor: Tensor, type: Type, at: Location, before: Operation) -> Operation:
        """For a type that no constant op holds."""
        module, ops = module_around(before), UTIL if value.constant_op == UTIL.load else ML_PROGRAM
        if (module, value) not in self._definitions:
            stem = key_of(self._origins[value.node].stem(before.name))
            self._definitions[module, value] = self._globals[module].define(ops, stem, type, at)
            self._fill(self._definitions[module, value], ops.value, value, tensor, type, before.name)
        return self._definitions[module, value]

    def _complex_scalar(self, op: Operation, tensor: Tensor, part: Type) -> Operation:
        parts = []
        for data in np.split(self._workspace.array(tensor).reshape(1).view(np.uint8), 2):
            self._program.bindings.bridge.set_dense(op, "part", part, data)
            parts.append(op.attributes["part"])
        del op.attributes["part"]
        op.attributes[core.CONSTANT_ATTRIBUTE] = self._ir.ArrayAttr.get(parts)
        return op

    def _fill(self, op: Operation, attribute: str, value: Value, tensor: Tensor, type: Type, source: str) -> None:
        """`source` is the op that names a new resource."""
        if tensor.size and tensor.is_splat:
            tensor = layout.element(tensor)
        is_large = tensor.nbytes > self._placement.small_bytes
        if is_large and self._placement.storage is Storage.RESOURCES and _may_be_resource(value):
            op.attributes[attribute] = self._resource(value, tensor, type, source)
            return
        write_inline(self._program.bindings, op, attribute, type, value.type.element, self._workspace.array(tensor))

    def _resource(self, value: Value, tensor: Tensor, type: Type, source: str) -> Attribute:
        if value not in self._resources:
            origin = self._origins[value.node]
            stem, parameters = origin.stem(source), self._program.parameters
            if parameters.pack:
                # Its name will be its key. The same data in another order has another recipe.
                recipe = digest(
                    self._recipes[value.node],
                    value.position,
                    tensor.shape,
                    value.node.literal and getattr(tensor, "axes", ()),
                )
                kept = stem[: parameters.pack.LONGEST_KEY - 1 - len(recipe)].decode(errors="ignore")
                stem = f"{kept}.{recipe}".encode()
            blob = Blob(max(origin.alignment, self._placement.alignment), tensor)
            self._resources[value] = self._program.add_blob(stem, blob, type)
            if parameters.pack:
                parameters.results[self._program.resource_name(self._resources[value]) or stem] = origin.form
        return self._resources[value]

    @cached_property
    def _recipes(self) -> dict[Node, str]:
        return recipes(self._graph)
