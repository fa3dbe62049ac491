"""Describes a cut as trees, for people."""

from collections.abc import Callable, Mapping, Set
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.graph import Node, Obstacle, Value
from prefold_core.analysis.sunk import Sunk
from prefold_core.dialects import core
from prefold_core.dialects.registry import shown_name
from prefold_core.errors import Reason, Refusal
from prefold_core.evaluate.plan import Plan
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.policy.cut import Cut
from prefold_core.policy.growth import stored_bytes
from prefold_core.policy.timing import AT_LOAD
from prefold_core.tensors.tensor import Tensor

if TYPE_CHECKING:
    from prefold_core.evaluate.verify import Verdict

_MOVED = "a layout that moves onto narrow data is not computed again"


class Box(NamedTuple):
    """A part of a tree's drawing."""

    label: str
    type: str
    inputs: tuple[int, ...]  # earlier boxes
    role: str  # "constant"; "folded", for an op that is gone; or "running"


class Tree(NamedTuple):
    """One decision."""

    location: str  # of its last op
    ops: tuple[str, ...]  # inputs first; an op that several trees share is listed with the first
    bytes_in: int
    bytes_out: int
    steps: int  # that its ops take at run time: loop trips, or elements moved
    engine: str | None  # the most general one that it needs
    status: str  # "folded", "hoisted" or "kept"
    reason: Reason | None = None
    explanation: str | None = None
    verified: bool | None = None  # None unless it folded under --verify
    drawing: tuple[Box, ...] = ()  # only for a report in HTML
    checked_by: tuple[str, ...] = ()  # under --verify: references, "jit" or "routine"
    caveat: str | None = None  # why it is not verified, or why not by its dialect's reference


class Decisions(NamedTuple):
    """Of one round."""

    folded: list[Tree]
    left: list[Tree]  # at load time or run time
    bytes_before: int  # that the module's constants store
    bytes_after: int


class Outcome(NamedTuple):
    """Of all passes."""

    trees: list[Tree]
    bytes_before: int | None  # None if no pass looked at the constants
    bytes_after: int | None
    rewrites: dict[str, int]
    keys_bound: int | None
    warnings: tuple[str, ...]


def _judged(tree: Tree, verdict: "Verdict | None") -> Tree:
    """A tree that nothing uses has no verdict, and no value to be wrong."""
    if verdict is None:
        return tree._replace(verified=True)
    return tree._replace(
        verified=verdict.is_verified, checked_by=tuple(sorted(verdict.checkers)), caveat=verdict.caveat
    )


class Describer:
    """Use it before any op is erased."""

    def __init__(self, program: Program, plan: Plan, tensors: Mapping[Value, Tensor], drawings: bool) -> None:
        self._name, self._plan, self._tensors, self._drawings = program.name, plan, tensors, drawings
        self._order = {node: position for position, node in enumerate(plan.graph.nodes)}

    def folding(self, cut: Cut, sunk: Mapping[Node, Sunk], verdicts: "Mapping[Node, Verdict] | None") -> Decisions:
        graph, measures = self._plan.graph, self._plan.measures
        listed = set(cut.folded)
        folded = []
        for root in cut.folded:
            tree = self._tree(root, lambda node: True, listed, None, cut)
            folded.append(tree if verdicts is None else _judged(tree, verdicts.get(root)))
        moved = [self._moved(root, replacement, cut) for root, replacement in sunk.items()]
        folded += moved if verdicts is None else [tree._replace(verified=False, caveat=_MOVED) for tree in moved]
        after = stored_bytes(graph, measures, cut.running.keys()) + sum(map(self._size, self._tensors))
        return Decisions(folded, self._refused(cut, sunk.keys()), stored_bytes(graph, measures), after)

    def hoisting(self, cut: Cut) -> Decisions:
        listed, size = set(cut.folded), stored_bytes(self._plan.graph, self._plan.measures)
        trees = [self._tree(root, lambda node: True, listed, AT_LOAD, cut) for root in cut.folded if cut.folded[root]]
        return Decisions([], trees + self._refused(cut, set()), size, size)

    def _refused(self, cut: Cut, sunk: Set[Node]) -> list[Tree]:
        reasons = {node: refusal is AT_LOAD or refusal.reason for node, refusal in cut.running.items() if refusal}
        roots = [
            node
            for node, reason in reasons.items()
            if any(value.escapes for value in node.results)
            or all(reasons.get(user) != reason for value in node.results for user in value.users)
        ]
        listed = set(roots)

        def kept_with(root: Node) -> Callable[[Node], bool]:
            return lambda node: reasons.get(node) == reasons[root]

        kept = [self._tree(root, kept_with(root), listed, cut.running[root], cut) for root in roots]
        kept = [t._replace(ops=t.ops[:-1]) if root in sunk else t for root, t in zip(roots, kept, strict=True)]
        seen: set[int] = set()
        return kept + [self._blocked(root, seen, cut) for root in self._plan.graph.obstacles if root.is_root]

    def _size(self, value: Value) -> int:
        tensor = self._tensors.get(value)
        return tensor.dtype.itemsize if tensor and tensor.is_splat else self._plan.measures[value].stored_bytes

    def _steps(self, node: Node) -> int:
        plan = self._plan
        return plan.ledgers[node].steps or sum(plan.measures[v].stored_elements for v in node.results)

    def _tree(
        self, root: Node, belongs: Callable[[Node], bool], listed: set[Node], refusal: Refusal | None, cut: Cut
    ) -> Tree:
        members = [root]
        reached: dict[Value, None] = {}
        for member in members:
            for value in member.read_inputs:
                if value.node.literal or value.node in listed or not belongs(value.node):
                    reached[value] = None
                else:
                    listed.add(value.node)
                    members.append(value.node)
        members.sort(key=self._order.__getitem__)
        inside = set(members)
        inputs = [value for value in reached if value.node not in inside]
        status = "folded" if refusal is None else "hoisted" if refusal is AT_LOAD else "kept"
        refusal = refusal if status == "kept" else None
        return Tree(
            place(root.ops[0].location, self._name),
            tuple(node.step.name for node in members if node.step.name != core.EMPTY),
            sum(map(self._size, inputs)),
            sum(map(self._size, root.results)),
            sum(map(self._steps, members)),
            self._plan.engine_of(members),
            status,
            refusal.reason if refusal else None,
            refusal.explanation if refusal else None,
            drawing=self._drawing(inputs, members, "running" if refusal else "folded", cut) if self._drawings else (),
        )

    def _moved(self, root: Node, sunk: Sunk, cut: Cut) -> Tree:
        """A layout op that moved onto narrow data, and so folded."""
        parts = [sunk]
        for part in parts:
            parts += part.operands
        moved = [part.value for part in parts if part.tensor]
        size = sum(map(self._size, moved))
        drawing = (*self._boxes(moved, cut), Box(root.step.name, "", tuple(range(len(moved))), "folded"))
        location = place(root.ops[0].location, self._name)
        tree = Tree(location, (root.step.name,), size, size, self._steps(root), "layout", "folded")
        return tree._replace(drawing=drawing) if self._drawings else tree

    def _blocked(self, root: Obstacle, listed: set[int], cut: Cut) -> Tree:
        """An obstacle, with those below it that no other tree has `listed`."""
        obstacles, members = self._plan.graph.obstacles, [root]
        for member in members:
            below = [obstacles[n] for n in member.earlier if n not in listed and not obstacles[n].is_root]
            listed.update(member.earlier)
            members += below
        names = tuple(shown_name(member.op) for member in sorted(members, key=lambda member: member.position))
        inputs = list(dict.fromkeys(value for member in members for value in member.inputs))
        unread = {each.storage: each.bytes for member in members for each in member.unread}
        size, location = sum(map(self._size, inputs)) + sum(unread.values()), place(root.op.location, self._name)
        drawing = self._boxes(inputs, cut)
        for position, name in enumerate(names):
            drawing.append(Box(name, "", (len(drawing) - 1,) if position else tuple(range(len(inputs))), "running"))
        tree = Tree(location, names, size, 0, 0, None, "kept", *root.refusal)
        return tree._replace(drawing=tuple(drawing)) if self._drawings else tree

    def _boxes(self, inputs: list[Value], cut: Cut) -> list[Box]:
        boxes = []
        for value in inputs:
            node = value.node
            name = node.literal.resource.decode(errors="replace") if node.literal and node.literal.resource else None
            role = "constant" if node.literal else "running" if node in cut.running else "folded"
            boxes.append(Box(name or node.step.name, str(value.type), (), role))
        return boxes

    def _drawing(self, inputs: list[Value], members: list[Node], role: str, cut: Cut) -> tuple[Box, ...]:
        boxes, positions = self._boxes(inputs, cut), {value: position for position, value in enumerate(inputs)}
        for node in members:
            sources = tuple(dict.fromkeys(positions[value] for value in node.read_inputs))
            positions.update(dict.fromkeys(node.results, len(boxes)))
            boxes.append(Box(node.step.name, str(node.results[0].type), sources, role))
        return tuple(boxes)
