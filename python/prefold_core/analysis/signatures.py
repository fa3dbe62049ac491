"""What an op computes from its operands. Ops that compute alike share a signature, and so a plan and a lowering."""

from typing import NamedTuple

from prefold_core.analysis.routines import Site
from prefold_core.dialects import core
from prefold_core.dialects.globals import LOADS
from prefold_core.dialects.registry import dialect_of
from prefold_core.formats.resources import Blob
from prefold_core.ir.steps import Step
from prefold_core.ir.types import ValueType


class Outline(NamedTuple):
    """An op as a function of its own, in generic text. Equal ops have equal outlines."""

    functions: tuple[str, ...]  # the op's, then those that it calls
    dialects: tuple[str, ...]  # that have to be lowered
    blobs: tuple[tuple[bytes, Blob], ...]  # of the resources that constants inside it hold


class Signature:
    """Signatures are made once and compared by identity. This plain kind is that of a constant op or a load."""

    def __init__(self, step: Step, unread: frozenset[int] = frozenset()) -> None:
        self.step = step
        self.unread = unread  # the positions of the operands that only give it a shape, or a place to write
        self.is_static = all(type.static_shape is not None for type in step.results)
        # For each result, the op that could hold it, and whether to prefer that of an input.
        self.constant_ops = [_constant_op(step.name, type) for type in step.results]


class CoreSignature(Signature):
    """That of an op which the engines read as it stands."""

    def __init__(self, step: Step, unread: frozenset[int] = frozenset(), captures: int = 0) -> None:
        super().__init__(step, unread)
        self.captures = captures  # how many of its last operands are values that its regions capture


class OutlinedSignature(Signature):
    """That of an op which has to be lowered or compiled. Its step has only a name and types."""

    def __init__(self, step: Step, outline: Outline, arguments: tuple[int, ...], has_regions: bool) -> None:
        super().__init__(step)
        self.outline = outline
        self.arguments = arguments  # the positions of the operands that the outline takes; it holds the others
        self.holds_trees = has_regions and not step.name.startswith("linalg.")  # its regions compute on whole tensors


class ForwardedSignature(Signature):
    """That of a load which gives its one operand, since an earlier initializer has stored that."""


class RoutineSignature(Signature):
    """That of an op which stands for outside code."""

    def __init__(self, step: Step, site: Site, operand_types: tuple[ValueType, ...]) -> None:
        super().__init__(step)
        self.site, self.operand_types = site, operand_types


def _constant_op(name: str, type: ValueType) -> tuple[str | None, bool]:
    """That of the op's own dialect. A call prefers its inputs', and so does a core op whose type arith refuses.

    Where that input is a global, the load stands for a new global.
    """
    if type.kind == "scalar" and type.element.is_complex:
        return core.COMPLEX_CONSTANT, False
    if dialect := dialect_of(type.dialect or name):
        return dialect.constant, False
    signless = type.element.signedness == "signless"
    inherits = type.kind == "tensor" and (name == core.CALL or not signless)
    return core.CONSTANT if signless else name if name in LOADS else None, inherits
