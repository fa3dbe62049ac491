"""Cross-compiled routines under qemu."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ziglang

import prefold
from tests.support.builder import Builder, random_bits
from tests.support.folding import Output, fold
from tests.support.routines import CIFACE, TILE, call, declare, module, tile, tile_manifest

TARGETS = ["hexagon", "aarch64", "arm", "riscv64", "s390x"]


def one_call(folder, code, target, element="i8", **options):
    b = Builder()
    w = b.resource(np.arange(-100, 200).astype("i1"))
    results = call(b, "f", [w], w.array.astype(f"i{int(element[1:]) // 8}"))
    manifest = declare(folder, f'[routine.f]\nsources = ["f.c"]\ntarget = "{target}"', f_c=code)
    return fold(folder, module(b, *results), routines=manifest, **options)


@pytest.mark.parametrize("target", TARGETS)
def test_tiling_matches_numpy_and_the_host(tmp_path, target):
    b = Builder()
    values = [tile(b, b.resource(random_bits((24, 40), element))) for element in ("i8", "bf16", "f32")]
    manifest = declare(tmp_path, tile_manifest(f'target = "{target}"'), tile_c=TILE)
    fold(tmp_path, module(b, *values), routines=manifest, run_on="both").assert_returns(*(v.array for v in values))


@pytest.mark.parametrize(("target", "index_bits"), [*((target, 64) for target in TARGETS), ("hexagon", 32)])
def test_descriptors_and_arithmetic(tmp_path, target, index_bits):
    b = Builder()
    w = b.resource(random_bits((9, 31), "i32") >> 8)
    values = call(b, "f", [w, np.int16(-3)], w.array.T * -3, w.array[0].sum(dtype="i8"))
    settings = f'abi = "ciface"\ntarget = "{target}"\nindex_bits = {index_bits}'
    manifest = declare(tmp_path, f'[routine.f]\nsources = ["f.c"]\n{settings}', f_c=CIFACE)
    fold(tmp_path, module(b, *values), routines=manifest).assert_returns(*(v.array for v in values))


def test_the_sign_of_char_is_caught_by_running_on_both(tmp_path):
    code = "void f(const char *from, int *to) { for (int n = 0; n < 300; ++n) to[n] = from[n]; }"
    unsigned = np.arange(-100, 200).astype("u1").astype("i4")
    one_call(tmp_path, code, "hexagon", "i32").assert_returns(unsigned)
    (tmp_path / "out.mlir").unlink()
    manifest = tmp_path / "routines.toml"
    manifest.write_text(manifest.read_text() + '\nhost.flags = ["-fsigned-char"]')
    message = r"'f' on hexagon gives 0x0000009C for element \[0\] of result 0 .* on the host it gives 0xFFFFFF9C"
    with pytest.raises(prefold.PrefoldError, match=message):
        prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir", routines=manifest, run_on="both")
    assert not (tmp_path / "out.mlir").exists()


@pytest.mark.parametrize("target", ["hexagon", "s390x"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("*(volatile char *)from = 1;", "wrote into operand 0"),
        ("to[300] = 0;", "went past the end of result 0"),
        ("to[200000] = 0;", "went past the end of result 0"),
        ("*(volatile char *)8 = 1;", "crashed"),
    ],
)
def test_faults_under_emulation(tmp_path, target, fault, message):
    code = f"void f(const char *from, char *to) {{ __builtin_memcpy(to, from, 300); {fault} }}"
    with pytest.raises(prefold.PrefoldError, match=f"'f' on {target} {message}"):
        one_call(tmp_path, code, target)


def test_the_hvx_example(tmp_path):
    folder, output = Path("examples/hvx_packer"), tmp_path / "out.mlir"
    prefold.fold_file(
        folder / "model.mlir", output, routines=folder / "routines.toml", run_on="both", outline_constants=True
    )
    weights = (7 * np.arange(64)[:, None] + np.arange(256)).astype("i1")
    assert list(Output(output).blobs.values()) == [weights.reshape(2, 32, 64, 4).transpose(0, 2, 1, 3).tobytes()]
    assert "pack_weights" not in output.read_text()


def test_an_object_built_for_bare_metal_hexagon_links_in(tmp_path):
    b = Builder()
    value = tile(b, b.resource(random_bits((8, 64), "i8")))
    manifest = '[routine.tile1]\nobjects = ["tile.o"]\ntarget = "hexagon"\nhost.sources = ["tile.c"]'
    manifest = declare(tmp_path, manifest, tile_c=TILE)
    compiler = [sys.executable, "-m", "ziglang", "clang", "--target=hexagon-unknown-elf", "-mv67", "-ffreestanding"]
    headers = Path(ziglang.__path__[0], "lib/include")
    subprocess.run([*compiler, f"-I{headers}", "-O2", "-G0", "-c", "tile.c"], cwd=tmp_path, check=True)
    fold(tmp_path, module(b, value), routines=manifest, run_on="both").assert_returns(value.array)
