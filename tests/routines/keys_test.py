"""A changed routine never meets an old pack."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import prefold
from tests.support.builder import blob_text, trailer

T = "tensor<100xi32>"
MODULE = f"""func.func private @pack({T}) -> {T}
func.func @main() -> {T} {{
  %w = arith.constant dense_resource<w> : {T}
  %r = call @pack(%w) : ({T}) -> {T}
  return %r : {T} }}""" + trailer(w=blob_text(np.arange(100, dtype="i4")))
C = {
    "routines.toml": '[routine.pack]\nsources = ["pack.c"]\nflags = ["-DBASE=1"]',
    "pack.c": '#include <stdint.h>\n#include "step.h"\n'
    "void pack(const int32_t *a, int32_t *b) { for (int n = 0; n < 100; ++n) b[n] = 1 * a[n] + STEP + BASE; }",
    "step.h": "#define STEP 1",
}
PYTHON = {
    "routines.toml": '[routine.pack]\npython = "mine:pack"',
    "mine.py": "from other import STEP\ndef pack(a): return 1 * a + STEP",
    "other.py": "STEP = 1",
}


def key_in(folder, files):
    folder.mkdir()
    for name, text in {**files, "in.mlir": MODULE}.items():
        (folder / name).write_text(text)
    pack = folder / "pack.safetensors"
    prefold.fold_file(
        folder / "in.mlir", folder / "out.mlir", routines=folder / "routines.toml", export_parameters=pack
    )
    (key,) = load_file(pack)
    return key


@pytest.mark.parametrize(("files", "parts"), [(C, list(C)), (PYTHON, ["mine.py", "other.py"])], ids=["C", "Python"])
def test_a_key_covers_the_code_and_not_its_folder(tmp_path, files, parts):
    first = key_in(tmp_path / "first", files)
    assert key_in(tmp_path / "moved", files) == first
    changes = {
        part: files[part].replace("1 *", "2 *") if "1 *" in files[part] else files[part].replace("1", "2")
        for part in parts
    }
    keys = {key_in(tmp_path / f"with {part}", files | {part: text}) for part, text in changes.items()}
    assert len(keys - {first}) == len(parts)
