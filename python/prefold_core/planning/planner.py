"""The parts that find, plan and evaluate trees, as one run shares them."""

from collections.abc import Mapping, Sequence

from prefold_core.analysis.finder import Finder, Knowledge
from prefold_core.analysis.graph import Graph, Result, Tree
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.marks import Marks
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.errors import Unfoldable
from prefold_core.evaluate.engines import Engines
from prefold_core.evaluate.evaluator import Evaluator
from prefold_core.evaluate.settling import Settler
from prefold_core.planning.estimates import Estimator
from prefold_core.planning.plan import Limits, Plan
from prefold_core.tensors.tensor import Tensor
from prefold_core.tensors.workspace import Workspace


class Planner:
    """Nodes last from round to round, so nothing here is worked out twice."""

    def __init__(
        self,
        inspector: Inspector,
        workspace: Workspace,
        limits: Limits,
        marks: Marks = Marks(),  # noqa: B008 (it never changes)
        routines: Mapping[Trigger, Routine] | None = None,
    ) -> None:
        self.inspector, self.workspace, self._limits = inspector, workspace, limits
        self.knowledge = Knowledge(inspector, marks, routines or {})
        self.evaluator = Evaluator(Engines(inspector.bindings, workspace))
        self.settler = Settler(self.evaluator)
        self._estimator = Estimator(self.evaluator)

    def finder(self) -> Finder:
        """For a caller that gives it ops one by one."""
        return Finder(self.knowledge)

    def plan(self, graph: Graph, assumes_data: bool = False) -> Plan:
        return Plan(graph, self._estimator, self._limits, assumes_data)

    def tensors(self, plan: Plan, results: Sequence[Result]) -> list[Tensor]:
        """Evaluate some results of one node, whatever the policy. Raises Unfoldable."""
        root = results[0].node
        if root not in plan.failures:
            self.settler.settle([Tree(root, results)], plan.setting)
        if failure := plan.failures.get(root) or self.settler.failures.get(root):
            raise Unfoldable(*failure)
        return [self.settler.tensors[value] for value in results]
