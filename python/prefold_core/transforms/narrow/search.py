"""Finds the large constants that a narrower type holds exactly."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

from prefold_core.analysis.graph import PLAIN, Leaf, Node, Result
from prefold_core.analysis.signatures import CoreSignature
from prefold_core.dialects.globals import STORES
from prefold_core.dialects.registry import dialect_of, needs_constant
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.evaluator import Evaluator
from prefold_core.ir.steps import Step
from prefold_core.ir.types import Element, float_element, integer_element
from prefold_core.planning.plan import Plan
from prefold_core.tensors.tensor import Box, Tensor
from prefold_core.tensors.tiling import tiles
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.threads import run_tasks

# No 8-bit floats, which few back ends can widen, and nothing under a byte, which none takes as a resource.
_FLOATS = [float_element("bf16", 16), float_element("f16", 16), float_element("f32", 32)]
_WIDE = "f16", "bf16", "f32", "f64", "i16", "i32", "i64"


class Narrowing(NamedTuple):
    """A constant, and the narrow one that can take its place."""

    leaf: Leaf
    narrow: Result  # a cast of it that no op computes
    tensor: Tensor
    widening_op: str


class _Casts(NamedTuple):
    element: Element
    narrow: str
    widen: str


def find_narrowings(plan: Plan, evaluator: Evaluator, small_bytes: int) -> Iterator[Narrowing]:
    namers = plan.graph.namers()
    for leaf in plan.graph.leaves:
        dialect, (value,) = dialect_of(leaf.name), leaf.results
        if not _would_shrink(plan, leaf, namers, small_bytes) or (dialect and not dialect.cast):
            continue
        for casts in _candidates(value.type.element, unsigned_too=dialect is None):
            narrow = _cast(casts.narrow, value, casts.element)
            wide = _cast(casts.widen, narrow, value.type.element)
            try:
                first, second, third = (evaluator.operand(each, plan.setting).tensor for each in (value, narrow, wide))
                _require_equal(first, third, evaluator.workspace)
            except (_Differs, Unfoldable):
                continue
            narrow.constant_op = value.constant_op
            yield Narrowing(leaf, narrow, second, (dialect and dialect.cast) or casts.widen)
            break


def _would_shrink(plan: Plan, leaf: Leaf, namers: Counter[Hashable], small_bytes: int) -> bool:
    """Whether it is a large constant whose wide data would go."""
    graph, (value,) = plan.graph, leaf.results
    is_candidate = value.type.kind == "tensor" and value.type.element.name in _WIDE and not leaf.standing.mark
    if not (is_candidate and leaf.constant.data and plan.measures[value].stored_bytes > small_bytes):
        return False
    if leaf in graph.unused or not graph.frees_its_data(leaf, namers):
        return False
    results = [op.results[0] for op in graph.ops_of(leaf)]
    uses = ((use.owner.operation.name, use.operand_number) for result in results for use in result.uses)
    is_static = all(graph.inspector.types.read(result.type) == value.type for result in results)
    return is_static and not any(name in STORES or needs_constant(name, position) for name, position in uses)


def _candidates(element: Element, unsigned_too: bool) -> Iterator[_Casts]:
    of_floats, of_integers = [("fptosi", "sitofp"), ("fptoui", "uitofp")], [("trunci", "extsi"), ("trunci", "extui")]
    for bits in (bits for bits in (8, 16, 32) if bits < element.bits):
        for narrower in _FLOATS if element.is_float else ():
            if narrower.bits == bits:
                yield _Casts(narrower, "arith.truncf", "arith.extf")
        for narrow, widen in (of_floats if element.is_float else of_integers)[: 1 + unsigned_too]:
            yield _Casts(integer_element(bits), f"arith.{narrow}", f"arith.{widen}")


def _cast(name: str, value: Result, element: Element) -> Result:
    signature = CoreSignature(Step(name, (), (value.type._replace(element=element),)))
    return Node(signature, (value,), PLAIN, value.node.serial + 1).results[0]


class _Differs(Exception):
    pass


def _require_equal(first: Tensor, second: Tensor, workspace: Workspace) -> None:
    """Compare the tensors in bits, so a negative zero counts, and so does a NaN's payload."""

    def compare(box: Box) -> None:
        if (first.read(box) != second.read(box)).any():
            raise _Differs

    workspace.prepare(second)
    compare(tuple(range(min(size, 64 if axis == len(first.shape) else 1)) for axis, size in enumerate(first.shape, 1)))
    run_tasks((partial(compare, box) for box in tiles(second)), workspace.jobs)
