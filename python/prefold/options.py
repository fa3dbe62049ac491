"""Checks the options that the file and in-memory interfaces share."""

import os

from prefold_core.analysis.marks import Filter
from prefold_core.formats.resources import alignment_fault
from prefold_core.policy.settings import PRESETS, Policy
from prefold_core.tensors.threads import available_cores
from prefold_passes.fold import Options

Path = str | os.PathLike[str]
RUN_ON = "host", "target", "both"


class UsageError(ValueError):
    """An option's value is wrong, whatever the module."""


def _policy(policy: Policy | Path) -> Policy:
    if isinstance(policy, Policy):
        if not all(isinstance(filter, Filter) for filter in (*policy.keep, *policy.fold)):
            raise UsageError("a policy's keep and fold hold prefold.Filter objects, such as Filter(op='linalg.*')")
        return policy
    name = os.fspath(policy)
    if name in PRESETS:
        return PRESETS[name]
    from prefold_core.formats.toml_file import suggestion
    from prefold_core.policy.file import read_policy

    if not (name.lower().endswith(".toml") or os.path.exists(name)):
        raise UsageError(f"there is no policy '{name}'; {suggestion(name, PRESETS)}")
    return read_policy(name)


def checked_options(
    policy: Policy | Path, alignment: int, routines: Path | None, run_on: str | None, **switches: bool
) -> Options:
    if fault := alignment_fault(alignment):
        raise UsageError(fault)
    if switches.get("verify") and switches.get("dry_run"):
        raise UsageError("a dry run evaluates too little to verify")
    if run_on not in (None, *RUN_ON):
        raise UsageError(f"routines run on {', '.join(RUN_ON)}, not on '{run_on}'")
    if routines is None:
        if run_on:
            raise UsageError("there are no routines to run without a manifest")
        return Options(_policy(policy), alignment, None, None, **switches)
    from prefold_runners.manifest import read_manifest

    return Options(_policy(policy), alignment, read_manifest(os.fspath(routines)), run_on, **switches)


def checked_jobs(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    return jobs or available_cores()
