"""Has a dialect's reference judge one op of a folded tree, in the worker."""

from collections.abc import Mapping, Sequence
from functools import partial

from prefold_core.analysis.graph import Node, Value
from prefold_core.dialects.registry import row_of
from prefold_core.dialects.table import EXACT, Tolerance
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import Operand
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, Module, load_bindings
from prefold_core.ir.walking import all_ops
from prefold_core.lowering import scratch
from prefold_core.numerics.arrays import to_numpy
from prefold_core.references.agreement import Difference, difference_from_reference
from prefold_core.references.reference import NoAnswer, Reference, find_reference
from prefold_core.tensors.tensor import Array
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.workers.serving import Session
from prefold_core.workers.worker import Task

# A reference holds all operands and results whole, several times over.
_LARGEST_BYTES = 256 << 20
# Enough to import a reference too. The steps of a compiled loop are not known beforehand.
_SECONDS = 60


class Mismatch(Exception):
    """A second computation contradicts a folded value."""

    def __init__(self, node: Node, cause: str) -> None:
        super().__init__(f"--verify failed: {cause}")
        self.node = node


def ask_reference(plan: Plan, node: Node, operands: Mapping[Value, Operand]) -> str | None:
    """The name of the reference that confirms the node's results, or None if its dialect has none.

    Raises Mismatch, or NoAnswer with the reason why the reference could not be used.
    """
    if not node.outlined:
        return None
    outline, arguments = plan.graph.outline(node)
    dialect = _judging_dialect(outline.dialects)
    reference = find_reference(dialect) if dialect else None
    if dialect is None or reference is None:
        return None
    sides = [[operands[value] for value in arguments], [plan.operands[value] for value in node.results]]
    _require_within_reach(reference, plan.ledgers[node].steps, [*sides[0], *sides[1]])
    try:
        inputs, results = ([to_numpy(plan.workspace.array(o.tensor), o.element) for o in side] for side in sides)
        judge = partial(_judge, dialect, scratch.parcel_of(outline, plan.workspace), inputs, results)
        outcome = plan.workspace.worker.run(judge, Task(reference.name, _SECONDS))
    except (Unfoldable, ValueError):
        raise NoAnswer(f"{reference.name} cannot run '{node.step.name}' here") from None
    if isinstance(outcome, NoAnswer):
        raise NoAnswer(f"{reference.name} has no answer: {outcome}")
    if outcome:
        raise Mismatch(node, f"in '{node.step.name}', {outcome} according to {reference.name}")
    return reference.name


def _judging_dialect(dialects: Sequence[str]) -> str | None:
    references = {reference.name: name for name in dialects if (reference := find_reference(name))}
    if len(references) > 1:
        raise NoAnswer(f"no one reference has both {' and '.join(references.values())}")
    return next(iter(references.values()), None)


def _require_within_reach(reference: Reference, steps: int, operands: Sequence[Operand]) -> None:
    if not reference.is_installed():
        raise NoAnswer(f"{reference.name} is not installed (pip install {reference.package})")
    tensors = [operand.tensor for operand in operands]
    steps = max(steps, sum(tensor.size for tensor in tensors))
    if steps > reference.most_steps or sum(tensor.nbytes for tensor in tensors) > _LARGEST_BYTES:
        raise NoAnswer(f"too large for {reference.name}")
    if any(isinstance(tensor, Uninitialised) or tensor.has_holes for tensor in tensors):
        raise NoAnswer("an operand is not initialised")


def _judge(
    dialect: str, parcel: scratch.Parcel, inputs: Sequence[Array], results: Sequence[Array], session: Session
) -> Difference | NoAnswer | None:
    """Runs in the worker."""
    bindings, reference = load_bindings(DEFAULT_NAMESPACE), find_reference(dialect)
    assert reference
    with scratch.entered(session, bindings):
        parse = partial(scratch.unpack, bindings, parcel)
        tolerance, is_binding = _tolerance(parse())
        try:
            difference = difference_from_reference(reference, parse, inputs, results, tolerance)
        except NoAnswer as lack:
            return lack
    return difference if is_binding or not difference else NoAnswer("rounding inside a call or a region may differ")


def _tolerance(module: Module) -> tuple[Tolerance, bool]:
    """And whether it binds. It does not where the result of an inexact op goes on into others."""
    rows = ((op, row_of(op.name)) for op in all_ops(module.operation))
    inexact = [(op, row.tolerance) for op, row in rows if row and row.tolerance != EXACT]
    if not inexact:
        return EXACT, True
    is_alone = len(inexact) == 1 and inexact[0][0].parent == scratch.tree_function(module)
    return max(tolerance for _, tolerance in inexact), is_alone
