"""The cancel-pairs pass: carry a value across a region's boundary as it is, instead of converted there and back."""

from prefold_core.rewrite.dead_ops import sweep
from prefold_core.transforms.pairs.cancelling import Canceller
from prefold_core.transforms.pairs.inverses import Inverses
from prefold_core.transforms.pairs.webs import Web, connected_channels
from prefold_passes.state import PassState


def run(state: PassState) -> bool:
    program, changed, inverses = state.program, False, Inverses(state.inspector, state.workspace)
    while True:
        canceller, cancelled = Canceller(state.inspector.steps, inverses.undoes, state.marks.keeps), 0
        for channels in list(connected_channels(program.module.operation)):
            if canceller.cancel(Web.of(channels)):
                cancelled += 1
            elif len(channels) > 1:
                cancelled += sum(canceller.cancel(Web.of([channel])) for channel in channels)
        if not cancelled:
            return changed
        sweep(state.inspector, canceller.leftovers)
        state.rewrites["cancel-pairs"] += cancelled
        changed = True
