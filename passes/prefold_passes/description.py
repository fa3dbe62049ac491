"""Describes a cut as trees, for people."""

from collections.abc import Callable, Mapping, Set
from operator import attrgetter
from typing import TYPE_CHECKING

from prefold_bridge import address_of
from prefold_core.analysis.constants import name_of
from prefold_core.analysis.graph import Leaf, Node, Obstacle, Result
from prefold_core.dialects import core
from prefold_core.dialects.registry import shown_name
from prefold_core.errors import Refusal
from prefold_core.planning.plan import Plan
from prefold_core.policy.cut import Cut
from prefold_core.policy.growth import stored_bytes
from prefold_core.policy.timing import AT_LOAD
from prefold_core.tensors.tensor import Tensor
from prefold_passes.journal import DrawnOp, Round, TreeRecord

if TYPE_CHECKING:
    from prefold_core.transforms.sinking.sunk import Sunk
    from prefold_core.verification.verify import Check

_MOVED = "a layout that moves onto narrow data is not computed again"


class Describer:
    """Describes one cut. It must be used before any op is erased."""

    def __init__(self, plan: Plan, cut: Cut, tensors: Mapping[Result, Tensor], drawings: bool) -> None:
        self._plan, self._graph, self._cut, self._tensors, self._drawings = plan, plan.graph, cut, tensors, drawings

    def folding(self, sunk: "Mapping[Node, Sunk]", checks: "Mapping[Node, Check] | None") -> Round:
        graph, measures, cut = self._graph, self._plan.measures, self._cut
        listed = {tree.root for tree in cut.folded}
        folded = [self._tree(tree.root, listed, None) for tree in cut.folded]
        moved = [self._moved(root, replacement) for root, replacement in sunk.items()]
        if checks is not None:
            folded = [_checked(record, checks.get(tree.root)) for record, tree in zip(folded, cut.folded, strict=True)]
            moved = [record._replace(verified=False, caveat=_MOVED) for record in moved]
        made = sum(self._size(value) for tree in cut.folded for value in tree.results)
        after = stored_bytes(graph, measures, cut.running.keys()) + made
        return Round(folded + moved, self._refused(sunk.keys()), stored_bytes(graph, measures), after)

    def hoisting(self) -> Round:
        listed, size = {tree.root for tree in self._cut.folded}, stored_bytes(self._graph, self._plan.measures)
        trees = [self._tree(tree.root, listed, AT_LOAD) for tree in self._cut.folded if tree.results]
        return Round([], trees + self._refused(set()), size, size)

    def _refused(self, sunk: Set[Node]) -> list[TreeRecord]:
        graph, running = self._graph, self._cut.running
        reasons = {node: refusal is AT_LOAD or refusal.reason for node, refusal in running.items() if refusal}
        continued = {
            value.node for node, reason in reasons.items() for value in node.inputs if reasons.get(value.node) == reason
        }
        roots = [node for node in reasons if node not in continued or not graph.escaping.isdisjoint(node.results)]
        listed, kept = set(roots), []
        for root in roots:
            record = self._tree(root, listed, running[root], lambda node, own=reasons[root]: reasons.get(node) == own)  # type: ignore[misc]
            kept.append(record._replace(ops=record.ops[:-1]) if root in sunk else record)
        seen: set[int] = set()
        return kept + [self._blocked(root, seen) for root in graph.obstacles if root.is_root]

    def _size(self, value: Result) -> int:
        tensor = self._tensors.get(value)
        return tensor.dtype.itemsize if tensor and tensor.is_splat else self._plan.measures[value].stored_bytes

    def _tree(
        self, root: Node, listed: set[Node], refusal: Refusal | None, belongs: Callable[[Node], bool] | None = None
    ) -> TreeRecord:
        """The root, with the nodes below it that belong and that no other tree has `listed`."""
        members = [root]
        reached: dict[Result, None] = {}
        for member in members:
            for value in member.read_inputs:
                node = value.node
                if node in listed or isinstance(node, Leaf) or (belongs and not belongs(node)):
                    reached[value] = None
                else:
                    listed.add(node)
                    members.append(node)
        members.sort(key=attrgetter("serial"))
        inside = set(members)
        inputs = [value for value in reached if value.node not in inside]
        status = "folded" if refusal is None else "hoisted" if refusal is AT_LOAD else "kept"
        record = TreeRecord(
            self._graph.place_of(root),
            tuple(name for node in members if (name := node.signature.step.name) != core.EMPTY),
            sum(map(self._size, inputs)),
            sum(map(self._size, root.results)),
            sum(map(self._plan.run_time_steps, members)),
            self._plan.engine_of(members),
            status,
            *(refusal if refusal and status == "kept" else ()),
        )
        role = "running" if status == "kept" else "folded"
        return record._replace(drawing=self._drawing(inputs, members, role)) if self._drawings else record

    def _moved(self, root: Node, sunk: "Sunk") -> TreeRecord:
        """A layout op that moved onto narrow data, and so folded."""
        parts = [sunk]
        for part in parts:
            parts += part.operands
        moved = [part.value for part in parts if part.tensor]
        size, steps = sum(map(self._size, moved)), self._plan.run_time_steps(root)
        record = TreeRecord(self._graph.place_of(root), (root.name,), size, size, steps, "layout", "folded")
        drawing = (*self._drawn_inputs(moved), DrawnOp(root.name, "", tuple(range(len(moved))), "folded"))
        return record._replace(drawing=drawing) if self._drawings else record

    def _blocked(self, root: Obstacle, listed: set[int]) -> TreeRecord:
        """An obstacle, with those below it that no other tree has `listed`."""
        obstacles, members = self._graph.obstacles, [root]
        for member in members:
            below = [obstacles[n] for n in member.earlier if n not in listed and not obstacles[n].is_root]
            listed.update(member.earlier)
            members += below
        names = tuple(shown_name(member.op) for member in sorted(members, key=attrgetter("position")))
        inputs = list(dict.fromkeys(value for member in members for value in member.inputs))
        unread = {each.storage: each.bytes for member in members for each in member.unread}
        size = sum(map(self._size, inputs)) + sum(unread.values())
        place = self._graph.inspector.program.place(address_of(root.op))
        record = TreeRecord(place, names, size, 0, 0, None, "kept", *root.refusal)
        if not self._drawings:
            return record
        drawing = self._drawn_inputs(inputs)
        for position, name in enumerate(names):
            drawing.append(DrawnOp(name, "", (len(drawing) - 1,) if position else tuple(range(len(inputs))), "running"))
        return record._replace(drawing=tuple(drawing))

    def _drawn_inputs(self, inputs: list[Result]) -> list[DrawnOp]:
        drawn = []
        for value in inputs:
            node = value.node
            name = name_of(node.constant) if isinstance(node, Leaf) else None
            role = "constant" if isinstance(node, Leaf) else "running" if node in self._cut.running else "folded"
            drawn.append(DrawnOp(name.decode(errors="replace") if name else node.name, str(value.type), (), role))
        return drawn

    def _drawing(self, inputs: list[Result], members: list[Node], role: str) -> tuple[DrawnOp, ...]:
        drawn, positions = self._drawn_inputs(inputs), {value: position for position, value in enumerate(inputs)}
        for node in members:
            sources = tuple(dict.fromkeys(positions[value] for value in node.read_inputs))
            positions.update(dict.fromkeys(node.results, len(drawn)))
            drawn.append(DrawnOp(node.name, str(node.results[0].type), sources, role))
        return tuple(drawn)


def _checked(record: TreeRecord, check: "Check | None") -> TreeRecord:
    """A tree that nothing uses has no check, and no value to be wrong."""
    if check is None:
        return record._replace(verified=True)
    return record._replace(verified=check.is_verified, checked_by=tuple(sorted(check.checkers)), caveat=check.caveat)
