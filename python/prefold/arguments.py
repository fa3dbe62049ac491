"""The command's parser, which is made from the fields of FileSettings."""

import argparse
from dataclasses import fields
from functools import partial
from typing import Any

from prefold import __version__
from prefold.settings import AS_IN_MLIR_OPT, GROUPS, FileSettings, Flag

_IGNORED = "allow_unregistered_dialect"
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

    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    for setting in fields(FileSettings):
        if flag := setting.metadata.get("flag"):
            _add_flag(groups[flag.group], setting.name, flag)
    ignored = Flag(AS_IN_MLIR_OPT, "accepted; ops of unknown dialects are always allowed")
    _add_flag(groups[AS_IN_MLIR_OPT], _IGNORED, ignored)
    return parser


def settings_from(parsed: argparse.Namespace) -> FileSettings:
    return FileSettings(**{name: value for name, value in vars(parsed).items() if name != _IGNORED})


def _add_flag(group: Any, name: str, flag: Flag) -> None:
    how: dict[str, object] = {"action": "store_true"}
    if flag.metavar:
        action, type = "append" if flag.repeats else "store", int if flag.metavar == "N" else str
        how = {"action": action, "type": type, "metavar": flag.metavar}
    spelling = flag.prefix + name.replace("_", "-")
    group.add_argument(f"--{spelling}", dest=name, help=flag.help, **how)
    if flag.group == AS_IN_MLIR_OPT:
        group.add_argument(f"-{spelling}", dest=name, help=argparse.SUPPRESS, **how)
