"""Folds the modules of one input file into outputs that are not yet in place."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from prefold.destinations import Destinations
from prefold.report import Report, merged
from prefold_core.errors import PrefoldError
from prefold_core.formats.output import Outputs
from prefold_core.formats.source import SPLIT_MARKER, Source
from prefold_core.ir.bindings import Bindings
from prefold_core.ir.containment import Containment
from prefold_core.ir.parameters import Parameters
from prefold_core.ir.program import Program
from prefold_core.ir.reading import read_program
from prefold_core.ir.writing import Printing, write_as_bytecode, write_as_text
from prefold_core.tensors.stream import write_at
from prefold_core.tensors.workspace import Workspace
from prefold_passes.driver import run_passes
from prefold_passes.options import Options


class Run(NamedTuple):
    bindings: Bindings
    options: Options
    new_parameters: Callable[[], Parameters]
    containment: Containment
    workspace: Workspace
    outputs: Outputs
    to: Destinations
    printing: Printing | None  # None for bytecode

    @contextmanager
    def _folded(self, source: Source) -> Iterator[tuple[Program, Report]]:
        with self.bindings.context():
            program = read_program(self.bindings, source, self.containment)
            program.parameters = self.new_parameters()
            yield program, Report(*run_passes(program, self.options, self.workspace))

    def whole(self, source: Source) -> Report:
        with self._folded(source) as (program, report):
            if self.options.dry_run:
                return report
            if self.to.pack is not None:
                from prefold_passes.export import exported

                pieces = exported(program, self.options, self.to.pack)
                with self.outputs.file(self.to.pack) as descriptor:
                    pieces.write(descriptor, self.workspace)
            with self.outputs.file(self.to.module, last=True) as descriptor:
                if self.printing:
                    write_as_text(program, descriptor, self.workspace, self.printing)
                else:
                    write_as_bytecode(program, descriptor, self.workspace)
            return report._replace(warnings=tuple(program.warnings))

    def parts(self, source: Source) -> tuple[Report, PrefoldError | None]:
        """A part that fails is left empty. The error tells of all that did."""
        assert self.printing
        reports, failures = [], []
        with self.outputs.file(os.devnull if self.options.dry_run else self.to.module, last=True) as descriptor:
            for number, part in enumerate(source.parts()):
                write_at(descriptor, SPLIT_MARKER + b"\n" if number else b"", os.fstat(descriptor).st_size)
                try:
                    with self._folded(part) as (program, report):
                        if not self.options.dry_run:
                            write_as_text(program, descriptor, self.workspace, self.printing)
                        reports.append(report._replace(warnings=tuple(program.warnings)))
                except PrefoldError as error:
                    failures.append(error)
        causes = [first.cause for first in failures[:1]] + list(map(str, failures[1:]))
        return merged(reports), PrefoldError(failures[0].place, "\n".join(causes)) if failures else None

    def write_report(self, report: Report, name: str) -> None:
        if self.to.report is not None:
            with self.outputs.file(self.to.report) as descriptor:
                text = report.to_html(name) if self.options.drawings else report.to_json()
                write_at(descriptor, text.encode(errors="backslashreplace"), 0)

    def write_depfile(self, inputs: Sequence[str]) -> None:
        if self.to.depfile is None or self.options.dry_run:
            return
        from prefold_core.formats.depfile import make_rule

        if self.options.manifest:
            from prefold_runners.dependencies import files_behind

            inputs = [*inputs, *files_behind(self.options.manifest, self.options.run_on)]
        files = (path for path in inputs if os.path.isfile(path) and path != "/dev/stdin")
        with self.outputs.file(self.to.depfile) as descriptor:
            write_at(descriptor, make_rule(self.to.module, files), 0)
