"""What the passes are told."""

from typing import TYPE_CHECKING, NamedTuple

from prefold_core.policy.settings import Policy
from prefold_core.rewrite.storage import Storage

if TYPE_CHECKING:
    from prefold_runners.manifest import Manifest


class Options(NamedTuple):
    passes: tuple[str, ...]
    policy: Policy
    alignment: int
    storage: Storage | None  # of all large constants; None leaves them be, and stores results as the input does
    manifest: "Manifest | None"
    run_on: str | None
    verify: bool
    dry_run: bool  # decide one round, evaluate nothing large, and change nothing
    drawings: bool  # describe each tree's graph too
