"""Finds the narrowest type that holds every element of a constant exactly."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from prefold_core.analysis.graph import Node, Value
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.steps import Step
from prefold_core.ir.types import Element
from prefold_core.tensors.tensor import Box, Tensor
from prefold_core.tensors.tiling import tiles
from prefold_core.workers.threads import run_tasks


class Narrowing(NamedTuple):
    element: Element
    narrow: str
    widen: str


# No 8-bit floats, which few back ends can widen, and nothing under a byte, which none takes as a resource.
_FLOATS = [Element("bf16", 16), Element("f16", 16), Element("f32", 32)]


def _candidates(element: Element, unsigned_too: bool) -> Iterator[Narrowing]:
    casts = (
        [("fptosi", "sitofp"), ("fptoui", "uitofp")] if element.is_float else [("trunci", "extsi"), ("trunci", "extui")]
    )
    for bits in (bits for bits in (8, 16, 32) if bits < element.bits):
        for narrower in _FLOATS if element.is_float else ():
            if narrower.bits == bits:
                yield Narrowing(narrower, "arith.truncf", "arith.extf")
        for narrow, widen in casts[: 1 + unsigned_too]:
            yield Narrowing(Element(f"i{bits}", bits), f"arith.{narrow}", f"arith.{widen}")


def narrowed(plan: Plan, value: Value, unsigned_too: bool) -> tuple[Value, Narrowing] | None:
    """The new value is in the plan and its graph."""
    if value.type.element.name not in ("f16", "bf16", "f32", "f64", "i16", "i32", "i64"):
        return None
    for candidate in _candidates(value.type.element, unsigned_too):
        narrow = _cast(plan, candidate.narrow, value, candidate.element)
        wide = _cast(plan, candidate.widen, narrow, value.type.element)
        if wide.node not in plan.failures and _are_equal(plan, plan.operands[value].tensor, plan.operands[wide].tensor):
            plan.graph.nodes.append(narrow.node)
            return narrow, candidate
    return None


def _cast(plan: Plan, name: str, value: Value, element: Element) -> Value:
    plan.add(node := Node(Step(name, (), (value.type._replace(element=element),)), (value,)))
    return node.results[0]


class _Differs(Exception):
    pass


def _are_equal(plan: Plan, first: Tensor, second: Tensor) -> bool:
    """In bits, so a negative zero counts, and so does a NaN's payload."""

    def compare(box: Box) -> None:
        if (first.read(box) != second.read(box)).any():
            raise _Differs

    try:
        plan.workspace.prepare(second)
        compare(
            tuple(range(min(size, 64 if axis == len(first.shape) else 1)) for axis, size in enumerate(first.shape, 1))
        )
        run_tasks((partial(compare, box) for box in tiles(second)), plan.workspace.jobs)
    except (_Differs, Unfoldable):
        return False
    return True
