"""Takes the values of a cut as far as they must go before the module changes."""

from collections.abc import Mapping, Sequence
from itertools import chain

from prefold_core.analysis.graph import Node, Value
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.plan import Plan
from prefold_core.tensors import layout
from prefold_core.tensors.probe import only_element
from prefold_core.tensors.spill import Awaited
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import Tensor

_QUICK = 1 << 20


class Results:
    """Tensors that can no longer fail. Large ones that never could stay lazy until they are written."""

    def __init__(self, plan: Plan, only_quick: bool = False) -> None:
        """With `only_quick`, a tree is evaluated only if it is small and can fail, and the tensors may still fail."""
        self._plan, self._only_quick = plan, only_quick
        self.tensors: dict[Value, Tensor] = {}

    def settle(self, trees: Mapping[Node, Sequence[Value]]) -> bool:
        """False if a tree failed. The plan then has the failure, and the cut must be chosen again."""
        failures = len(self._plan.failures)
        if self._only_quick:
            quick = {node: values for node, values in trees.items() if self._is_quick_and_fallible(node)}
            unsettled = (value for node, values in trees.items() if node not in quick for value in values)
            self.tensors |= {value: self._plan.operands[value].tensor for value in unsettled}
            trees = quick
        checks = {node: self._plan.checks(node) for node in trees}
        wanted = [self._plan.operands[value].tensor for values in trees.values() for value in values]
        self._plan.workspace.run_jobs([*wanted, *chain(*checks.values())])
        for node, values in trees.items():
            try:
                for check in checks[node]:
                    self._plan.workspace.prepare(check)
                for value in values:
                    if value not in self.tensors:
                        self.tensors[value] = self._settled(self._plan.operands[value].tensor)
            except Unfoldable as failure:
                self._plan.failures[node] = failure.refusal
        return len(self._plan.failures) == failures

    def _is_quick_and_fallible(self, node: Node) -> bool:
        plan = self._plan
        steps, input_bytes = plan.totals[node]
        tensors = [plan.operands[value].tensor for value in node.results]
        if not steps or max(steps, input_bytes, *(tensor.nbytes for tensor in tensors)) > _QUICK:
            return False
        checks = plan.checks(node)
        if any(isinstance(check, Awaited) and check.job.is_external for check in checks):
            return False
        return bool(checks) or any(tensor.may_fail for tensor in tensors)

    def _settled(self, tensor: Tensor) -> Tensor:
        if tensor.size == 0:
            return tensor
        workspace = self._plan.workspace
        flat = layout.element(tensor) if tensor.is_splat else simplest(tensor)
        workspace.prepare(flat)
        if flat.may_fail:
            flat = workspace.store(flat)
        element = only_element(flat)
        if element is not None:
            return layout.broadcast(layout.from_array(element), tensor.shape)
        return layout.reshape(flat, tensor.shape)
