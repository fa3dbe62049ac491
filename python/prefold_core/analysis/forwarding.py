"""Lets a tree in one initializer go on through a global into a later one, so that a chain of them needs one round."""

from prefold_bridge import address_of
from prefold_core.analysis.finder import Finder
from prefold_core.analysis.globals import Global
from prefold_core.analysis.graph import Node, Standing
from prefold_core.analysis.marks import written_mark
from prefold_core.ir.walking import ScannedOp


class Forwarding:
    """Gives the finder each load in an initializer as the value that was stored before it."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        globals = finder.reader.globals
        loads = ((load, source) for source in globals.set_first for load in source.later_loads)
        self._sources = {address_of(load): s for load, s in loads if not (written_mark(load) or written_mark(s.op))}
        self._forwarded: dict[Global, list[Node]] = {}

    def takes(self, scanned: ScannedOp, around: Standing) -> bool:
        source = self._sources.get(scanned[0]) if around.at_load else None
        stored = source and self._finder.result_of(source.stores[0].operands[0])
        if not (source and stored) or any(
            load.results[0].type != source.stores[0].operands[0].type for load in source.loads
        ):
            return False
        self._forwarded.setdefault(source, []).append(self._finder.forward(scanned, stored, around))
        return True

    def private_stores(self) -> list[tuple[int, list[Node]]]:
        """The stores whose values only forwarded loads can see, each with the nodes of those loads."""
        whole = ((source, nodes) for source, nodes in self._forwarded.items() if len(nodes) == len(source.loads))
        return [(address_of(source.stores[0]), nodes) for source, nodes in whole if not source.outlives_loads]
