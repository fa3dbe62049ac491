"""The files that a manifest's routines are made from."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from modulefinder import ModuleFinder
from pathlib import Path

from prefold_runners.build import Builder, file_digest
from prefold_runners.faults import Fault
from prefold_runners.manifest import Code, Entry, Manifest


def files_behind(manifest: Manifest, run_on: str | None) -> Iterator[str]:
    builders = dict[str, Builder]()
    yield from manifest.files
    for entry in manifest.entries:
        # A routine that cannot be built was not called either, until one of its own files changes.
        with suppress(Fault, ImportError, SyntaxError):
            for target in entry.targets(run_on):
                builder = builders.setdefault(target, Builder(target, manifest.targets[target], manifest.folder))
                yield from _modules(entry.code_for(target), manifest.folder)
                yield from (str(path) for path, _ in builder.headers(entry.code_for(target), entry.index_bits))


def fingerprint(manifest: Manifest, entry: Entry, run_on: str | None) -> str:
    """A digest of all that decides a routine's results. No path counts, nor what only the machine provides."""
    target, folder = entry.targets(run_on)[-1], manifest.folder
    code, machine = entry.code_for(target), manifest.targets[target]
    files = [folder / name for name in (*code.sources, *code.objects, *code.link_flags)]
    headers = Builder(target, machine, folder).headers(code, entry.index_bits)
    files += [path for path, is_of_system in headers if not is_of_system]
    if code.python:
        files += map(Path, _installed_module(code, folder))
        with suppress(ImportError, SyntaxError):  # it lies outside the folder
            files += map(Path, _modules(code, folder))
    contents = sorted({file_digest(path) for path in files if path.is_file()})
    how = entry.symbol, entry.abi, entry.index_bits, entry.zeroed_outputs, entry.attributes, target, machine.flags
    return hashlib.sha256(ascii((how, code.python, code.flags, code.link_flags, contents)).encode()).hexdigest()


def _modules(code: Code, folder: Path) -> list[str]:
    """The Python files in the folder that the routine imports."""
    if not code.python:
        return []
    (finder := ModuleFinder([str(folder)])).import_hook(code.python.partition(":")[0])
    return list(filter(None, (vars(module)["__file__"] for module in finder.modules.values())))


def _installed_module(code: Code, folder: Path) -> list[str]:
    """The file that defines the function, wherever it is. Nothing is imported."""
    spec, path = None, [str(folder), *sys.path]
    for part in code.python.partition(":")[0].split("."):
        spec = PathFinder.find_spec(part, path)
        path = list(spec.submodule_search_locations or ()) if spec else []
    return [spec.origin] if spec and spec.origin else []
