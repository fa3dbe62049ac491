"""Bad input names its place and cause, and changes nothing."""

import re
import resource
from functools import partial

import numpy as np
import pytest

import prefold
from tests.support.folding import run, to_bytecode

GOOD = """func.func @main() -> tensor<2xi16> {
  %w = arith.constant dense_resource<w> : tensor<2xi16>
  return %w : tensor<2xi16>
}
{-# dialect_resources: { builtin: {
  w: "0x0200000001000200"
} } #-}
"""


def refusal(folder, content):
    source, output = folder / "in.mlir", folder / "out.mlir"
    source.write_bytes(content)
    output.write_text("earlier")
    with pytest.raises(prefold.PrefoldError) as raised:
        prefold.fold_file(source, output, report=folder / "report.json")
    assert output.read_text() == "earlier"
    assert {path.name for path in folder.iterdir()} <= {"in.mlir", "out.mlir", "good"}
    return str(raised.value).removeprefix(f"{folder}/")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return %w", "return\u00a0%w", r"3:9: error: unexpected character, at U\+00A0 NO-BREAK SPACE"),
        ("return %w", "return %x", r"3:10: error: use of undeclared"),
        ("-> tensor<2xi16>", "-> i1", r"3:3: error: type of return operand"),
        ("return", "npu.return", r"3:3: error: .*npu\.return.*--mlir-print-op-generic"),
        ("01000200", "010002", r"6:6: error: resource 'w' has 3 bytes, but tensor<2xi16> needs 4"),
        ("01000200", "0100020003", r"6:6: error: resource 'w' has 5 bytes"),
        ("01000200", "01000g00", r"6:22: error: resource 'w': 'g' is not a hex digit"),
        ("01000200", "0100020", r"6:24: error: .*odd"),
        ("0x02", "0x06", r"6:9: error: .*alignment 6 is not a power of two"),
        ("0x02000000", "0x00000040", r"6:9: error: .*over the limit"),
        ("0x0200000001000200", "0x02", r"6:9: error: .*alignment"),
        ('"0x', '"', r'6:6: error: .*starts with "0x'),
        ('200"', "200", r"6:25: error: .*no closing quote"),
        ("w: ", "w ", r"6:5: error: expected ':'"),
        ("w: ", '"\\q": ', r"6:3: error: unknown escape"),
        ("#-}", "#-} oops", r"7:9: error: "),
        ("#-}\n", "#-}\n\n  %x", r"9:\d+: error: "),
        ("@main()", f"@main() attributes {{a = {'[' * 100_000}", r"1:\d+: error: .*deeper than the limit of 200"),
    ],
    ids=lambda value: value[:20],
)
def test_text(tmp_path, old, new, expected):
    assert re.match(rf"in\.mlir:{expected}", refusal(tmp_path, GOOD.replace(old, new).encode()))


def test_text_cut_short_anywhere_in_the_trailer(tmp_path):
    for size in range(GOOD.index("{-#") + 1, len(GOOD) - 1):
        assert re.match(r"in\.mlir:\d+:\d+: error: ", refusal(tmp_path, GOOD[:size].encode()))


def test_bytecode_cut_short_anywhere(tmp_path):
    whole = to_bytecode(GOOD, tmp_path / "good").read_bytes()
    for size in range(1, len(whole)):
        assert re.match(r"in\.mlir:\d+:\d+: error: ", refusal(tmp_path, whole[:size]))


def test_a_damaged_trailer_never_raises_anything_else(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        text = bytearray(GOOD.encode())
        for _ in range(rng.integers(1, 4)):
            text[rng.integers(GOOD.index("{-#"), len(text))] = rng.choice(list(b'{}"\\,:#-/ \n0x\xff\0'))
        (tmp_path / "in.mlir").write_bytes(text)
        try:
            prefold.fold_file(tmp_path / "in.mlir", tmp_path / "out.mlir")
        except prefold.PrefoldError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(("content", "expected"), [(GOOD.encode("utf-16"), "UTF-16"), (b"\x89PNG\xff\xfe", "error")])
def test_other_kinds_of_file(tmp_path, content, expected):
    assert expected in refusal(tmp_path, content)


def test_a_short_blob_in_bytecode(tmp_path):
    content = to_bytecode(GOOD.replace("01000200", "0100"), tmp_path / "good").read_bytes()
    assert "'w' has 2 bytes" in refusal(tmp_path, content)


def with_unknown_dialect(folder, op):
    """Bytecode from a tool that knew a dialect which we do not."""
    text = f"func.func @f(%x: tensor<8xf32>) {{ {op}\n return }}"
    return to_bytecode(text, folder / "good").read_bytes().replace(b"stablehlo\0", b"npu_stuff\0")


def test_bytecode_whose_unknown_op_would_lose_properties(tmp_path):
    op = '"stablehlo.reverse"(%x) <{dimensions = array<i64: 0>}> : (tensor<8xf32>) -> tensor<8xf32>'
    message = refusal(tmp_path, with_unknown_dialect(tmp_path, op))
    assert re.search("'npu_stuff.reverse'.*--bindings.*--mlir-print-op-generic", message)


def test_bytecode_whose_unknown_op_has_no_properties_is_fine(tmp_path):
    (tmp_path / "in").write_bytes(with_unknown_dialect(tmp_path, "stablehlo.negate %x {note = 1} : tensor<8xf32>"))
    assert b'"npu_stuff.negate"(%arg0) {note = 1 : i64}' in run(tmp_path / "in").stdout


CRASHES_THE_PARSER = b"""func.func @f(%x: tensor<2x3xf32>, %e: tensor<3x2xf32>) {
  %t = linalg.transpose ins(%x : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [?, 0]
  return }"""
FILLS_MEMORY = b"func.func @f(%x: i32) { %t = tensor.from_elements %x : tensor<4000000000xi32> return }"


@pytest.mark.parametrize("content", [CRASHES_THE_PARSER, FILLS_MEMORY], ids=["crash", "memory"])
def test_text_that_mlir_cannot_survive(tmp_path, content):
    assert "in.mlir:0:0: error: MLIR's parser crashes" in refusal(tmp_path, content)
    done = run("-", input=content)
    assert (done.returncode, "<stdin>:0:0: error: MLIR's parser crashes" in done.stderr) == (1, True)


def test_damage_anywhere_in_bytecode_is_survived(tmp_path):
    text = CRASHES_THE_PARSER.replace(b"?", b"1").decode()
    whole, rng, refused = to_bytecode(text, tmp_path / "good").read_bytes(), np.random.default_rng(0), 0
    for at in range(4, len(whole)):
        (tmp_path / "in").write_bytes(whole[:at] + rng.bytes(1) + whole[at + 1 :])
        try:
            prefold.fold_file(tmp_path / "in", tmp_path / "out.mlir")
        except prefold.PrefoldError:
            refused += 1
    assert refused > len(whole) / 2


def test_bytecode_of_another_llvm_names_its_writer_and_the_way_out(tmp_path):
    whole = to_bytecode(GOOD, tmp_path / "good").read_bytes()
    newer = whole[:4] + bytes([2 * 9 + 1]) + b"MLIR99.0" + whole[whole.index(b"\0") :]
    assert re.search("version 9, by MLIR99.0.*as text", refusal(tmp_path, newer))


def test_a_file_of_another_kind_is_refused_unread(tmp_path):
    assert "neither UTF-8 text nor MLIR bytecode" in refusal(tmp_path, b"GGUF\3\0\0\0")


def test_more_elements_than_64_bits_count(tmp_path):
    huge = GOOD.replace("2xi16", "20x9223372036854775807xi16")
    assert "has 4 bytes, but" in refusal(tmp_path, huge.encode())
    assert run("-", input=huge.replace("dense_resource<w>", "dense<1>").encode()).returncode == 0


def test_calls_past_the_limit(tmp_path):
    link = "func.func @f{}() -> i1 {{ %r = func.call @f{}() : () -> i1 return %r : i1 }}\n"
    text = "".join(link.format(n, n + 1) for n in range(3000)) + link.format(3000, 0)
    assert "calls are nested deeper than the limit of 200" in refusal(tmp_path, text.encode())


@pytest.mark.parametrize("passes", ["fold", "resolve-dims"])
def test_bytecode_nested_past_the_limit_under_a_memory_cap(tmp_path, passes):
    innermost = "%n = tensor.dim %x, %i : tensor<?xf32>"
    body = "scf.if %c {" * 1200 + innermost + "}" * 1200
    text = f"func.func @f(%c: i1, %i: index, %x: tensor<?xf32>) {{ {body} return }}"
    capped = partial(resource.setrlimit, resource.RLIMIT_AS, (2 << 30, 2 << 30))
    done = run(to_bytecode(text, tmp_path / "in"), "--passes", passes, preexec_fn=capped)
    assert (done.returncode, "nested" in done.stderr) == (1, True)


def test_an_invisible_character_in_a_policy_is_named(tmp_path):
    (policy := tmp_path / "policy.toml").write_text('\npreset =\u00a0"all"')
    with pytest.raises(prefold.PrefoldError, match=r"2:9: error: invalid TOML: .*NO-BREAK SPACE"):
        prefold.fold_file("absent.mlir", policy=policy)
