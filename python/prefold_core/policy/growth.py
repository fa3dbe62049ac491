"""Counts net stored bytes over all users of a constant, and backs the cut up where they are too many."""

from collections import Counter
from collections.abc import Hashable, Iterator, Set

from prefold_core.analysis.graph import Graph, Node, Value
from prefold_core.errors import Reason, Refusal
from prefold_core.ir.parameters import key_of
from prefold_core.policy.flow import SINK, SOURCE, Network
from prefold_core.policy.measures import Measures
from prefold_core.policy.rules import FORCE
from prefold_core.policy.settings import Policy

_UNPACKS = Refusal(
    Reason.WIDENING,
    f"It unpacks fields, and so stores more than the packed data. To store it anyway, {FORCE} or set widening = false.",
)


def is_needed(value: Value, running: Set[Node]) -> bool:
    return value.escapes or any(user in running for user in value.users)


def is_reached(node: Node, running: Set[Node]) -> bool:
    """Whether the node must either be folded or run."""
    return node.unused or any(is_needed(value, running) for value in node.results)


def _storage(value: Value) -> Hashable:
    """Constants of different types may share a blob."""
    literal = value.node.literal
    if literal is None or literal.resource is None:
        return value
    return key_of(literal.resource) if literal.form else literal.resource


def outlives_any_cut(leaf: Node, graph: Graph) -> bool:
    stays = leaf.literal is not None and leaf.literal.stays
    return stays or leaf.unused or leaf.results[0].escapes or _storage(leaf.results[0]) in graph.pinned


def stored_bytes(graph: Graph, measures: Measures, running: Set[Node] | None = None) -> int:
    """What the constants store: all of them, or those that stay when only `running` does."""
    sizes = {
        _storage(node.results[0]): measures[node.results[0]].stored_bytes
        for node in graph.nodes
        if node.literal
        and not node.literal.is_late
        and (running is None or outlives_any_cut(node, graph) or is_needed(node.results[0], running))
    }
    return sum({**graph.unread_bytes, **sizes}.values())


class Growth:
    def __init__(
        self, graph: Graph, measures: Measures, policy: Policy, refused: Set[Node], forced: Set[Node], spent: int
    ) -> None:
        """`refused` nodes may run or lie inside a folded tree, but their values cannot be stored.

        What `forced` nodes store is not counted.
        """
        self._graph, self._measures, self._policy, self._refused = graph, measures, policy, refused
        self._forced = forced
        # Small constants are left out, so that folding never raises the budget of a later run.
        leaves = {_storage(node.results[0]): self._cost(node.results[0]) for node in graph.nodes if node.literal}
        original = sum(leaves.values()) - spent
        self._budget = max(policy.module_growth_bytes, int(policy.module_growth_share * original))
        self.spent = spent
        self.contested: list[Node] = []  # they share sources with a tree that was refused

    def limit(self, running: set[Node]) -> dict[Node, Refusal]:
        """Add to `running` the nodes that would cost too much, and say why for each."""
        refusals: dict[Node, Refusal] = {}
        for family in self._families():
            net = self._net(family, running)
            if net > (0 if any(map(self._unpacks, family)) else self._allowance()):
                refusals |= self._back_up(family, running)
                self.contested += family
                net = self._net(family, running)
            self.spent += max(0, net)
        return refusals

    def _allowance(self) -> int:
        return max(0, min(self._policy.tree_growth_bytes, self._budget - self.spent))

    def _unpacks(self, node: Node) -> bool:
        """Unpacked fields are a widening however little they add."""
        is_judged = self._policy.widening and node not in self._forced
        return is_judged and any(self._measures[value].is_unpacked for value in node.results)

    def _cost(self, value: Value) -> int:
        size = self._measures[value].stored_bytes
        return size if size > self._policy.small_bytes and (value.node.literal or value.node not in self._forced) else 0

    def _families(self) -> Iterator[list[Node]]:
        """Sets of nodes such that no decision in one changes what another stores."""
        parents: dict[Hashable, Hashable] = {}

        def root(member: Hashable) -> Hashable:
            while (parent := parents.get(member, member)) != member:
                parents[member] = parents.get(parent, parent)
                member = parents[member]
            return member

        for node in self._graph.nodes:
            linked: list[Hashable] = [
                value.node
                for value in node.constant_inputs
                if self._cost(value) or len(value.node.results) > 1 or self._passes_demand_on(value.node)
            ]
            for other in [_storage(node.results[0])] if node.literal else linked:
                parents[root(other)] = root(node)
        families: dict[Hashable, list[Node]] = {}
        for node in self._graph.nodes:
            families.setdefault(root(node), []).append(node)
        return (family for family in families.values() if not all(node.literal for node in family))

    def _passes_demand_on(self, node: Node) -> bool:
        return node in self._refused and any(
            self._cost(value) or (value.node in self._refused and value.node.inputs) for value in node.constant_inputs
        )

    def _net(self, family: list[Node], running: Set[Node]) -> int:
        added, sources, alive = 0, {}, set()
        for node in family:
            if node.literal:
                value = node.results[0]
                sources[_storage(value)] = self._cost(value)
                if outlives_any_cut(node, self._graph) or is_needed(value, running):
                    alive.add(_storage(value))
            elif node not in running:
                added += sum(self._cost(value) for value in node.results if is_needed(value, running))
        return added - sum(size for storage, size in sources.items() if storage not in alive)

    def _back_up(self, family: list[Node], running: set[Node]) -> dict[Node, Refusal]:
        """Start from the cut that stores least, then fold the rest one by one while the allowance lasts."""
        cheapest = self._cheapest_cut(family, running)
        running |= cheapest
        freed, at_least = self._freed_alone(family, running), set(running)
        running -= cheapest
        refusals: dict[Node, Refusal] = {}
        spent, namers = self.spent, self._live_namers(family, at_least)
        for node in reversed(family):
            if node not in cheapest or not is_reached(node, running):
                continue
            if node not in self._refused:
                is_last = not any(user in refusals for value in node.results for user in value.users)
                cost = sum(self._cost(value) for value in node.results if is_needed(value, running))
                cost -= self._freed_with(node, at_least, namers) if is_last else freed[node]
                if cost <= (0 if self._unpacks(node) else self._allowance()):
                    self.spent += max(0, cost)
                    continue
                refusals[node] = _UNPACKS if self._unpacks(node) else self._refusal(cost)
            running.add(node)
        self.spent = spent
        return refusals

    def _cheapest_cut(self, family: list[Node], running: Set[Node]) -> set[Node]:
        """The nodes that run when the fewest bytes are stored; of equal cuts, the one that folds most.

        On the source's side of the network, a value is needed, a node runs, and a constant's data stays.
        """
        network, members, sized = Network(), set(family), set()
        for node in family:
            for value in node.results:
                if value.escapes or node.unused or any(u in running and u not in members for u in value.users):
                    network.connect(SOURCE, value)
                if node in self._refused and not node.literal:
                    network.connect(value, node)
                elif not node.literal:
                    network.connect(value, node, self._cost(value))
                elif not outlives_any_cut(node, self._graph) or _storage(value) is not value:
                    data = ("data", _storage(value))
                    network.connect(SOURCE if outlives_any_cut(node, self._graph) else value, data)
                    network.connect(data, SINK, 0 if data in sized else self._cost(value))
                    sized.add(data)
            for value in node.constant_inputs:
                if value.node in members:
                    network.connect(node, value)
        return {node for node in network.source_side() if isinstance(node, Node)}

    def _live_namers(self, family: list[Node], running: Set[Node]) -> Counter[Hashable]:
        """For each piece of stored data, how many constants that stay name it."""
        leaves = (node for node in family if node.literal)
        live = (node for node in leaves if outlives_any_cut(node, self._graph) or is_needed(node.results[0], running))
        return Counter(_storage(node.results[0]) for node in live)

    def _freed_with(self, root: Node, running: Set[Node], namers: Counter[Hashable]) -> int:
        """The bytes that go if this node is folded, also those that it reaches by several ways."""
        gone, freed = [root], 0
        lost_users, lost_namers = Counter[Value](), Counter[Hashable]()

        def is_dead(value: Value) -> bool:
            return not value.escapes and lost_users[value] == sum(user in running for user in value.users)

        for node in gone:
            for value in dict.fromkeys(node.constant_inputs):
                lost_users[value] += 1
                source = value.node
                if source.unused or not is_dead(value):
                    continue
                if source in running:
                    gone += [source] if all(map(is_dead, source.results)) else []
                elif not source.literal:
                    freed += self._cost(value)
                elif not outlives_any_cut(source, self._graph):
                    lost_namers[_storage(value)] += 1
                    freed += self._cost(value) if lost_namers[_storage(value)] == namers[_storage(value)] else 0
        return freed

    def _freed_alone(self, family: list[Node], running: Set[Node]) -> dict[Node, int]:
        """For each running node, the bytes that only it keeps in the module, and reaches in only one way."""
        sharers = self._live_namers(family, running)
        released: dict[Value, int] = {}
        freed = {}
        for node in family:
            freed[node] = sum(released.get(value, 0) for value in set(node.constant_inputs))
            for value in node.results:
                if value.escapes or node.unused or sum(user in running for user in value.users) != 1:
                    continue
                if node.literal:
                    released[value] = (
                        0 if outlives_any_cut(node, self._graph) or sharers[_storage(value)] > 1 else self._cost(value)
                    )
                elif node not in running:
                    released[value] = self._cost(value)
                elif len(node.results) == 1:
                    released[value] = freed[node]
        return freed

    def _refusal(self, cost: int) -> Refusal:
        if cost > self._policy.tree_growth_bytes:
            limit = f"over the limit of {self._policy.tree_growth_bytes:,} for one tree"
            setting = "tree_growth_bytes" + " and module_growth_bytes" * (cost > self._budget - self.spent)
        else:
            left = max(0, self._budget - self.spent)
            limit = f"over the {left:,} that are left of the module's budget of {self._budget:,}"
            setting = "module_growth_bytes"
        advice = f"To fold it, {FORCE}, raise {setting}, or remove the other users of its sources."
        return Refusal(Reason.GROWTH, f"It stores {cost:,} bytes more than it frees, {limit}. {advice}")
