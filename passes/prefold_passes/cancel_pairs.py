"""The cancel-pairs pass: carry a value across a region's boundary as it is, instead of converted there and back."""

from prefold_core.analysis.webs import Web, connected_channels
from prefold_core.evaluate.inverses import Inverses
from prefold_core.ir.steps import StepReader
from prefold_core.rewrite.dead_ops import sweep
from prefold_core.rewrite.pairs import Canceller
from prefold_passes.job import Job


def run(job: Job) -> bool:
    program, changed = job.program, False
    inverses = Inverses(program, job.types, job.workspace)
    while True:
        canceller, cancelled = Canceller(StepReader(program.bindings, job.types), inverses.undoes, job.is_held), 0
        for channels in list(connected_channels(program.module.operation)):
            if canceller.cancel(Web.of(channels)):
                cancelled += 1
            elif len(channels) > 1:
                cancelled += sum(canceller.cancel(Web.of([channel])) for channel in channels)
        if not cancelled:
            return changed
        sweep(program, job.types, canceller.leftovers, ())
        job.rewrites["cancel-pairs"] += cancelled
        changed = True
