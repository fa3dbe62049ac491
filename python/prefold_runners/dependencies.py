"""The files that a manifest's routines are made from."""

from collections.abc import Iterator
from contextlib import suppress
from modulefinder import ModuleFinder

from prefold_runners.build import Builder
from prefold_runners.faults import Fault
from prefold_runners.manifest import Manifest
from prefold_runners.targets import HOST


def files_behind(manifest: Manifest, run_on: str | None) -> Iterator[str]:
    folder, builders = manifest.folder, dict[str, Builder]()
    yield from manifest.files
    for entry in manifest.entries:
        # A routine that cannot be built was not called either, until one of its own files changes.
        with suppress(Fault, ImportError, SyntaxError):
            for target in entry.targets(run_on):
                code = entry.host_code if target == HOST else entry.code
                if code.python:
                    (finder := ModuleFinder([str(folder)])).import_hook(code.python.partition(":")[0])
                    yield from filter(None, (vars(module)["__file__"] for module in finder.modules.values()))
                builder = builders.setdefault(target, Builder(target, manifest.targets[target], folder))
                yield from map(str, builder.headers(code, entry.index_bits))
