"""What the passes are told."""

from typing import TYPE_CHECKING, NamedTuple

from prefold_core.policy.settings import Policy

if TYPE_CHECKING:
    from prefold_runners.manifest import Manifest


class Options(NamedTuple):
    passes: tuple[str, ...]
    policy: Policy
    alignment: int
    manifest: "Manifest | None"
    run_on: str | None
    verify: bool = False
    outline_constants: bool = False
    dry_run: bool = False  # decide one round, evaluate nothing large, and change nothing
    drawings: bool = False  # describe each tree's graph too
