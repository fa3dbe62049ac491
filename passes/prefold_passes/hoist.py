"""The hoist pass: move the trees that would fold into an initializer, and evaluate nothing."""

from prefold_core.errors import Refusal
from prefold_core.ir.bindings import Operation
from prefold_core.policy.cut import Cutter
from prefold_core.policy.timing import Bounds, load_time_bounds
from prefold_core.rewrite.budget import spent_bytes
from prefold_passes.decisions import Describer
from prefold_passes.job import Job
from prefold_passes.load_time import LoadTime


def run(job: Job) -> bool:
    program, options, changed = job.program, job.options, False
    opaque: dict[Operation, Refusal] = {}
    while True:
        plan = job.plan(opaque, assume_data=True)
        load_time = LoadTime(program, plan)
        barred = load_time_bounds(plan.graph)
        while True:
            cut = Cutter(plan.graph, plan.measures, options.policy, program.name, Bounds(barred)).choose(
                plan.failures, spent_bytes(program)
            )
            trees = {node: values for node, values in cut.folded.items() if values and not node.at_load}
            obstacles = {node: why for node in trees if (why := load_time.obstacle(node))}
            if not obstacles:
                break
            barred |= obstacles

        sent = load_time.chosen(cut, options.policy)
        job.record("hoist", Describer(program, plan, {}, options.drawings).hoisting(cut))
        closed = cut.closed_regions()
        if options.dry_run or not (trees or sent or closed):
            return changed
        opaque |= closed
        if trees or sent:
            load_time.move(dict(reversed(trees.items())) or sent, for_good=not trees)
            changed, opaque = True, {}
