"""Takes the results of trees as far as they must go before the module changes."""

from collections.abc import Sequence
from itertools import chain

from prefold_core.analysis.graph import Node, Result, Tree
from prefold_core.errors import Refusal, Unfoldable
from prefold_core.evaluate.evaluator import Evaluator, Setting
from prefold_core.tensors import layout
from prefold_core.tensors.probe import only_element
from prefold_core.tensors.stream import simplest
from prefold_core.tensors.tensor import Tensor


class Settler:
    """Makes tensors that can no longer fail. Large ones that never could stay lazy until they are written."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._workspace = evaluator, evaluator.workspace
        self.tensors: dict[Result, Tensor] = {}
        self.failures: dict[Node, Refusal] = {}  # the roots of the trees that turned out to have no value

    def settle(self, trees: Sequence[Tree], setting: Setting) -> bool:
        """False if a tree failed. The cut must then be chosen again."""
        evaluator, failures = self._evaluator, len(self.failures)
        evaluator.build((value for tree in trees for value in tree.root.results), setting, frugal=True)
        pending = []
        for root, results in trees:
            try:
                tensors = [evaluator.tensor(value) for value in root.results]
                pending.append((root, {v: tensors[v.position] for v in results if v not in self.tensors}))
            except Unfoldable as failure:
                self.failures[root] = failure.refusal
        checks = {root: evaluator.checks(root) for root, _ in pending}
        self._workspace.run_calls(chain(*checks.values()))
        for root, unsettled in pending:
            try:
                for check in checks[root]:
                    self._workspace.prepare(check)
                for value, tensor in unsettled.items():
                    self.tensors[value] = self._settled(tensor)
            except Unfoldable as failure:
                self.failures[root] = failure.refusal
        return len(self.failures) == failures

    def _settled(self, tensor: Tensor) -> Tensor:
        if layout.is_uneven_rearrangement(tensor) or tensor.size == 0:
            return tensor
        flat = layout.element(tensor) if tensor.is_splat else simplest(tensor)
        self._workspace.prepare(flat)
        if flat.may_fail:
            flat = self._workspace.store(flat)
        element = only_element(flat)
        if element is not None:
            return layout.broadcast(layout.from_array(element), tensor.shape)
        return layout.reshape(flat, tensor.shape)
