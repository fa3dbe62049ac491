"""Checks the options that the file and in-memory interfaces share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from prefold.settings import FilePath, PassSettings
from prefold_core.analysis.marks import Filter
from prefold_core.errors import UsageError
from prefold_core.formats.resources import alignment_fault
from prefold_core.parameters.archive import Archive
from prefold_core.policy.settings import PRESETS, RULES, Policy
from prefold_core.rewrite.storage import Storage
from prefold_core.workers.threads import available_cores
from prefold_passes.driver import PASSES
from prefold_passes.options import Options

if TYPE_CHECKING:
    from prefold_runners.manifest import Manifest

RUN_ON = "host", "target", "both"


def policy_file(policy: Policy | FilePath) -> FilePath | None:
    return None if isinstance(policy, Policy) or os.fspath(policy) in PRESETS else policy


def _policy(policy: Policy | FilePath) -> Policy:
    if isinstance(policy, Policy):
        if not all(isinstance(filter, Filter) for filter in (*policy.keep, *policy.hoist, *policy.fold)):
            raise UsageError(
                "a policy's keep, hoist and fold hold prefold.Filter objects, such as Filter(op='linalg.*')"
            )
        if isinstance(policy.load_time, str) or not set(policy.load_time) <= set(RULES):
            raise UsageError(f"a policy's load_time is a tuple of some of {', '.join(RULES)}")
        return policy
    name = os.fspath(policy)
    if policy_file(name) is None:
        return PRESETS[name]
    from prefold_core.formats.toml_file import suggestion
    from prefold_core.policy.file import read_policy

    if not (name.lower().endswith(".toml") or os.path.exists(name)):
        raise UsageError(f"there is no policy '{name}'; {suggestion(name, PRESETS)}")
    return read_policy(name)


def _passes(passes: str | Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() for name in passes.split(",") if name.strip()] if isinstance(passes, str) else passes
    for name in names:
        if name not in PASSES:
            from prefold_core.formats.toml_file import suggestion

            raise UsageError(f"there is no pass '{name}'; {suggestion(str(name), PASSES)}")
    return tuple(names)


def checked_options(settings: PassSettings, dry_run: bool, drawings: bool) -> Options:
    if fault := alignment_fault(settings.alignment):
        raise UsageError(fault)
    if settings.verify and dry_run:
        raise UsageError("a dry run evaluates too little to verify")
    if settings.outline_constants and settings.inline_constants:
        raise UsageError("large constants can be outlined or inlined, but not both")
    if settings.run_on not in (None, *RUN_ON):
        raise UsageError(f"routines run on {', '.join(RUN_ON)}, not on '{settings.run_on}'")
    if settings.run_on and settings.routines is None:
        raise UsageError("there are no routines to run without a manifest")
    storage = Storage.RESOURCES if settings.outline_constants else Storage.INLINE if settings.inline_constants else None
    return Options(
        _passes(settings.passes),
        _policy(settings.policy),
        settings.alignment,
        storage,
        None if settings.routines is None else _manifest(settings.routines),
        settings.run_on,
        settings.verify,
        dry_run,
        drawings,
    )


def _manifest(path: FilePath) -> "Manifest":
    from prefold_runners.manifest import read_manifest

    return read_manifest(os.fspath(path))


def mounted(parameters: FilePath | Sequence[FilePath]) -> Archive | None:
    paths = [parameters] if isinstance(parameters, str | os.PathLike) else parameters
    if not paths:
        return None
    from prefold_core.parameters.mounting import mount

    return mount(os.fspath(path) for path in paths)


def checked_jobs(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be at least 1")
    return jobs or available_cores()
