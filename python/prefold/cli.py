"""The `prefold` command: its process, signals and exit status."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from prefold.settings import FileSettings

_CRASHED = "MLIR or prefold crashed on this module, or ran out of memory; no file was changed"


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, frame: object) -> NoReturn:
    raise _Interrupted(number)


def _say(message: object) -> None:
    with suppress(OSError):  # the status tells the rest
        print(message, file=sys.stderr, flush=True)


def _fold(settings: "FileSettings") -> None:
    # NumPy loads a fifth faster from here than from deep inside other imports.
    import numpy  # noqa: F401

    from prefold.pipeline import fold_file_within
    from prefold.progress import ProgressBar
    from prefold_core.errors import PrefoldError
    from prefold_core.formats.output import output_file
    from prefold_core.formats.source import STANDARD_STREAM
    from prefold_core.ir.containment import CrashHandler
    from prefold_core.tensors.stream import write_at
    from prefold_core.workers.progress import watcher

    crashed = PrefoldError(f"{settings.input}:0:0", _CRASHED)
    handler = None if os.environ.get("PYTHONFAULTHANDLER") else CrashHandler(crashed)
    if sys.stderr.isatty():
        watcher.set(ProgressBar(sys.stderr))
    if settings.scheduler:  # its unfinished files do have names
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
            signal.signal(number, _interrupt)
    report = fold_file_within(handler, settings)
    if settings.dry_run:
        with output_file(STANDARD_STREAM) as descriptor:
            write_at(descriptor, report.to_table().encode(errors="backslashreplace"), 0)
    for warning in report.warnings:
        _say(warning)
    _say(f"prefold{' (dry run)' if settings.dry_run else ''}: {report}")


def _run() -> int:
    from prefold.arguments import make_parser, settings_from
    from prefold_core.errors import PrefoldError, UsageError
    from prefold_core.workers.machine import shortages_as_errors

    parser = make_parser()
    settings = settings_from(parser.parse_args())
    try:
        with shortages_as_errors(f"{settings.input}:0:0"):
            _fold(settings)
    except UsageError as error:
        parser.error(str(error))
    except PrefoldError as error:
        _say(error)
        os._exit(1)  # damaged input may have corrupted what MLIR would free
    except _Interrupted as interrupt:
        return 128 + int(interrupt.args[0])
    return 0


def _hold_closed_streams() -> None:
    """So that no file takes their descriptors. Each is opened the wrong way round, so using it still fails."""
    for name, access, mode in ("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_RDONLY, "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def main() -> NoReturn:
    # Python's handler would wait for MLIR to return. Ending at once is safe: unfinished files have no name.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _hold_closed_streams()
    # prefold runs its own threads, and the collector would only rescan objects that live until the end.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    # Every file is closed when it returns, and taking LLVM down in order is slow.
    os._exit(_run())
