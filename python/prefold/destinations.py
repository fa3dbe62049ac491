"""The files that a run writes, and the checks that none of them destroys another file of the run."""

import os
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from prefold_core.errors import PrefoldError, UsageError
from prefold_core.formats.output import is_stream
from prefold_core.formats.source import STANDARD_STREAM
from prefold_core.parameters.pack import SUFFIXES
from prefold_core.tensors.memory import OPEN_FILES


def same_file(first: str, second: str) -> bool:
    if STANDARD_STREAM in (first, second):
        return False
    both_exist = os.path.exists(first) and os.path.exists(second)
    return os.path.samefile(first, second) if both_exist else os.path.realpath(first) == os.path.realpath(second)


def replaces_input(output: str, input: str) -> bool:
    return same_file(f"{OPEN_FILES}/0" if input == STANDARD_STREAM else input, output) and not is_stream(output)


class Destinations(NamedTuple):
    module: str
    report: str | None
    pack: str | None
    depfile: str | None

    def check(self, input: str) -> None:
        if self.report is not None and not self.report.endswith((".json", ".html")):
            raise UsageError(f"the report's name must end in .json or .html: {self.report}")
        if self.pack is not None and not self.pack.endswith(SUFFIXES):
            raise UsageError(f"the pack's name must end in {' or '.join(SUFFIXES)}: {self.pack}")
        if self.depfile is not None and self.module == STANDARD_STREAM:
            raise UsageError("a depfile names the output, so that must be a file")
        files = [(noun, path) for noun, path in self._asdict().items() if path is not None and not is_stream(path)]
        for (first, one), (second, other) in combinations([("module", input), *files], 2):
            if first != second and same_file(one, other):
                raise UsageError(f"the {second} would overwrite the {first} {one}")

    def protect(self, inputs: Iterable[str], what: str) -> None:
        for input in inputs:
            for path in self:
                if path is not None and same_file(path, input):
                    raise PrefoldError(
                        f"{path}:0:0", f"this file is {what}, and is never overwritten; choose another name"
                    )
