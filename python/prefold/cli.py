"""The `prefold` command."""

import argparse
import gc
import os
import signal
import sys
from typing import NoReturn

_EXAMPLES = """examples:
  prefold model.mlirbc -o folded.mlirbc
  prefold model.mlir -o model.mlir --report decisions.json
  prefold model.mlirbc --policy keep-layout --dry-run
  prefold model.mlirbc -o packed.mlirbc --routines vendor.toml --run-on both
  prefold model.mlir -o packed.mlir --parameters model.safetensors --export-parameters packed.safetensors
  mlir-opt --canonicalize model.mlir | prefold - | less
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="prefold",
        description="Evaluate the constant parts of an MLIR program at compile time.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a module as text or bytecode, or - for standard input")
    add("-o", dest="output", default="-", help="where to write it (default: standard output)")
    add("--emit-bytecode", action="store_true", help="write bytecode; an output named *.mlirbc implies it")
    add("--mlir-print-debuginfo", dest="print_debuginfo", action="store_true", help="print locations in text")
    add(
        "--passes",
        metavar="A,B",
        help="fold,simplify (the default), hoist, eval-globals, resolve-dims, cancel-pairs, narrow",
    )
    add("--policy", metavar="NAME|FILE.toml", help="default, small, keep-layout, all, or a file")
    add("--routines", metavar="FILE.toml", help="a manifest of outside code that calls may be folded with")
    add("--run-on", metavar="host|target|both", help="where routines run (default: their target, if they name one)")
    add("--parameters", action="append", metavar="FILE", help="a safetensors file or index, or GGUF; may be repeated")
    add("--export-parameters", metavar="FILE", help="write large weights to this new .safetensors or .gguf pack")
    add("--parameter-scope", metavar="NAME", help="which scope of IREE's named parameters those files hold")
    add("--dry-run", action="store_true", help="print what would be folded and why not; write no module")
    add("--outline-constants", action="store_true", help="move large inline constants out to resources")
    add("--verify", action="store_true", help="compute each folded tree again with another engine, and compare")
    add("--report", metavar="FILE", help="write every decision to this .json or .html file")
    add("--alignment", type=int, metavar="N", help="least alignment of new resources, a power of two (default: 16)")
    add("--jobs", type=int, metavar="N", help="threads to use (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share this machine's files")
    add("--bindings", metavar="NAMESPACE", help="the MLIR Python bindings to use (default: torch_mlir)")
    return parser


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, frame: object) -> NoReturn:
    raise _Interrupted(number)


def _run() -> int:
    parser = _parser()
    options = vars(parser.parse_args())

    from prefold.options import UsageError
    from prefold.pipeline import fold_file
    from prefold.progress import ProgressBar
    from prefold_core.errors import PrefoldError
    from prefold_core.formats.output import output_file
    from prefold_core.formats.source import STANDARD_STREAM
    from prefold_core.ir.bindings import DEFAULT_NAMESPACE, load_bindings
    from prefold_core.tensors.progress import watcher
    from prefold_core.tensors.stream import write_at

    try:
        load_bindings(options.get("bindings", DEFAULT_NAMESPACE)).skip_op_classes()
        if sys.stderr.isatty():
            watcher.set(ProgressBar(sys.stderr))
        if "scheduler" in options:  # its unfinished files do have names
            for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
                signal.signal(number, _interrupt)
        report = fold_file(**options)
        if options.get("dry_run"):
            with output_file(STANDARD_STREAM) as descriptor:
                write_at(descriptor, report.to_table().encode(errors="backslashreplace"), 0)
        print(f"prefold{' (dry run)' if options.get('dry_run') else ''}: {report}", file=sys.stderr)
    except UsageError as error:
        parser.error(str(error))
    except PrefoldError as error:
        print(error, file=sys.stderr)
        return 1
    except _Interrupted as interrupt:
        return 128 + int(interrupt.args[0])
    except MemoryError:
        print(f"{options['input']}:0:0: error: out of memory", file=sys.stderr)
        return 1
    return 0


def main() -> NoReturn:
    # `bazel run` starts the command in its runfiles.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    # prefold runs its own threads, and the collector would only rescan objects that live until the end.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    # Python's handler would wait for MLIR to return. Ending at once is safe: unfinished files have no name.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    status = _run()
    sys.stderr.flush()
    # Every file is closed by now, and taking LLVM down in order is slow.
    os._exit(status)
