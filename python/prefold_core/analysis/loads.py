"""What the loads of globals give."""

from functools import cached_property
from math import prod
from typing import NamedTuple

from prefold_core.analysis.globals import Global, Globals, State
from prefold_core.analysis.graph import Literal
from prefold_core.analysis.literals import global_type, read_global
from prefold_core.dialects.globals import LOADS
from prefold_core.errors import LATE_DATA
from prefold_core.ir.bindings import Operation
from prefold_core.ir.program import Program
from prefold_core.ir.symbols import Symbol, symbol_name
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import module_around, ops_named
from prefold_core.tensors.absent import Absent


class Loaded(NamedTuple):
    source: Global
    type: ValueType
    literal: Literal


class Loads:
    def __init__(self, program: Program, types: TypeReader) -> None:
        self._program, self.types = program, types
        self._known: dict[Global, Loaded | None] = {}

    @cached_property
    def _globals(self) -> Globals:
        return Globals(self._program)

    def read(self, load: Operation) -> Loaded | None:
        """None unless the global never changes once the program has been loaded."""
        source = self._globals.of_load.get(load)
        if source is None or source.state is State.VARIABLE:
            return None
        if source not in self._known:
            self._known[source] = self._loaded(source)
        return self._known[source]

    @cached_property
    def _constant_buffers(self) -> dict[Symbol, Operation]:
        buffers = ops_named(self._program.module.operation, {"memref.global"})
        return {(module_around(op), symbol_name(op)): op for op in buffers if "constant" in op.attributes and op.parent}

    def unchanging_global(self, load: Operation) -> Operation | None:
        """The definition behind a load or a `memref.get_global`, if that says what it gives, in whatever type."""
        if load.name not in LOADS:
            return self._constant_buffers.get((module_around(load), load.attributes["name"].value))
        source = self._globals.of_load.get(load)
        return (
            source.op
            if source and source.state is State.CONSTANT and source.ops.value in source.op.attributes
            else None
        )

    def _loaded(self, source: Global) -> Loaded | None:
        if source.state is State.LATE:
            type = self.types.read(source.op.attributes["type"].value)
            if type is None or type.static_shape is None:
                return None
            data = Absent(prod(type.static_shape), type.element.dtype, LATE_DATA)
            return Loaded(source, type, Literal(data, is_late=True, stays=True))
        type = global_type(source, self.types)
        found = type and read_global(self._program, source, type)
        stays = source.is_named_elsewhere or not source.is_private
        return Loaded(source, type, found[1]._replace(stays=stays)) if type and found else None
