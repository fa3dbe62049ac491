"""The readers of one program, whose answers last for a whole run."""

from collections import Counter
from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any

from prefold_bridge import Scanner, object_at
from prefold_core.analysis.destinations import overwriting_ops, overwritten_values
from prefold_core.dialects import core
from prefold_core.dialects.registry import as_builtin_type, data_attribute, may_hide_properties
from prefold_core.ir.bindings import Context, Operation, Value
from prefold_core.ir.mentions import NamedResources, named_resources, named_symbols
from prefold_core.ir.program import Program
from prefold_core.ir.steps import StepReader
from prefold_core.ir.types import TypeReader


class Inspector:
    """Reads a program, and changes nothing. What it keeps is keyed by types and attributes, which never change."""

    def __init__(self, program: Program) -> None:
        self.program, self.bindings, self.root = program, program.bindings, program.root
        self.types = TypeReader(self.bindings, as_builtin_type)
        self.steps = StepReader(self.bindings, self.types)
        self.scanner = Scanner(self.bindings.bridge, partial(_describe, self.root.context))
        self.constants: dict[Hashable, Any] = {}  # ConstantReader's, by attribute

    def op(self, address: int) -> Operation:
        return object_at(address, self.root).operation

    @cached_property
    def resources(self) -> NamedResources:
        """The resources that the module named when this was first asked. No pass adds any but constants' data."""
        return named_resources(self.scanner, self.root)

    def overwritten(self) -> set[Value]:
        """The values that must stay writable now."""
        return overwritten_values(self.root, self.types) if self._has_overwriting_ops else set()

    @cached_property
    def _has_overwriting_ops(self) -> bool:
        """Few modules have any, and no pass makes the first."""
        return bool(overwriting_ops(self.root, self.types))

    def symbols(self, op: Operation | None = None) -> Counter[str]:
        """How often each is named now, in the op or else the module."""
        return named_symbols(self.scanner, self.root if op is None else op)


def _describe(context: Context, name: str, operands: int, results: int) -> tuple[int, str, bool]:
    return core.first_init(name, operands, results), data_attribute(name) or "", may_hide_properties(name, context)
