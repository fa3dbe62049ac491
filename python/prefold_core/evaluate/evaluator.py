"""Gives the results of nodes as tensors, and keeps them from round to round."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from math import prod
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from prefold_core.analysis.constants import name_of
from prefold_core.analysis.graph import Graph, Leaf, Node, Result
from prefold_core.analysis.signatures import CoreSignature, OutlinedSignature, Signature
from prefold_core.errors import Refusal, Unfoldable, missing_data
from prefold_core.evaluate.call import Allowance, Ledger, Operand
from prefold_core.evaluate.engines import Engines, Use
from prefold_core.evaluate.layouts import from_bytes
from prefold_core.ir.steps import Step
from prefold_core.tensors.absent import Absent
from prefold_core.tensors.spill import Spill
from prefold_core.tensors.stored import Stored
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.view import View

if TYPE_CHECKING:
    from prefold_core.evaluate.shortcuts import Shortcut
    from prefold_core.numerics.lanes import Lanes


class Setting(NamedTuple):
    """What the engines may need to know about a node's place in the present module."""

    graph: Graph
    allowance: Callable[[Node], Allowance]

    def use(self, node: Node, operands: Sequence[Operand | None]) -> Use:
        graph = self.graph
        return Use(
            node.signature,
            operands,
            partial(self.allowance, node),
            partial(graph.outline_of, node),
            partial(graph.place_of, node),
        )


class Evaluator:
    """Small results are computed at once. For any other it makes a lazy tensor, and reads only sizes and positions."""

    def __init__(self, engines: Engines) -> None:
        self.engines, self.workspace = engines, engines.workspace
        self._tensors: dict[Result, Tensor] = {}
        self._lanes: dict[Result, Lanes] = {}  # of the results that are small, or splats
        self._failures: dict[Node, Refusal] = {}
        self._checks: dict[Node, list[Tensor]] = {}  # has every node with a check at or below it
        self._shortcuts: dict[Signature, Shortcut | None] = {}
        self._layouts: dict[Hashable, View] = {}

    def operand(self, value: Result, setting: Setting) -> Operand:
        """Raises Unfoldable."""
        self.build([value], setting)
        return Operand(self.tensor(value), value.type.element)

    def tensor(self, value: Result) -> Tensor:
        """Of a result that has been built. Raises Unfoldable."""
        if value not in self._tensors:
            if value.node in self._failures:
                raise Unfoldable(*self._failures[value.node])
            from prefold_core.evaluate.shortcuts import as_tensor

            self._tensors[value] = as_tensor(self._lanes[value], value.type.static_shape or ())
        return self._tensors[value]

    def checks(self, root: Node) -> list[Tensor]:
        """What must be prepared before the ops of a tree that has been built may be erased."""
        if root not in self._checks:
            return []
        nodes, seen = [root], {root}
        for node in nodes:
            below = {v.node: None for v in node.inputs if v.node in self._checks and v.node not in seen}
            seen.update(below)
            nodes += below
        return [check for node in reversed(nodes) for check in self._checks[node]]

    def build(self, wanted: Iterable[Result], setting: Setting, frugal: bool = False) -> None:
        """With `frugal`, small intermediates are forgotten once their last user has been built."""
        tensors, lanes, failures = self._tensors, self._lanes, self._failures
        # A result that is wanted never runs out of users.
        users_left = {
            value: 1 for value in wanted if not (value in tensors or value in lanes or value.node in failures)
        }
        nodes = [value.node for value in users_left]
        seen = set(nodes)
        for node in nodes:
            for value in node.inputs:
                if value in users_left:
                    users_left[value] += 1
                elif not (value in tensors or value in lanes or value.node in failures):
                    users_left[value] = 1
                    if value.node not in seen:
                        seen.add(value.node)
                        nodes.append(value.node)
        with np.errstate(all="ignore"):
            for node in sorted(seen, key=attrgetter("serial")):
                if not self._took_shortcut(node):
                    self._build(node, setting)
                for value in node.inputs if frugal else ():
                    if (left := users_left.get(value, 0)) == 1:
                        lanes.pop(value, None)
                    users_left[value] = left - 1

    def _took_shortcut(self, node: Node) -> bool:
        try:
            shortcut = self._shortcuts[node.signature]
        except KeyError:
            shortcut = self._shortcuts[node.signature] = self._shortcut(node.signature)
        if shortcut is None or ((self._checks or self._failures) and self._is_encumbered(node)):
            return False
        lanes = self._lanes
        results = shortcut([lanes.get(value) or self._as_lanes(value) for value in node.operands])  # type: ignore[arg-type]
        if results is None or not all(results):
            return False
        for value, result in zip(node.results, results):  # noqa: B905 (slow)
            lanes[value] = result  # type: ignore[assignment]
        return True

    def _is_encumbered(self, node: Node) -> bool:
        return any(value.node in self._checks or value.node in self._failures for value in node.inputs)

    def _as_lanes(self, value: Result | None) -> "Lanes | None":
        from prefold_core.evaluate.shortcuts import as_lanes

        lanes = as_lanes(Operand(self._tensors[value], value.type.element)) if value else None
        if value and lanes:
            self._lanes[value] = lanes
        return lanes

    def _shortcut(self, signature: Signature) -> "Shortcut | None":
        step = signature.step
        if isinstance(signature, CoreSignature) and _computes(step):
            from prefold_core.evaluate.shortcuts import shortcut_of_step  # moving weights needs no arithmetic

            return shortcut_of_step(step, signature.captures)
        if not isinstance(signature, OutlinedSignature) or any(type.static_shape is None for type in step.results):
            return None
        try:
            lowered = self.engines.lowered(signature.outline, step.name)
        except Unfoldable:
            return None
        if not (lowered and lowered.lines and any(_computes(line.step) for line in lowered.lines)):
            return None
        from prefold_core.evaluate.shortcuts import shortcut_of_outline

        return shortcut_of_outline(signature, lowered.arguments, lowered.lines, lowered.returns)

    def _build(self, node: Node, setting: Setting) -> None:
        if isinstance(node, Leaf):
            self._tensors[node.results[0]] = self._leaf_tensor(node)
            return
        try:
            operands = [Operand(self.tensor(value), value.type.element) if value else None for value in node.operands]
            results = self._apply(node, operands, setting, ledger := Ledger())
        except Unfoldable as failure:
            self._failures[node] = failure.refusal
            return
        self._tensors.update(zip(node.results, results, strict=True))
        if ledger.checks or (self._checks and any(value.node in self._checks for value in node.inputs)):
            self._checks[node] = ledger.checks

    def _apply(
        self, node: Node, operands: Sequence[Operand | None], setting: Setting, ledger: Ledger
    ) -> Sequence[Tensor]:
        """A layout is worked out for the first weight of a shape, and put over the others as it is."""
        only = _only_stored_operand(node, operands)
        if only is None:
            return self.engines.apply(setting.use(node, operands), ledger)
        source, key = only
        if key in self._layouts:
            return [self._layouts[key].over_other(source)]
        results = self.engines.apply(setting.use(node, operands), ledger)
        is_plain = len(results) == 1 and not (ledger.checks or ledger.has_read_data)
        if is_plain and isinstance(results[0], View) and results[0].source is source:
            self._layouts[key] = results[0]
        return results

    def _leaf_tensor(self, leaf: Leaf) -> Tensor:
        data, type = leaf.constant.data, leaf.results[0].type
        shape = type.static_shape or ()
        if data is None:
            data = Absent(prod(shape), type.element.dtype, missing_data(name_of(leaf.constant) or b"").refusal)
        elif data.repeats:
            # An earlier round has chosen to store it, so what repeated is now data like any other.
            data = Spill(data)
            data.repeats = False
        key = shape, data.size
        if isinstance(data, Stored) and key in self._layouts:
            return self._layouts[key].over_other(data)
        tensor = from_bytes(data, shape)
        if isinstance(data, Stored) and isinstance(tensor, View):
            self._layouts[key] = tensor
        return tensor


def _computes(step: Step) -> bool:
    is_scalar_op = step.name.startswith(("affine.", "arith.", "complex.", "math.")) and step.name != "arith.constant"
    return bool(is_scalar_op or (step.name.startswith("linalg.") and step.regions and step.regions[0].instructions))


def _only_stored_operand(node: Node, operands: Sequence[Operand | None]) -> tuple[Stored, Hashable] | None:
    """If the op reads nothing but a layout of stored data: that data, and all else that its results depend on."""
    first = operands[0] if len(node.read_inputs) == 1 and node.read_inputs[0] is node.operands[0] else None
    if first is None or not node.signature.is_static:
        return None
    view = View.of(first.tensor)
    return (view.source, (node.signature, view.origin, view.axes)) if isinstance(view.source, Stored) else None
