"""A minimum cut of a directed graph."""

from collections import defaultdict
from collections.abc import Hashable

SOURCE, SINK = "source", "sink"
UNCUTTABLE = 1 << 4096


class Network:
    def __init__(self) -> None:
        self._room: defaultdict[Hashable, dict[Hashable, int]] = defaultdict(dict)

    def connect(self, tail: Hashable, head: Hashable, capacity: int = UNCUTTABLE) -> None:
        self._room[tail][head] = self._room[tail].get(head, 0) + capacity
        self._room[head].setdefault(tail, 0)

    def source_side(self) -> set[Hashable]:
        """The smallest set around the source that a minimum cut leaves."""
        while True:
            pushed, reached = self._push()
            if not pushed:
                return reached

    def _push(self) -> tuple[int, set[Hashable]]:
        """One depth-first sweep that fills many paths at once, so that a tree takes a single sweep however deep."""
        room = self._room
        untried = {vertex: list(heads) for vertex, heads in room.items()}
        closed: set[Hashable] = {SOURCE}  # on the path, or known to take no more
        path: list[Hashable] = [SOURCE]
        offered, taken = [UNCUTTABLE], [0]
        while True:
            vertex, left = path[-1], offered[-1] - taken[-1]
            heads = untried.get(vertex)
            if vertex is SINK:
                taken[-1], left = offered[-1], 0
            elif left and heads:
                head = heads[-1]
                if head in closed or not room[vertex][head]:
                    heads.pop()
                else:
                    closed.add(head)
                    path.append(head)
                    offered.append(min(left, room[vertex][head]))
                    taken.append(0)
                continue
            path.pop()
            offered.pop()
            amount = taken.pop()
            if not path:
                return amount, closed
            if not left:
                closed.discard(vertex)
            room[path[-1]][vertex] -= amount
            room[vertex][path[-1]] += amount
            taken[-1] += amount
