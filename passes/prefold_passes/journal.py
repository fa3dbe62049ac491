"""What the passes have decided so far, in the form that a report takes."""

from collections import Counter
from typing import NamedTuple

from prefold_core.errors import LATE_DATA, Reason

_STILL_LATE = (
    "It reads a global that an initializer sets, and eval-globals had to leave that store. "
    "Have the initializer store a constant, once and unconditionally."
)


class DrawnOp(NamedTuple):
    """A part of a tree's drawing."""

    label: str
    type: str
    inputs: tuple[int, ...]  # earlier parts
    role: str  # "constant"; "folded", for an op that is gone; or "running"


class TreeRecord(NamedTuple):
    """What became of one tree."""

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
    drawing: tuple[DrawnOp, ...] = ()  # only for a report in HTML
    checked_by: tuple[str, ...] = ()  # under --verify: references, "jit" or "routine"
    caveat: str | None = None  # why it is not verified, or why not by its dialect's reference


class Round(NamedTuple):
    """The trees that one round folded and left, and what the module's constants stored before and after."""

    folded: list[TreeRecord]
    left: list[TreeRecord]  # at load time or run time
    bytes_before: int
    bytes_after: int


class Outcome(NamedTuple):
    """What all passes together did. A report has the same fields."""

    trees: list[TreeRecord]
    bytes_before: int | None  # None if no pass looked at the constants
    bytes_after: int | None
    rewrites: dict[str, int]
    keys_bound: int | None
    warnings: tuple[str, ...]


class Journal:
    """Gathers the rounds of all passes."""

    def __init__(self) -> None:
        self.rewrites: Counter[str] = Counter()  # by each pass that decides no trees
        self._folded: list[TreeRecord] = []
        self._left: dict[str, list[TreeRecord]] = {}  # as each pass last saw them
        self._bytes_before: int | None = None
        self._bytes_after: int | None = None

    def record(self, pass_name: str, round: Round) -> None:
        self._folded += round.folded
        self._left[pass_name] = round.left
        self.record_bytes(round.bytes_before, round.bytes_after)

    def record_bytes(self, before: int, after: int) -> None:
        self._bytes_before, self._bytes_after = before if self._bytes_before is None else self._bytes_before, after

    def outcome(self, has_settled_globals: bool, keys_bound: int | None, warnings: tuple[str, ...]) -> Outcome:
        """Of the passes that see the same tree, the one that looks furthest speaks for it."""
        left = next((self._left[name] for name in ("hoist", "fold", "eval-globals") if name in self._left), [])
        stuck = {tree.location: tree.explanation for tree in self._left.get("eval-globals", ())}
        left = [tree._replace(explanation=tree.explanation or stuck.get(tree.location)) for tree in left]
        if has_settled_globals:
            left = [t._replace(explanation=_STILL_LATE) if t.explanation == LATE_DATA.explanation else t for t in left]
        trees, rewrites = self._folded + left, dict(+self.rewrites)
        return Outcome(trees, self._bytes_before, self._bytes_after, rewrites, keys_bound, warnings)
