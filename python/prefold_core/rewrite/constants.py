"""Replaces folded results with constant ops."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prefold_bridge import address_of
from prefold_core.analysis.constants import Inline, Resource
from prefold_core.analysis.graph import Graph, Leaf, Node, Result
from prefold_core.analysis.marks import Mark
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS, ML_PROGRAM, UTIL
from prefold_core.dialects.registry import cast_op, constant_attribute, data_attribute, own_types
from prefold_core.formats.resources import INLINE_STEM, Blob
from prefold_core.ir.bindings import Attribute, Location, Operation, Type, Value
from prefold_core.ir.inline_data import can_stream, write_inline
from prefold_core.ir.parameters import key_of
from prefold_core.ir.types import ValueType
from prefold_core.ir.walking import defining_op, module_around
from prefold_core.rewrite.globals import GlobalMakers, load_of
from prefold_core.rewrite.origins import Origins
from prefold_core.rewrite.recipes import digest, recipe_of, recipes
from prefold_core.rewrite.storage import Storage
from prefold_core.tensors import layout
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace


class Placement(NamedTuple):
    """Where new constants go."""

    storage: Storage  # of those that are not small
    small_bytes: int
    alignment: int  # the least that a new resource gets


def _may_be_resource(value: Result) -> bool:
    """Consumers reject resources of types such as i1 and i4."""
    return value.type.kind == "tensor" and value.type.element.fills_its_bytes


class ConstantMaker:
    """Makes the constants for the results of one graph."""

    def __init__(self, graph: Graph, placement: Placement, workspace: Workspace) -> None:
        self._graph, self._placement, self._workspace = graph, placement, workspace
        self._inspector, self._program = graph.inspector, graph.inspector.program
        self._ir, self._globals = self._program.bindings.ir, GlobalMakers()
        self._definitions: dict[tuple[Operation, Result], Operation] = {}
        self._blobs: dict[Result, Attribute] = {}

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._graph)

    @cached_property
    def _recipes(self) -> dict[Node, str]:
        return recipes(self._graph)

    def replace(self, tensors: Mapping[Result, Tensor]) -> list[int]:
        """Give each use of these results a constant instead. Returns the addresses of the new ops, inputs first."""
        made, op_at, addresses = [], self._inspector.op, self._graph.ops
        for value, tensor in tensors.items():
            leaf = self._origins[value.node].leaf
            sources = [op_at(address).location for address in addresses[leaf][:1]] if leaf else []
            for op in map(op_at, addresses[value.node]):
                result = op.results[value.position]
                location = self._ir.Location.fused([op.location, *sources]) if sources else op.location
                made += self._constant_ops(value, tensor, result.type, location, op, value.node.name)
                result.replace_all_uses_with(made[-1].results[0])
        return list(map(address_of, made))

    def narrowed(self, value: Result, tensor: Tensor, before: Operation) -> Value:
        """A constant for a cast of a leaf, which no op computes."""
        self._origins[value.node] = self._origins[value.node.inputs[0].node]
        type = self._inspector.types.builtin(value.type)
        return self._constant_ops(value, tensor, type, before.location, before, value.type.element.name)[-1].results[0]

    def rearranged(self, value: Result, tensor: Tensor, before: Operation) -> Value:
        """A constant with the same elements as this one, in another order, at the insertion point."""
        type = self._inspector.types.builtin(ValueType(value.type.element, tensor.shape))
        op = self._ir.Operation.create(core.CONSTANT, [type], loc=before.location).operation
        self._blobs.pop(value, None)
        self._fill(op, core.CONSTANT_ATTRIBUTE, value, tensor, type, before.name)
        return op.results[0]

    def store_by_size(self, moves_out: bool) -> None:
        """Inline the small resources, and with `moves_out` move large inline constants out to resources."""
        for address, leaf in self._graph.holders.items():
            constant, (value,) = leaf.constant, leaf.results
            if not isinstance(constant, Inline | Resource) or (isinstance(constant, Inline) and not moves_out):
                continue
            is_small = constant.data.nbytes <= self._placement.small_bytes
            moves = is_small if isinstance(constant, Resource) else not is_small and _may_be_resource(value)
            if moves and constant.data.size and leaf.standing.mark is not Mark.KEEP:
                op, type = self._inspector.op(address), self._inspector.types.builtin(value.type)
                self._fill(op, data_attribute(op.name) or "", value, constant.data, type, op.name)

    def _constant_ops(
        self, value: Result, tensor: Tensor, type: Type, at: Location, before: Operation, source: str
    ) -> list[Operation]:
        def create(name: str, result: Type, *operands: Value) -> Operation:
            position = self._ir.InsertionPoint(before)
            return self._ir.Operation.create(name, [result], list(operands), loc=at, ip=position).operation

        name, known, static = value.constant_op, value.type, type
        assert name
        if known.sizes != tensor.shape:
            known, types = known._replace(sizes=tensor.shape), own_types(known)
            shaped = types and self._ir.Type.parse(types.with_shape(str(type), tensor.shape))
            static = shaped or self._inspector.types.builtin(known)
        builtin = self._inspector.types.builtin(known)
        if name == core.COMPLEX_CONSTANT:
            return [self._complex_scalar(create(name, type), tensor, type.element_type)]
        if name in LOADS:
            with self._ir.InsertionPoint(before), at:
                constant = defining_op(load_of(self._global(value, tensor, builtin, at, before), static, known))
        else:
            constant = create(name, static)
            self._fill(constant, constant_attribute(name) or "", value, tensor, builtin, source)
        return [constant] if static is type else [constant, create(cast_op(value.type), type, constant.results[0])]

    def _global(self, value: Result, tensor: Tensor, type: Type, at: Location, before: Operation) -> Operation:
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

    def _fill(self, op: Operation, attribute: str, value: Result, tensor: Tensor, type: Type, source: str) -> None:
        """`source` is the op that names a new resource."""
        if tensor.is_splat and tensor.size:
            tensor = layout.element(tensor)
        bindings, blobs, element = self._program.bindings, self._program.blobs, value.type.element
        is_large = tensor.nbytes > self._placement.small_bytes
        if is_large and self._placement.storage is Storage.RESOURCES and _may_be_resource(value):
            if value not in self._blobs:
                self._blobs[value] = self._new_resource(value, tensor, type, source)
        elif blobs.streams_inline_data and value.type.kind == "tensor" and can_stream(bindings, element, tensor.size):
            if value not in self._blobs:
                self._blobs[value] = blobs.add(INLINE_STEM, Blob(1, tensor, is_inline=True), type)
        else:
            write_inline(bindings, op, attribute, type, element, self._workspace.array(tensor))
            return
        op.attributes[attribute] = self._blobs[value]

    def _new_resource(self, value: Result, tensor: Tensor, type: Type, source: str) -> Attribute:
        origin, parameters = self._origins[value.node], self._program.parameters
        stem = origin.stem(source)
        if parameters.pack:
            # Its name will be its key. The same data in another order has another recipe.
            order = getattr(tensor, "axes", ()) if isinstance(value.node, Leaf) else None
            recipe = digest(self._recipe(value.node), value.position, tensor.shape, order)
            kept = stem[: parameters.pack.LONGEST_KEY - 1 - len(recipe)].decode(errors="ignore")
            stem = f"{kept}.{recipe}".encode()
        attribute = self._program.blobs.add(stem, Blob(max(origin.alignment, self._placement.alignment), tensor), type)
        if parameters.pack:
            parameters.results[self._program.resource_name(attribute) or stem] = origin.form
        return attribute

    def _recipe(self, node: Node) -> str:
        return self._recipes.get(node) or recipe_of(node, self._recipes)
