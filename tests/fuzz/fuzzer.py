"""`fuzzer TARGET [libFuzzer's flags]` fuzzes one of the targets below with atheris, which guides it by coverage."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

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
