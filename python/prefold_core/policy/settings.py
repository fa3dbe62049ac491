"""What a user can say about the policy."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.analysis.marks import Filter

if TYPE_CHECKING:
    from prefold_core.policy.candidate import Candidate


RULES = "broadcast", "widening", "view", "growth", "layout"


class Policy(NamedTuple):
    """The defaults never make a model much larger, or lose a narrow type."""

    # Inline results cost later passes nothing to read, and are too small to matter to a file's size.
    small_bytes: int = 256
    largest_result_bytes: int = (1 << 63) - 1
    # One tree may store this much more than it frees: enough for padding and tables, too little for a second weight.
    tree_growth_bytes: int = 1 << 20
    # All trees together may add this many bytes, or this share of the module's constants if that is more.
    module_growth_bytes: int = 1 << 20
    module_growth_share: float = 0.01
    # Seconds of work for a small input, and a fixed multiple of the time to read a large one.
    work_steps: int = 1 << 33
    work_steps_per_byte: int = 1024
    loop_trips: int = 1 << 24

    # Which rules apply.
    broadcast: bool = True
    widening: bool = True
    view: bool = True
    growth: bool = True
    layout: bool = False

    # Ops that match count as marked `prefold.keep` or `prefold.fold`.
    keep: tuple[Filter, ...] = ()
    fold: tuple[Filter, ...] = ()
    # True folds a tree past the rules, False keeps it, "hoist" sends it to load time, and None leaves it to them.
    control: "Callable[[Candidate], bool | str | None] | None" = None

    # Ops that match count as marked `prefold.hoist`.
    hoist: tuple[Filter, ...] = ()
    # A tree that one of these rules keeps from compile time goes to load time, instead of run time.
    load_time: tuple[str, ...] = ()

    def most_steps(self, input_bytes: int) -> int:
        return self.work_steps + self.work_steps_per_byte * input_bytes


PRESETS = {
    "default": Policy(),
    "small": Policy(largest_result_bytes=0),
    "keep-layout": Policy(layout=True),
    "all": Policy(broadcast=False, widening=False, view=False, growth=False),
}
