"""Counts net stored bytes over all users of a constant, and holds them to the policy's limits."""

from collections.abc import Callable, Hashable, Iterator, Sequence, Set

from prefold_core.analysis.constants import Late
from prefold_core.analysis.graph import Graph, Leaf, Node, Result
from prefold_core.analysis.measures import Measures
from prefold_core.errors import Reason, Refusal
from prefold_core.policy.backing_up import Family
from prefold_core.policy.demand import Demand
from prefold_core.policy.rules import FORCE
from prefold_core.policy.settings import Policy

_UNPACKS = Refusal(
    Reason.WIDENING,
    f"It unpacks fields, and so stores more than the packed data. To store it anyway, {FORCE} or set widening = false.",
)


def stored_bytes(graph: Graph, measures: Measures, running: Set[Node] | None = None) -> int:
    """What the constants store: all of them, or those that stay when only `running` does."""
    needed = None if running is None else {value for node in running for value in node.inputs}
    sizes = {
        leaf.storage: measures[leaf.results[0]].stored_bytes
        for leaf in graph.leaves
        if not isinstance(leaf.constant, Late)
        and (needed is None or leaf.results[0] in needed or graph.outlives_any_cut(leaf))
    }
    return sum({**graph.unread_bytes, **sizes}.values())


class Growth:
    """The `growth` rule, for one attempt at a cut."""

    def __init__(
        self,
        graph: Graph,
        measures: Measures,
        policy: Policy,
        is_refused: Callable[[Node], bool],
        forced: Set[Node],
        spent: int,
    ) -> None:
        """A refused node may run or lie inside a folded tree, but its results cannot be stored.

        What `forced` nodes store is not counted.
        """
        self._graph, self._measures, self._policy, self._is_refused = graph, measures, policy, is_refused
        self._forced = forced
        self.spent = self._spent_before = spent
        self._budget = 0
        self.contested: list[Node] = []  # they share sources with a tree that was refused

    def limit(self, demand: Demand, reached: Sequence[Node]) -> dict[Node, Refusal]:
        """Add to the demand the nodes that would cost too much, and say why for each."""
        roots = (node for node in reached if node not in demand.running)
        if not any(self._cost(value) for node in roots for value in node.results):
            return {}
        # Small constants are left out, so that folding never raises the budget of a later run.
        leaves = {leaf.storage: self._cost(leaf.results[0]) for leaf in self._graph.leaves}
        share = self._policy.module_growth_share * (sum(leaves.values()) - self._spent_before)
        self._budget = max(self._policy.module_growth_bytes, int(share))
        refusals: dict[Node, Refusal] = {}
        for nodes in self._families():
            net = self._net(nodes, demand)
            if net > 0 and (net > self._allowance() or any(map(self._unpacks, nodes))):
                refusals |= self._back_up(nodes, demand)
                self.contested += nodes
                net = self._net(nodes, demand)
            self.spent += max(0, net)
        return refusals

    def _allowance(self) -> int:
        return max(0, min(self._policy.tree_growth_bytes, self._budget - self.spent))

    def _unpacks(self, node: Node) -> bool:
        """Unpacked fields are a widening however little they add."""
        is_judged = self._policy.widening and node not in self._forced
        return is_judged and any(self._measures[value].path.is_field for value in node.results)

    def _cost(self, value: Result) -> int:
        size = self._measures[value].stored_bytes
        is_exempt = size <= self._policy.small_bytes or (
            value.node in self._forced and not isinstance(value.node, Leaf)
        )
        return 0 if is_exempt else size

    def _families(self) -> Iterator[list[Node]]:
        """Sets of nodes such that no decision in one changes what another stores."""
        measures, small_bytes = self._measures, self._policy.small_bytes
        families: dict[Hashable, list[Node]] = {}
        links: dict[Result, bool] = {}
        for node in self._graph.nodes:
            own = families.setdefault(node.storage, []) if isinstance(node, Leaf) else None
            for value in node.inputs:
                other = families[value.node]
                if other is own:
                    continue
                if self._forced or measures[value].stored_bytes <= small_bytes:
                    if value not in links:
                        links[value] = self._links(value)
                    if not links[value]:
                        continue
                own = other if own is None else _merged(own, other, families)
            own = families[node] = [] if own is None else own
            own.append(node)
        for family in {id(family): family for family in map(families.__getitem__, self._graph.nodes)}.values():
            if not all(isinstance(node, Leaf) for node in family):
                yield family

    def _links(self, value: Result) -> bool:
        """Whether storing it, or what lies behind it, matters to the bytes of its users."""
        node = value.node
        if self._cost(value) or len(node.results) > 1:
            return True
        behind = (self._cost(each) or (each.node.operands and self._is_refused(each.node)) for each in node.inputs)
        return any(behind) and self._is_refused(node)

    def _net(self, nodes: list[Node], demand: Demand) -> int:
        added, sources, alive, needed = 0, {}, set(), demand.needed
        for node in nodes:
            if isinstance(node, Leaf):
                sources[node.storage] = self._cost(node.results[0])
                if node.results[0] in needed or self._graph.outlives_any_cut(node):
                    alive.add(node.storage)
            elif not needed.isdisjoint(node.results) and node not in demand.running:
                added += sum(self._cost(value) for value in node.results if value in needed)
        return added - sum(size for storage, size in sources.items() if storage not in alive)

    def _back_up(self, nodes: list[Node], demand: Demand) -> dict[Node, Refusal]:
        """Start from the cut that stores least, then fold the rest one by one while the allowance lasts."""
        family = Family(self._graph, sorted(nodes, key=lambda node: node.serial), self._cost, self._is_refused, demand)
        refusals: dict[Node, Refusal] = {}
        spent = self.spent
        for node in reversed(family.nodes):
            if node not in family.cheapest or not demand.reaches(node):
                continue
            if not self._is_refused(node):
                is_last = not any(user in refusals for value in node.results for user in self._graph.users(value))
                cost = sum(self._cost(value) for value in node.results if value in demand.needed)
                cost -= family.freed_with(node) if is_last else family.freed_alone[node]
                if cost <= (0 if self._unpacks(node) else self._allowance()):
                    self.spent += max(0, cost)
                    continue
                refusals[node] = _UNPACKS if self._unpacks(node) else self._refusal(cost)
            demand.run(node)
        self.spent = spent
        return refusals

    def _refusal(self, cost: int) -> Refusal:
        left = max(0, self._budget - self.spent)
        if cost > self._policy.tree_growth_bytes:
            limit = f"over the limit of {self._policy.tree_growth_bytes:,} for one tree"
            setting = "tree_growth_bytes" + " and module_growth_bytes" * (cost > left)
        else:
            limit = f"over the {left:,} that are left of the module's budget of {self._budget:,}"
            setting = "module_growth_bytes"
        advice = f"To fold it, {FORCE}, raise {setting}, or remove the other users of its sources."
        return Refusal(Reason.GROWTH, f"It stores {cost:,} bytes more than it frees, {limit}. {advice}")


def _merged(first: list[Node], second: list[Node], families: dict[Hashable, list[Node]]) -> list[Node]:
    """The smaller family joins the larger, so no node moves often."""
    smaller, larger = sorted((first, second), key=len)
    larger += smaller
    for node in smaller:
        families[node] = larger
        if isinstance(node, Leaf):
            families[node.storage] = larger
    return larger
