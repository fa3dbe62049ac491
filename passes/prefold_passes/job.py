"""What the passes of one run share."""

from collections import Counter
from collections.abc import Mapping

from prefold_core.analysis.graph import Graph
from prefold_core.analysis.marks import Marks
from prefold_core.analysis.routines import Routine, Trigger
from prefold_core.analysis.trees import find_trees
from prefold_core.dialects.registry import as_builtin_type
from prefold_core.errors import LATE_DATA, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.bindings import Operation
from prefold_core.ir.program import Program
from prefold_core.ir.types import TypeReader
from prefold_core.rewrite.constants import ConstantMaker, Placement
from prefold_core.rewrite.storage import storage_of_input
from prefold_core.tensors.workspace import Workspace
from prefold_passes.decisions import Decisions, Outcome, Tree
from prefold_passes.options import Options

_STILL_LATE = (
    "It reads a global that an initializer sets, and eval-globals had to leave that store. "
    "Have the initializer store a constant, once and unconditionally."
)


class Job:
    def __init__(
        self, program: Program, options: Options, workspace: Workspace, routines: Mapping[Trigger, Routine]
    ) -> None:
        self.program, self.options, self.workspace, self._routines = program, options, workspace, routines
        self.types = TypeReader(program.bindings, as_builtin_type)
        self._marks = Marks(options.policy.keep, options.policy.fold, options.policy.hoist)
        self.is_held = self._marks.holds
        self.rewrites: Counter[str] = Counter()  # by each pass that decides no trees
        self._last: Plan | None = None
        self._storage = options.storage
        self._folded: list[Tree] = []
        self._left: dict[str, list[Tree]] = {}  # as each pass last saw them
        self._bytes_before: int | None = None
        self._bytes_after: int | None = None

    def plan(self, opaque: Mapping[Operation, Refusal], assume_data: bool = False) -> Plan:
        """The module's trees as they are now. `opaque` ops are taken to run at run time."""
        graph = find_trees(self.program, self.types, self._marks, opaque, self._routines)
        self._storage = self._storage or storage_of_input(self.program, graph)
        self._last = Plan(self.program.bindings, graph, self.options.policy, self.workspace, assume_data, self._last)
        return self._last

    def constant_maker(self, graph: Graph) -> ConstantMaker:
        assert self._storage
        placement = Placement(self._storage, self.options.policy.small_bytes, self.options.alignment)
        return ConstantMaker(self.program, graph, placement, self.workspace)

    def record(self, name: str, decisions: Decisions) -> None:
        self._folded += decisions.folded
        self._left[name] = decisions.left
        self.record_bytes(decisions.bytes_before, decisions.bytes_after)

    def record_bytes(self, before: int, after: int) -> None:
        self._bytes_before, self._bytes_after = before if self._bytes_before is None else self._bytes_before, after

    def outcome(self) -> Outcome:
        """Of the passes that see the same tree, the one that looks furthest speaks for it."""
        left = next((self._left[name] for name in ("hoist", "fold", "eval-globals") if name in self._left), [])
        stuck = {tree.location: tree.explanation for tree in self._left.get("eval-globals", ())}
        left = [t._replace(explanation=t.explanation or stuck.get(t.location)) for t in left]
        if "eval-globals" in self.options.passes and not self.options.dry_run:
            left = [t._replace(explanation=_STILL_LATE) if t.explanation == LATE_DATA.explanation else t for t in left]
        archive = self.program.parameters.archive
        keys_bound = len(self.program.parameters.bound) if archive else None
        rewrites, warnings = dict(+self.rewrites), tuple(self.program.warnings)
        return Outcome(self._folded + left, self._bytes_before, self._bytes_after, rewrites, keys_bound, warnings)
