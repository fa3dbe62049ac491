"""What prefold does not understand comes out as it went in, in every form."""

import re
from itertools import pairwise

import numpy as np
import pytest

import prefold
from tests.support.builder import Builder, blob_text, random_bits, trailer
from tests.support.folding import Output, fold, to_bytecode

W = random_bits((20, 30))
OPS = """func.func @main() -> tensor<30x20xf32> {
  %w = arith.constant dense_resource<w> : tensor<20x30xf32>
  %e = tensor.empty() : tensor<30x20xf32>
  %t = linalg.transpose ins(%w : tensor<20x30xf32>) outs(%e : tensor<30x20xf32>) permutation = [1, 0]
  return %t : tensor<30x20xf32>
}
"""
BLOB = blob_text(W)
MODULE = OPS + trailer(w=BLOB)
FORMS = [".mlir", ".mlirbc"]


def through_both_forms(folder, text):
    """Text to bytecode to bytecode to text. MLIR's own tools would drop what these tests look for."""
    paths = [folder / name for name in ("0.mlir", "1.mlirbc", "2.mlirbc", "3.mlir")]
    paths[0].write_text(text)
    for source, target in pairwise(paths):
        prefold.fold_file(source, target)
        Output(target).assert_returns(W.T)
    return paths[-1].read_text()


def test_unreferenced_and_external_resources(tmp_path):
    external = (
        '{-# external_resources: { npu: { blob: "0x080000000102", on: true, off: false, note: "a\\0A\\"b" } } #-}'
    )
    text = through_both_forms(tmp_path, OPS + trailer(w=BLOB, spare='"0x02000000ABCD"', none='"0x01000000"') + external)
    for entry in 'spare: "0x02000000ABCD"', 'none: "0x01000000"', 'blob: "0x080000000102"', "on: true", "off: false":
        assert entry in text
    assert 'note: "a\\0A\\22b"' in text
    assert " w: " not in text


@pytest.mark.parametrize("attribute", ["#npu.lut<dense_resource<w>>", '#npu.lut<"w">', "!npu.table<w>", "#npu<lut w>"])
def test_a_blob_that_an_unknown_attribute_names_never_dies(tmp_path, attribute):
    text = through_both_forms(tmp_path, f'"npu.use"() <{{lut = {attribute}}}> : () -> ()\n' + MODULE)
    assert f"w: {BLOB}" in text
    assert attribute in text


@pytest.mark.parametrize(
    ("section", "named"),
    [('vendor_notes: { a: [1, "}"], b: {} }', "vendor_notes"), ('dialect_resources: { npu: { k: "v" } }', "npu")],
)
def test_what_only_text_can_carry(tmp_path, section, named):
    source, text, bytecode = tmp_path / "in.mlir", tmp_path / "out.mlir", tmp_path / "out.mlirbc"
    source.write_text(f"{MODULE}{{-# {section} #-}}")
    prefold.fold_file(source, text)
    assert "".join(section.split(":", 1)[1].split())[1:] in "".join(text.read_text().split())
    with pytest.raises(prefold.PrefoldError, match=f"cannot carry.*'{named}'"):
        prefold.fold_file(source, bytecode)
    assert not bytecode.exists()


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ('"chlo.top_k"(%x) <{k = 3 : i64}> : (tensor<8xf32>) -> (tensor<3xf32>, tensor<3xi32>)', "k = 3"),
        ('"stablehlo.reverse"(%x) <{dimensions = array<i64: 0>}> : (tensor<8xf32>) -> tensor<8xf32>', "dims = [0]"),
        ("torch.constant.int 77", "torch.constant.int 77"),
        ('"npu.scan"(%x) <{axis = 1, inclusive = true}> : (tensor<8xf32>) -> i1', "axis = 1 : i64, inclusive = true"),
    ],
)
def test_properties_survive_bytecode(tmp_path, op, expected):
    text = f"func.func @other(%x: tensor<8xf32>) {{ {op}\n return }}\n{MODULE}"
    assert expected in fold(tmp_path, text, ".mlirbc", ".mlirbc").text


@pytest.mark.parametrize("version", range(7))
def test_every_bytecode_version(tmp_path, version):
    builder = Builder()
    value = builder.reshape(builder.resource(W), [600])
    prefold.fold_file(to_bytecode(builder.text(value), tmp_path / "in", desired_version=version), tmp_path / "out.mlir")
    Output(tmp_path / "out.mlir").assert_returns(W.ravel())


@pytest.mark.parametrize(
    "text",
    [
        MODULE.replace("\n", "\r\n"),
        "\ufeff" + MODULE,
        MODULE.rstrip(),
        trailer(w=BLOB.lower()) + OPS,
        f'{OPS.rstrip()} {{-#dialect_resources:{{builtin:{{"w":{BLOB}}}}}#-}} // done',
        f"{OPS}{{-# // {{\n dialect_resources // #-}}\n : {{ builtin: {{ w:\t{BLOB} }} }} #-}}{{-# #-}}",
        f'// {{-# no\nfunc.func private @f() attributes {{a = "\\" {{-# // ", b = "#-}}"}} {trailer(w=BLOB)}{OPS}',
        MODULE.replace("<w>", '<"é \\22w\\22">').replace(" w:", ' "\\C3\\A9 \\"w\\"":'),
    ],
)
def test_any_spelling_of_the_text(tmp_path, text):
    (tmp_path / "in.mlir").write_bytes(text.encode())
    report = prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir")
    assert len(report.folded) == 1
    assert re.findall(r'"0x10000000(\w+)"', (tmp_path / "out.mlir").read_text()) == [W.T.tobytes().hex().upper()]


@pytest.mark.parametrize(("source", "option", "expected"), [(4, 16, 16), (64, 16, 64), (4, 4096, 4096), (4, 1, 4)])
def test_alignment(tmp_path, source, option, expected):
    builder = Builder()
    value = builder.transpose(builder.resource(random_bits((130, 150)), source))
    for form in FORMS:
        output = fold(tmp_path, builder.text(value), form, form, alignment=option)
        assert list(output.alignments.values()) == [expected]
    assert output.path.read_bytes().index(value.array.tobytes()) % expected == 0


def test_a_new_name_takes_no_other_resource(tmp_path):
    undefined = "%u = arith.constant dense_resource<w_transpose> : tensor<30x20xf32>\n"
    output = fold(tmp_path, undefined + MODULE)
    output.assert_returns(W.T)
    assert "w_transpose" not in output.blobs


def test_locations_name_the_input(tmp_path):
    fold(tmp_path, MODULE.replace("return %t : tensor<30x20xf32>", 'return %t : tensor<30x20xf32> loc("exit")'))
    prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir", print_debuginfo=True)
    text = (tmp_path / "out.mlir").read_text()
    assert 'loc("exit")' in text
    assert f'loc("{tmp_path}/in.mlir":4:8)' in text


@pytest.mark.parametrize("packed", [False, True])
def test_booleans_are_printed_as_lists_which_every_llvm_reads(tmp_path, packed):
    mask = np.random.default_rng(0).integers(0, 2, (3, 5, 9)).astype(bool)
    digits = (np.packbits(mask, bitorder="little") if packed else mask).tobytes().hex()
    output = fold(tmp_path, f'%m = arith.constant dense<"0x{digits}"> : tensor<3x5x9xi1>')
    assert f"dense<{str(mask.tolist()).lower()}>" in output.path.read_text()


@pytest.mark.parametrize("form", FORMS)
def test_the_bytes_do_not_depend_on_jobs(tmp_path, form):
    builder = Builder()
    text = builder.text(builder.transpose(builder.resource(random_bits((2100, 1900)))))
    assert len({fold(tmp_path, text, form, form, jobs=jobs).path.read_bytes() for jobs in (1, 7)}) == 1
