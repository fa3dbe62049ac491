"""Mounting archives, and writing new packs."""

import json
import re

import gguf
import numpy as np
import pytest

import prefold
from tests.support.archives import FORMATS, load, metadata, save
from tests.support.builder import random_bits, random_layout_op
from tests.support.folding import Output, fold, run, to_bytecode
from tests.support.running import assert_same_bits, execute
from tests.support.structured import normal
from tests.support.weights import GlobalsBuilder

W, V, SPARE = normal((20, 30)), normal((7, 50), seed=1), normal((3,), seed=2)


def export(folder, text, archive, suffix=".safetensors", form=".mlir", **options):
    """The new module and its pack. Exporting those again changes neither."""
    source, output, pack = folder / f"in{form}", folder / f"out{form}", folder / f"pack{suffix}"
    source.write_text(text) if form == ".mlir" else to_bytecode(text, source)
    report = prefold.fold_file(source, output, parameters=archive, export_parameters=pack, **options)
    again = prefold.fold_file(
        output, folder / f"2{form}", parameters=pack, export_parameters=folder / f"2{suffix}", **options
    )
    assert not again.folded and Output(folder / f"2{form}").text == Output(output).text
    assert (folder / f"2{suffix}").read_bytes() == pack.read_bytes()
    return Output(output, report), pack


@pytest.mark.parametrize("form", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_a_pack_has_results_and_survivors(tmp_path, source, target, form):
    b = GlobalsBuilder()
    results = b.transpose(b.extern("layer.0.weight", W)), b.extern("bias", V), b.resource(V + 1)
    archive = save(tmp_path / f"model{source}", b.parameters | {"unnamed": SPARE})
    output, pack = export(tmp_path, b.text(*results), archive, target, form)
    tensors = load(pack)
    (changed,) = tensors.keys() - {"bias", "unnamed", "w0"}
    assert re.fullmatch(r"layer\.0\.weight_transpose\.[0-9a-f]{16}", changed)
    assert metadata(pack)["note"] == "kept" and not output.blobs and not output.ops["linalg.transpose"]
    assert_same_bits([tensors["unnamed"], *execute(output.text, parameters=tensors)], [SPARE, W.T, V, V + 1])


@pytest.mark.parametrize("seed", range(16))
def test_random_layouts(tmp_path, seed):
    b, rng = GlobalsBuilder(), np.random.default_rng(seed)
    x = b.extern("w", random_bits((6, 10, 7), ["i8", "f16", "i32", "f64"][seed % 4], seed))
    for _ in range(4):
        x = random_layout_op(b, x, rng)
    archive = save(tmp_path / f"model{FORMATS[seed // 4 % 2]}", b.parameters)
    output, pack = export(tmp_path, b.text(x), archive, FORMATS[seed // 8], policy="all")
    assert [*output.results, *(array.tobytes() for array in load(pack).values())][-1] == x.array.tobytes()


def test_undefined_resources_are_replaced_by_undefined_resources(tmp_path):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.undefined("a/w", W)), b.undefined("bias", SPARE))
    output, pack = export(tmp_path, text, save(tmp_path / "model.safetensors", b.parameters))
    keys = re.findall(r'dense_resource<"?([^">]+)', output.text)
    assert not output.blobs and "ml_program" not in output.text
    assert_same_bits([load(pack)[key] for key in keys], [W.T, SPARE])


@pytest.mark.parametrize("policy", ["default", "all"])
@pytest.mark.parametrize("leaf", ["extern", "undefined"])
def test_without_an_export_only_small_results_fold(tmp_path, leaf, policy):
    b = GlobalsBuilder()
    t = b.transpose(getattr(b, leaf)("w", W))
    text = b.text(corner := b.slice(t, [1, 2], [2, 3], [1, 1]), t)
    output = fold(tmp_path, text, parameters=save(tmp_path / "model.gguf", b.parameters), policy=policy)
    assert output.results == [corner.array.tobytes(), None] and not output.blobs
    assert "--export-parameters" in output.report.kept[0].explanation
    assert set(fold(tmp_path, text).reasons) == {"no-data"}


def test_a_key_follows_its_recipe_and_not_its_data(tmp_path):
    def key(scale, weight):
        b = GlobalsBuilder()
        factor = b.emit(W, f"arith.constant dense<{scale}> : tensor<20x30xf32>")
        text = b.text(b.emit(W, f"arith.mulf {b.extern('w', weight).name}, {factor}"))
        (key,) = load(export(tmp_path, text, save(tmp_path / "model.safetensors", b.parameters))[1])
        return key

    assert key(2.0, W) == key(2.0, W + 1) != key(3.0, W)


def test_keys_are_those_of_earlier_releases(tmp_path):
    b = GlobalsBuilder()
    w = b.extern("w", W)
    text = b.text(b.transpose(w), b.emit(W.astype("f2"), f"arith.truncf {w.name} : {w.type} to tensor<20x30xf16>"))
    _, pack = export(tmp_path, text, save(tmp_path / "model.safetensors", b.parameters))
    assert sorted(load(pack)) == ["w_transpose.9f779bd6fdb239e6", "w_truncf.94ff577931901c94"]


def test_two_steps_export_the_same_values(tmp_path):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("w" * 100, W)), b.own("own", V), b.own("shared", V + 1, "public mutable"))
    archive = save(tmp_path / "model.safetensors", b.parameters | {"own": SPARE})
    output, pack = export(tmp_path, text, archive, ".gguf", passes="hoist,eval-globals")
    tensors = load(pack)
    assert len(tensors) == 4 and max(map(len, tensors)) < 64 and "@shared(" in output.text
    assert_same_bits([tensors["own"], *execute(output.text, parameters=tensors)], [SPARE, W.T, V, V + 1])


def test_a_torch_module_moves_its_own_weights_out(tmp_path):
    b = GlobalsBuilder()
    b.resource(ids := np.arange(100, dtype=np.int64))
    text = """func.func @main() -> !torch.vtensor<[100],si64> {
      %w = torch.vtensor.literal(dense_resource<w0> : tensor<100xsi64>) : !torch.vtensor<[100],si64>
      return %w : !torch.vtensor<[100],si64> }
    {-#""" + b.text().partition("{-#")[2]
    output, pack = export(tmp_path, text, ())
    assert output.ops["torch_c.from_builtin_tensor"] == 1
    assert_same_bits([load(pack)["w0"]], [ids])


def test_a_sharded_archive(tmp_path):
    b = GlobalsBuilder()
    results = [b.transpose(b.extern(f"w{n}", W + n)) for n in range(5)]
    for key, array in b.parameters.items():
        save(tmp_path / f"{key}.safetensors", {key: array})
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {key: f"{key}.safetensors" for key in b.parameters}}), "utf-8-sig")
    shards = [save(tmp_path / f"m-{n + 1:05}-of-00005.gguf", {f"w{n}": W + n}) for n in range(5)]
    for archive in index, shards[2], sorted(tmp_path.glob("w?.safetensors")):
        output, pack = export(tmp_path, b.text(*results), archive)
        assert_same_bits(execute(output.text, parameters=load(pack)), [value.array for value in results])


def test_blocks_and_typed_metadata_pass_through_gguf(tmp_path):
    blocks = gguf.quants.quantize(normal((4, 64)), gguf.GGMLQuantizationType.Q4_0)

    def prepare(writer):
        writer.add_custom_alignment(128)
        writer.add_token_list(["a", "é", ""])
        writer.add_array("nested", [[1, 2], [3]])
        writer.add_float32("epsilon", 0.5)
        for name in "named", "unnamed":
            writer.add_tensor(name, blocks, raw_dtype=gguf.GGMLQuantizationType.Q4_0)

    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("w", W)), b.extern("named", blocks.view(np.int8)))
    archive = save(tmp_path / "model.gguf", {"w": W}, prepare=prepare)
    _, pack = export(tmp_path, text, archive, ".gguf")
    assert metadata(pack) == metadata(archive)
    for tensor in gguf.GGUFReader(pack).tensors[:2]:
        assert (tensor.tensor_type.name, tensor.shape.tolist(), tensor.data_offset % 128) == ("Q4_0", [64, 4], 0)
        assert tensor.data.tobytes() == blocks.tobytes()

    _, pack = export(tmp_path, text, archive, ".safetensors")
    texts = metadata(pack)
    assert [texts[key] for key in ("nested", "epsilon", "gguf.type.named")] == ["[[1, 2], [3]]", "0.5", "Q4_0"]
    assert json.loads(texts["tokenizer.ggml.tokens"]) == ["a", "é", ""]
    assert_same_bits([load(pack)["unnamed"]], [blocks])


def test_a_routine_packs_a_parameter(tmp_path):
    (tmp_path / "vendor.py").write_text("def flip(w):\n    return w[::-1]\n")
    (manifest := tmp_path / "routines.toml").write_text('[routine.flip]\npython = "vendor:flip"')
    b = GlobalsBuilder()
    b.globals.append("func.func private @flip(tensor<20x30xf32>) -> tensor<20x30xf32>")
    text = b.text(b.emit(W, f"func.call @flip({b.extern('w', W).name}) : (tensor<20x30xf32>) -> tensor<20x30xf32>"))
    _, pack = export(tmp_path, text, save(tmp_path / "model.gguf", b.parameters), routines=manifest)
    assert_same_bits(load(pack).values(), [W[::-1]])


def test_the_command(tmp_path):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("w", W)))
    archive, pack = save(tmp_path / "modèle.safetensors", b.parameters), tmp_path / "pack.gguf"
    done = run("-", "--parameters", archive, "--export-parameters", pack, "--dry-run", input=text.encode())
    assert b"folded" in done.stdout and not pack.exists()
    done = run("-", "--parameters", archive, "--export-parameters", pack, input=text.encode())
    assert_same_bits(execute(done.stdout.decode(), parameters=load(pack)), [W.T])


def test_shapes_that_gguf_loosens_are_the_modules_again_in_safetensors(tmp_path):
    b, five = GlobalsBuilder(), W.reshape(2, 2, 5, 3, 10)
    text = b.text(b.extern("ones", W[None]), b.extern("five", five))
    _, pack = export(tmp_path, text, save(tmp_path / "model.gguf", {"ones": W, "five": five.reshape(4, 5, 3, 10)}))
    assert_same_bits([load(pack)["ones"], load(pack)["five"]], [W[None], five])


def test_an_index_chooses_between_shards_that_hold_one_key(tmp_path):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("tied", W)), b.extern("bias", V))
    save(tmp_path / "a.safetensors", {"tied": W + 1, "bias": V})
    save(tmp_path / "b.safetensors", {"tied": W})
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"tied": "b.safetensors", "bias": "a.safetensors"}}))
    _, pack = export(tmp_path, text, index)
    assert [array.tobytes() for key, array in load(pack).items() if key != "bias"] == [W.T.tobytes()]


@pytest.mark.parametrize(
    ("length", "suffix", "warnings"), [(64, ".gguf", 1), (63, ".gguf", 0), (64, ".safetensors", 0)]
)
def test_a_key_that_ggml_would_refuse_gets_a_warning(tmp_path, length, suffix, warnings):
    b = GlobalsBuilder()
    text = b.text(b.extern("k" * length, V))
    output, _ = export(tmp_path, text, save(tmp_path / "model.safetensors", b.parameters), suffix)
    assert ["ggml refuses" in warning for warning in output.report.warnings] == [True] * warnings


def test_a_missing_export_is_not_blamed_on_growth(tmp_path):
    b = GlobalsBuilder()
    text = b.text(b.transpose(b.extern("w", W)))
    (tree,) = fold(tmp_path, text, parameters=save(tmp_path / "model.safetensors", b.parameters)).report.kept
    assert (tree.reason, "--export-parameters" in tree.explanation) == ("no-data", True)
