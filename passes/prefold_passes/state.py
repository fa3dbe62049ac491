"""What the passes of one run share."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from prefold_core.analysis.graph import Graph
from prefold_core.analysis.inspector import Inspector
from prefold_core.analysis.marks import Marks
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.analysis.search import find_graph
from prefold_core.errors import Refusal
from prefold_core.ir.program import Program
from prefold_core.planning.plan import Plan
from prefold_core.planning.planner import Planner
from prefold_core.rewrite.constants import ConstantMaker, Placement
from prefold_core.rewrite.storage import storage_of_input
from prefold_core.tensors.workspace import Workspace
from prefold_passes.journal import Journal
from prefold_passes.options import Options

if TYPE_CHECKING:
    from prefold_core.verification.verify import Verifier


class PassState:
    """The program, the options, the planner, and the journal of what has been decided."""

    def __init__(
        self, program: Program, options: Options, workspace: Workspace, routines: Mapping[Trigger, Routine]
    ) -> None:
        self.program, self.options, self.workspace = program, options, workspace
        self.inspector, self.journal = Inspector(program), Journal()
        self.rewrites: Counter[str] = self.journal.rewrites
        self.marks = Marks(options.policy.keep, options.policy.fold, options.policy.hoist)
        self.planner = Planner(self.inspector, workspace, options.policy, self.marks, routines)
        self._storage = options.storage

    @cached_property
    def verifier(self) -> "Verifier":
        from prefold_core.verification.verify import Verifier

        return Verifier(self.planner.evaluator)

    def plan(self, closed: Mapping[int, Refusal], assumes_data: bool = False, forwards_stores: bool = False) -> Plan:
        """The module's trees as they are now. The `closed` ops are taken to run at run time."""
        graph = find_graph(self.planner.knowledge, closed, forwards_stores)
        self._storage = self._storage or storage_of_input(graph)
        return self.planner.plan(graph, assumes_data)

    def constant_maker(self, graph: Graph) -> ConstantMaker:
        assert self._storage
        placement = Placement(self._storage, self.options.policy.small_bytes, self.options.alignment)
        return ConstantMaker(graph, placement, self.workspace)
