"""Has a dialect's reference judge one op of a folded tree, in the worker."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from prefold_core.analysis.graph import Node
from prefold_core.analysis.signatures import OutlinedSignature
from prefold_core.dialects.registry import row_of
from prefold_core.dialects.table import EXACT, Tolerance
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.call import Operand
from prefold_core.ir.bindings import DEFAULT_NAMESPACE, Module, load_bindings
from prefold_core.ir.walking import all_ops
from prefold_core.lowering import scratch
from prefold_core.numerics.arrays import to_numpy
from prefold_core.references.agreement import Difference, difference_from_reference
from prefold_core.references.reference import NoAnswer, Reference, find_reference
from prefold_core.tensors.tensor import Array
from prefold_core.tensors.uninitialised import Uninitialised
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.serving import Session
from prefold_core.workers.worker import Task

# A reference holds all operands and results whole, several times over.
_LARGEST_BYTES = 256 << 20
# Enough to import a reference too. The steps of a compiled loop are not known beforehand.
_SECONDS = 60
# Once a reference has done the work of this many of its largest ops, it only gets those of a far smaller size.
_LARGE_OPS, _SMALL_OP = 8, 100


class Mismatch(Exception):
    """A second computation contradicts a folded value."""

    def __init__(self, node: Node, cause: str) -> None:
        super().__init__(f"--verify failed: {cause}")
        self.node = node


class Referee:
    """Asks the references for one run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._steps_taken: Counter[str] = Counter()

    def confirm(
        self, node: Node, operands: Sequence[Operand | None], results: Sequence[Operand], steps: int
    ) -> str | None:
        """The name of the reference that confirms the node's results, or None if its dialect has none.

        Raises Mismatch, or NoAnswer with the reason why the reference could not be used.
        """
        signature, workspace = node.signature, self._workspace
        if not isinstance(signature, OutlinedSignature):
            return None
        dialect = _judging_dialect(signature.outline.dialects)
        reference = find_reference(dialect) if dialect else None
        if dialect is None or reference is None:
            return None
        arguments = [operand for position in signature.arguments if (operand := operands[position])]
        self._require_within_reach(reference, steps, [*arguments, *results])
        try:
            inputs, outputs = ([to_numpy(workspace.array(t), e) for t, e in side] for side in (arguments, results))
            judge = partial(_judge, dialect, scratch.parcel_of(signature.outline, workspace), inputs, outputs)
            outcome = workspace.worker.run(judge, Task(reference.name, _SECONDS))
        except (Unfoldable, ValueError):
            raise NoAnswer(f"{reference.name} cannot run '{node.name}' here") from None
        if isinstance(outcome, NoAnswer):
            raise NoAnswer(f"{reference.name} has no answer: {outcome}")
        if outcome:
            raise Mismatch(node, f"in '{node.name}', {outcome} according to {reference.name}")
        return reference.name

    def _require_within_reach(self, reference: Reference, steps: int, operands: Sequence[Operand]) -> None:
        if not reference.is_installed():
            raise NoAnswer(f"{reference.name} is not installed (pip install {reference.package})")
        tensors = [operand.tensor for operand in operands]
        steps = max(steps, sum(tensor.size for tensor in tensors))
        is_spent = self._steps_taken[reference.name] > _LARGE_OPS * reference.most_steps
        most_steps = reference.most_steps // _SMALL_OP if is_spent else reference.most_steps
        if steps > most_steps or sum(tensor.nbytes for tensor in tensors) > _LARGEST_BYTES:
            raise NoAnswer(f"too large for {reference.name}")
        if any(isinstance(tensor, Uninitialised) or tensor.has_holes for tensor in tensors):
            raise NoAnswer("an operand is not initialised")
        self._steps_taken[reference.name] += steps


def _judging_dialect(dialects: Sequence[str]) -> str | None:
    references = {reference.name: name for name in dialects if (reference := find_reference(name))}
    if len(references) > 1:
        raise NoAnswer(f"no one reference has both {' and '.join(references.values())}")
    return next(iter(references.values()), None)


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
    """The module's tolerance, and whether it binds. It does not where an inexact result goes on into other ops."""
    rows = ((op, row_of(op)) for op in all_ops(module.operation))
    inexact = [(op, row.tolerance) for op, row in rows if row and row.tolerance != EXACT]
    if not inexact:
        return EXACT, True
    is_alone = len(inexact) == 1 and inexact[0][0].parent == scratch.tree_function(module)
    return max(tolerance for _, tolerance in inexact), is_alone
