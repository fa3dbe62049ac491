"""The command's options. Their destinations are the keywords of `fold_file`."""

import argparse
from functools import partial

from prefold import __version__

_EXAMPLES = """examples:
  prefold model.mlirbc -o folded.mlirbc
  prefold model.mlir -o model.mlir --report decisions.json
  prefold model.mlirbc --policy keep-layout --dry-run
  prefold model.mlirbc -o packed.mlirbc --routines vendor.toml --run-on both
  prefold model.mlir -o packed.mlir --parameters model.safetensors --export-parameters packed.safetensors
  mlir-opt --canonicalize model.mlir | prefold - --mlir-elide-resource-strings-if-larger=64 | less
  prefold test.mlir --split-input-file | FileCheck test.mlir
"""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="prefold",
        usage="prefold INPUT [-o OUTPUT] [options]",
        description="Evaluate the constant parts of an MLIR program at compile time.",
        epilog=_EXAMPLES,
        # Asking the terminal for its width would slow every start.
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, max_help_position=30, width=110),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("input", metavar="INPUT", help="a module as text or bytecode, or - for standard input")
    add("-o", dest="output", help="where to write it (default: standard output)")
    add("--version", action="version", version=f"prefold {__version__}")

    add = parser.add_argument_group("what to fold").add_argument
    passes = "fold,simplify (the default), hoist, eval-globals, resolve-dims, cancel-pairs, narrow"
    add("--passes", metavar="A,B", help=passes)
    add("--policy", metavar="NAME|FILE.toml", help="default, small, keep-layout, all, or a file")
    add("--routines", metavar="FILE.toml", help="a manifest of outside code that calls may be folded with")
    add("--run-on", metavar="host|target|both", help="where routines run (default: their target, if they name one)")

    add = parser.add_argument_group("where weights are").add_argument
    add("--parameters", action="append", metavar="FILE", help="a safetensors file or index, or GGUF; may be repeated")
    add("--export-parameters", metavar="FILE", help="write large weights to this new .safetensors or .gguf pack")
    add("--parameter-scope", metavar="NAME", help="which scope of IREE's named parameters those files hold")
    add("--outline-constants", action="store_true", help="move large inline constants out to resources")
    add("--alignment", type=int, metavar="N", help="least alignment of new resources, a power of two (default: 16)")

    add = parser.add_argument_group("checking").add_argument
    add("--dry-run", action="store_true", help="print what would be folded and why not; write no module")
    add("--report", metavar="FILE", help="write every decision to this .json or .html file")
    add("--verify", action="store_true", help="compute each folded tree again with another engine, and compare")

    add = parser.add_argument_group("environment").add_argument
    add("--jobs", type=int, metavar="N", help="threads to use (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers share this machine's files")
    add("--bindings", metavar="NAMESPACE", help="the MLIR Python bindings to use (default: torch_mlir)")
    add("--depfile", metavar="FILE", help="write a Make rule that names every file that was read")

    _add_mlir_opt_flags(parser)
    return parser


def _add_mlir_opt_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("as in mlir-opt, with one dash or two")
    for name, help in {
        "emit-bytecode": "write bytecode; an output named *.mlirbc implies it",
        "split-input-file": "fold each part between '// -----' markers on its own",
        "allow-unregistered-dialect": "accepted; ops of unknown dialects are always allowed",
        "mlir-print-debuginfo": "print locations in text",
        "mlir-print-op-generic": "print ops in generic form",
        "mlir-elide-resource-strings-if-larger": "leave out of text the resources of over N characters",
    }.items():
        keyword = name.removeprefix("mlir-").replace("-", "_")
        for flag, shown in (f"--{name}", help), (f"-{name}", argparse.SUPPRESS):
            if name.endswith("if-larger"):
                group.add_argument(flag, dest=keyword, type=int, metavar="N", help=shown)
            else:
                group.add_argument(flag, dest=keyword, action="store_true", help=shown)
