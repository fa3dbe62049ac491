"""Times prefold beside `cp`, IREE and ONNX Runtime, or its kernels beside memcpy and torch."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark import archives, cluster, graphs, inference, inline, modules, routines
from benchmark.catalogue import MODELS, WORKLOADS
from benchmark.peers import Peers


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("inputs", nargs="*", metavar="MODULE", help=f"a file, or a model to export: {', '.join(MODELS)}")
    add("--peers", type=Path, default=Path(sys.executable), metavar="PYTHON", help="a Python with prefold[bench]")
    add("--text", action="store_true", help="export models as text instead of bytecode")
    add("--inference", action="store_true", help="time the models themselves, unfolded and under each preset")
    add("--kernels", action="store_true", help="time the kernels on one thread")
    add("--numerics", action="store_true", help="time a quantisation and an adapter merge beside NumPy")
    add("--routines", action="store_true", help="time what prefold adds to a packing routine's own time")
    add("--archives", action="store_true", help="time the repacking of archives of up to 8 GB beside cp")
    add("--cluster", action="store_true", help="time a compute-heavy fold on one and two Dask workers")
    add("--graphs", action="store_true", help="time modules of ten lines to 100,000 ops, and resolve-dims")
    add("--inline", action="store_true", help="time 200 MB and 2 GB of StableHLO text with inline weights")
    add("--runs", type=int, default=5, help="timed runs of each tool, after one to warm up (default: 5)")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    add("--exports", type=Path, default=cache / "prefold" / "models", metavar="FOLDER", help="where exports are kept")
    return parser


def main() -> None:
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    parser = _parser()
    options = parser.parse_args()
    suites = [
        suite for suite in (routines, archives, cluster, graphs) if getattr(options, suite.__name__.rpartition(".")[2])
    ]
    if not (options.inputs or options.kernels or options.numerics or options.inline or suites) or options.runs < 1:
        parser.error("give a module or an option that names what to time, and at least one run")
    if missing := [name for name in options.inputs if name not in MODELS and not Path(name).is_file()]:
        parser.error(f"{missing[0]} is neither a file nor a known model")
    if not options.peers.is_file():
        parser.error(f"there is no Python at {options.peers}")

    peers = Peers(options.peers)
    for name in options.inputs:
        module = Path(name) if Path(name).is_file() else peers.export(name, options.exports, options.text)
        (inference if options.inference else modules).compare(module, peers, options.runs)
    for name in WORKLOADS if options.numerics else ():
        script = [sys.executable, "-m", "benchmark.workloads", name]
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*script, "write", folder], check=True)
            modules.compare(Path(folder, f"{name}.mlirbc"), peers, options.runs, {"NumPy": [*script, "numpy", folder]})
    for suite in suites:
        suite.compare(options.runs)
    if options.inline:
        inline.compare(peers, options.runs)
    if options.kernels:
        peers.run("benchmark.kernels", str(options.runs), with_prefold=True)


if __name__ == "__main__":
    main()
