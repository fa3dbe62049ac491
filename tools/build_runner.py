"""`build_runner TARGET FILE.tar` builds a target's runner and C library, and packs them as a cache for routines."""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

from prefold_runners.build import Builder
from prefold_runners.faults import Fault
from prefold_runners.manifest import Code
from prefold_runners.targets import BUILT_IN

_NO_ROUTINE = '#include "runner.h"\nvoid prefold_call(prefold_slot *slots) { (void)slots; }\n'


def main(target: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as cache, tarfile.open(output, "w") as archive:
        os.environ["PREFOLD_CACHE"] = cache
        os.environ.pop("ZIG_GLOBAL_CACHE_DIR", None)
        try:
            Builder(target, BUILT_IN[target], Path(cache)).runner(Code(), _NO_ROUTINE, "", 64, allocates=True)
        except Fault as fault:
            sys.exit(f"error: the runner for {target} {fault}")
        archive.add(cache, ".")


if __name__ == "__main__":
    main(*sys.argv[1:])
