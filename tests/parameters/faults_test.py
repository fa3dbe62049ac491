"""Bad archives give a clear error, and a failed export changes nothing."""

import json
import os
import struct

import numpy as np
import pytest

import prefold
from tests.support.archives import FORMATS, save
from tests.support.structured import normal
from tests.support.weights import GlobalsBuilder

W = normal((20, 30))


@pytest.fixture
def attempt(tmp_path):
    """Exports over an earlier pair. Gives the message, having checked that the folder is as it was."""
    b = GlobalsBuilder()
    (tmp_path / "in.mlir").write_text(b.text(b.transpose(b.extern("weight", W))))
    for name in "out.mlir", "pack.gguf":
        (tmp_path / name).write_text("earlier")

    def attempt(archive, pack="pack.gguf", output="out.mlir"):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(prefold.PrefoldError) as raised:
            prefold.fold_file(
                tmp_path / "in.mlir", tmp_path / output, parameters=archive, export_parameters=tmp_path / pack
            )
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return str(raised.value)

    return attempt


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": W}, "in.mlir:1:1: error: there is no parameter 'weight' in"),
        ({"weights": W}, "did you mean 'weights'?"),
        ({"weight": W.T.copy()}, "'weight' is tensor<20x30xf32> here, but 30x20xf32 in"),
        ({"weight": W.view(np.int32)}, "but 20x30xi32 in"),
    ],
)
def test_a_parameter_that_does_not_fit(tmp_path, attempt, suffix, arrays, message):
    assert message in attempt(save(tmp_path / f"model{suffix}", arrays))


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_short_file(tmp_path, attempt, suffix):
    data = save(path := tmp_path / f"model{suffix}", {"weight": W}).read_bytes()
    for size in *range(0, 200, 7), len(data) - 1:
        path.write_bytes(data[:size])
        assert attempt(path).startswith(f"{path}:0:0: error: ")
    assert "cut short" in attempt(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_damaged_headers_never_raise_anything_else(tmp_path, attempt, suffix):
    def prepare(writer):
        writer.add_token_list(["a", "b"])
        writer.add_custom_alignment(64)

    data = save(path := tmp_path / f"model{suffix}", {"weight": W, "other": W[0]}, prepare=prepare).read_bytes()
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.integers(len(data) - W.nbytes - 128)] = rng.choice([0, 1, 9, 0x7F, 0xFF])
        path.write_bytes(damaged)
        try:
            prefold.fold_file(
                tmp_path / "in.mlir", os.devnull, parameters=path, export_parameters=tmp_path / f"p{suffix}"
            )
        except prefold.PrefoldError:
            refused += 1
    assert refused > 100


def gguf_header(tensors=0, keys=0, rest=b""):
    return struct.pack("<4sIQQ", b"GGUF", 3, tensors, keys) + rest + bytes(1 << 16)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gguf_header(tensors=1 << 60), "over 65,536 tensors"),
        (gguf_header(keys=1, rest=struct.pack("<Q", 1 << 63)), "a length in its header is wrong"),
        (gguf_header(keys=1, rest=struct.pack("<Q1sIIQ", 1, b"k", 9, 0, 1 << 60)), "a length in its header is wrong"),
        (gguf_header(keys=1, rest=struct.pack("<Q1sI", 1, b"k", 9) + struct.pack("<IQ", 9, 1) * 2000), "nested deeper"),
        (gguf_header(1, rest=struct.pack("<Q1sIQQIQ", 1, b"t", 2, 1 << 32, 1 << 32, 0, 0)), "cut short: 't' ends"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (struct.pack("<Q", 1 << 62) + b"{}", "header too large"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hostile_headers(tmp_path, attempt, data, message):
    (path := tmp_path / "model.bin").write_bytes(data)
    assert message in attempt(path)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("{\n,", "index.json:2:1: error: invalid JSON"),
        ("[]", "needs a weight_map"),
        (json.dumps({"weight_map": {"weight": "../model.safetensors"}}), "outside the index's folder"),
        (json.dumps({"weight_map": {"weight": "lost.safetensors"}}), "lost.safetensors:0:0: error: cannot read"),
    ],
)
def test_a_bad_index(tmp_path, attempt, index, message):
    (path := tmp_path / "index.json").write_text(index)
    assert message in attempt(path)


def test_a_key_in_two_archives(tmp_path, attempt):
    assert "'weight' is also in" in attempt([save(tmp_path / f"model{s}", {"weight": W}) for s in FORMATS])


def test_a_mounted_archive_is_never_overwritten(tmp_path, attempt):
    archive = save(tmp_path / "model.gguf", {"weight": W})
    (tmp_path / "link.gguf").symlink_to(archive)
    assert "is mounted" in attempt(archive, pack="link.gguf")
    assert "is mounted" in attempt(archive, output="model.gguf")


def test_a_type_that_the_pack_lacks(tmp_path, attempt):
    archive = save(tmp_path / "model.safetensors", {"weight": W, "mask": W > 0})
    assert "cannot carry the parameter 'mask', which is 20x30xi1" in attempt(archive)


def test_the_pack_waits_for_the_module(tmp_path, attempt):
    assert "cannot write" in attempt(save(tmp_path / "model.gguf", {"weight": W}), output="absent/out.mlir")


@pytest.mark.parametrize("pack", ["pack.gguf", "new.gguf"])
def test_the_pack_is_put_back_if_the_module_cannot_follow(tmp_path, attempt, monkeypatch, pack):
    replace, order = os.replace, []

    def failing(source, target):
        order.append(os.path.basename(target))
        if order[-1] == "out.mlir":
            raise PermissionError(1, "Operation not permitted")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    assert "out.mlir: error: cannot write" in attempt(save(tmp_path / "model.gguf", {"weight": W}), pack)
    assert order[:2] == [pack, "out.mlir"]


def test_a_pack_must_hold_all_that_the_module_names(attempt):
    assert "would lack 'weight'; mount its archive" in attempt(())
