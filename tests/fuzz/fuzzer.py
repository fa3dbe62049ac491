"""`fuzzer TARGET [libFuzzer's flags]` fuzzes one of the targets below with atheris, which guides it by coverage."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

# The sanitizer's library has stubs for the coverage hooks, which would hide libFuzzer's own.
_PRELOADED = os.environ.get("LD_PRELOAD", "")
if "asan" in _PRELOADED and "with_fuzzer" not in _PRELOADED:
    library = Path(atheris.path(), "ubsan_with_fuzzer.so")
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    os.execve(
        sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": f"{library} {_PRELOADED}", "ASAN_OPTIONS": options}
    )

with atheris.instrument_imports(include=["prefold_core.formats", "prefold_core.tensors"]):
    from tests.fuzz import layout_target, reader_targets

TARGETS = {
    "trailer": (reader_targets.check_text, reader_targets.text_seeds),
    "container": (reader_targets.check_bytecode, reader_targets.bytecode_seeds),
    "layouts": (layout_target.check, layout_target.seeds),
}

check, seeds = TARGETS[sys.argv[1]]
corpus = Path(tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR")))
for number, seed in enumerate(seeds()):
    (corpus / str(number)).write_bytes(seed)
atheris.Setup([sys.argv[0], "-timeout=20", *sys.argv[2:], str(corpus)], check)
atheris.Fuzz()
