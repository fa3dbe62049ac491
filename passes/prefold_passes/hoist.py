"""The hoist pass: move the trees that would fold into an initializer, and evaluate nothing."""

from prefold_core.errors import Refusal
from prefold_core.planning.plan import Plan
from prefold_core.policy.cut import Cut
from prefold_core.policy.timing import Bounds, load_time_bounds
from prefold_core.rewrite.budget import spent_bytes
from prefold_core.transforms.load_time.choice import LoadTime
from prefold_core.transforms.load_time.hoisting import hoist
from prefold_passes.decision import cutter_for
from prefold_passes.description import Describer
from prefold_passes.state import PassState


def run(state: PassState) -> bool:
    options, changed = state.options, False
    closed: dict[int, Refusal] = {}
    while True:
        plan = state.plan(closed, assumes_data=True)
        load_time = LoadTime(plan)
        sent, cut = load_time.chosen(_cut_that_can_move(state, plan, load_time), options.policy)
        state.journal.record("hoist", Describer(plan, cut, {}, options.drawings).hoisting())
        trees, newly_closed = load_time.movable(cut), cut.closed_regions(plan.graph)
        if options.dry_run or not (trees or sent or newly_closed):
            return changed
        closed |= newly_closed
        if trees or sent:
            hoist(plan, trees or sent, for_good=not trees)
            changed, closed = True, {}


def _cut_that_can_move(state: PassState, plan: Plan, load_time: LoadTime) -> Cut:
    """A tree that cannot go to load time is kept, and the cut is chosen again."""
    barred = load_time_bounds(plan.graph)
    while True:
        cut = cutter_for(plan, state.options.policy, Bounds(barred)).choose(plan.failures, spent_bytes(state.program))
        obstacles = {tree.root: why for tree in load_time.movable(cut) if (why := load_time.obstacle(tree.root))}
        if not obstacles:
            return cut
        barred |= obstacles
