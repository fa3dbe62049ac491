"""Large inline constants never pass through MLIR, and yet each output is what MLIR itself would write."""

import io
import os
import re
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest

from prefold_core.errors import PrefoldError
from prefold_core.formats.booleans import with_boolean_lists
from prefold_core.formats.resources import BUILTIN, INLINE_STEM, Blob
from prefold_core.formats.source import Source
from prefold_core.ir.bindings import load_bindings
from prefold_core.ir.reading import read_program
from prefold_core.ir.writing import Printing, write_as_bytecode, write_as_text
from prefold_core.tensors import layout
from prefold_core.tensors.workspace import Workspace
from tests.support.builder import Builder, blob_text, random_bits, tensor_type, trailer
from tests.support.folding import MLIR, fold, run

W, V = random_bits((40, 50)), random_bits((40, 50), seed=1)
T = tensor_type(W)
FORMS = ["text", "bytecode"]
NAMESPACES = ["torch_mlir", *(["iree.compiler"] if find_spec("iree") else [])]


def dense(array, type=None):
    return f'dense<"0x{array.tobytes().hex()}"> : {type or tensor_type(array)}'


def constants(*attributes):
    return "".join(f"%c{number} = arith.constant {attribute}\n" for number, attribute in enumerate(attributes))


class Uncontained:
    def read(self, bindings, read, size, failure):
        return read()


def by_mlir(text, form, bindings=MLIR):
    with bindings.context():
        module = bindings.ir.Module.parse(text).operation
        if form == "bytecode":
            module.write_bytecode(file := io.BytesIO())
            return file.getvalue()
        return module.get_asm(binary=True, print_generic_op_form=form == "generic", enable_debug_info=form == "located")


@contextmanager
def reading(data, bindings=MLIR):
    """The file's name is the one that MLIR gives a string, so that locations compare."""
    with open(os.memfd_create("input"), "w+b") as file, bindings.context():
        file.write(data.encode() if isinstance(data, str) else data)
        file.flush()
        source = Source(f"/proc/self/fd/{file.fileno()}")
        source.name = "-"
        yield read_program(bindings, source, Uncontained())


def written(program, form, longest=None):
    with open(os.memfd_create("output"), "w+b") as file:
        if form == "bytecode":
            write_as_bytecode(program, file.fileno(), Workspace(2))
        else:
            write_as_text(program, file.fileno(), Workspace(2), Printing(form == "located", form == "generic", longest))
        file.seek(0)
        return file.read()


def assert_as_mlir(text, blobs, source="text", bindings=MLIR):
    """Reading makes this many inline blobs, and each output is MLIR's own."""
    data = text if source == "text" else by_mlir(text, source, bindings)
    for form in "text", "generic", "located", "bytecode":
        with reading(data, bindings) as program:
            assert len(program.resources.inline_blobs()) == blobs
            assert written(program, form) == by_mlir(data, form, bindings)


HOLDERS = [
    f"%0 = arith.constant {dense(W)}",
    f'%0 = arith.constant {{a.b = "x // y"}} {dense(W, "vector<2000xf32>")} loc("a"("f.py":1:2)) // %1',
    f"%0 = stablehlo.constant {dense(W)}",
    f'%0 = "tosa.const"() <{{values = {dense(W)}}}> : () -> {T}',
    f"%0 = torch.vtensor.literal({dense(W)}) : !torch.vtensor<[40,50],f32>",
    f'ml_program.global private mutable @"a b"({dense(W)}) : tensor<?x50xf32>',
]


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize("source", ["text", "generic", "bytecode"])
def test_constants_and_globals_stream(namespace, source):
    globals = [f"util.global private @a = {dense(W)}", f"util.global @a {{a.b}} : tensor<?x50xf32> = {dense(W)}"]
    for text in HOLDERS + globals * (namespace == "iree.compiler"):
        assert_as_mlir(text, 1, source, load_bindings(namespace))


@pytest.mark.parametrize("source", FORMS)
def test_each_type_of_whole_bytes_streams(source):
    sizes = {"i8": 1, "ui16": 2, "si32": 4, "index": 8, "bf16": 2, "f64": 8, "f8E4M3FN": 1, "complex<f64>": 16}
    data = random_bits(8192, "i8")
    types = [f"tensor<{data.size // size}x{element}>" for element, size in sizes.items()]
    ops = [f"ml_program.global private @g{number}({dense(data, type)}) : {type}" for number, type in enumerate(types)]
    assert_as_mlir("\n".join(ops), len(types), source)


@pytest.mark.parametrize("source", FORMS)
def test_equal_constants_are_one_blob_and_splats_are_none(source):
    late, almost_splat = W.copy(), np.zeros_like(W)
    late[-1, -1] = almost_splat[-1, -1] = 1
    upper = f'dense<"0x{W.tobytes().hex().upper()}"> : {T}'
    others = dense(late), dense(late), dense(W, "tensor<2000xf32>"), dense(almost_splat), dense(np.ones_like(W))
    assert_as_mlir(constants(dense(W), upper, *others), 4, source)


@pytest.mark.parametrize("source", FORMS)
@pytest.mark.parametrize(
    "text",
    [
        f"// %0 = arith.constant {dense(W)}",
        f'"a.b"() {{value = {dense(W)}}} : () -> ()',
        f"%0 = arith.constant {{a.value = {dense(W)}}} 1 : i32",
        f'%0 = "arith.constant"() <{{value = 1 : i32}}> {{a.b = {{value = {dense(W)}}}}} : () -> i32',
        f'"a.b"() {{a = "arith.constant", b = [{dense(W)}]}} : () -> ()',
        constants(dense(W[:10])),
        constants(dense(random_bits(5000, "i8") & 15, "tensor<5000xi4>")),
        f"func.func private @{INLINE_STEM.decode()}.0()\n" + constants(dense(W)),
    ],
    ids=range(8),
)
def test_anything_else_is_left_to_mlir(text, source):
    assert_as_mlir(text, 0, source)


def test_bytecode_keeps_elements_that_another_op_holds_too():
    assert_as_mlir(constants(dense(W), dense(V)) + f'"a.b"() {{a = [{dense(V)}]}} : () -> ()', 1, "bytecode")


def test_bytecode_streams_weights_beside_an_op_that_refuses_resources():
    cases = ", ".join(f"{number}: ^end" for number in range(1100))
    switch = f"func.func @f(%x: i32) {{\ncf.switch %x : i32, [default: ^end, {cases}]\n^end: return }}\n"
    assert_as_mlir(constants(dense(random_bits((200, 100)))) + switch, 1, "bytecode")


@pytest.mark.parametrize("source", FORMS)
def test_resources_keep_their_places_among_inline_constants(source):
    ops = constants(dense(W), f"dense_resource<a> : {T}", dense(V), f"dense_resource<b> : {T}")
    data = ops + trailer(a=blob_text(V), b=blob_text(W))
    for form in FORMS:
        with reading(data if source == "text" else by_mlir(data, source)) as program:
            assert len(program.resources.inline_blobs()) == 2
            output = written(program, form)
        assert INLINE_STEM not in output
        assert by_mlir(output, "text") == by_mlir(data, "text")


def test_eliding_resources_spares_inline_constants():
    with reading(constants(dense(W))) as program:
        assert written(program, "text", longest=10) == by_mlir(constants(dense(W)), "text")


def test_ops_after_a_constant_keep_their_columns():
    ops = f"%0 = arith.constant {dense(W)} %1 = arith.constant {dense(V)}"
    assert_as_mlir(f'func.func @f() {{ {ops} return }}\n{ops} "a.b"() : () -> ()', 2)


@pytest.mark.parametrize(
    "text",
    [
        constants(dense(W) + " loc(]"),
        constants(dense(W) + " loc(#missing)"),
        constants(dense(W) + " ?"),
        constants(dense(W), dense(V)) + "  ?",
        constants(dense(W, "tensor<40x51xf32>")),
        constants(dense(W, "tensor<8000xf8E9>")),
        constants(dense(W).replace('">', 'zz">')),
        constants(dense(W).replace('">', '0">')),
        constants(dense(W))[:-40],
        f'%0 = "arith.constant"() <{{value = {dense(W)}}}> : () -> tensor<4xf32>',
    ],
    ids=range(10),
)
def test_errors_are_where_mlir_puts_them(text):
    with pytest.raises(MLIR.ir.MLIRError) as expected:
        by_mlir(text, "text")
    with pytest.raises(PrefoldError) as error, reading(text):
        pass
    assert error.value.place == "-:" + re.search(r'"-":(\d+:\d+)', str(expected.value))[1]


def assert_writes(make_input, expected, bindings=MLIR):
    for form in FORMS:
        with make_input() as program:
            output = written(program, form)
        assert INLINE_STEM not in output
        assert by_mlir(output, "text", bindings) == by_mlir(expected, "text", bindings)
        with reading(output, bindings) as program:
            assert written(program, form) == output
        assert form == "bytecode" or output == by_mlir(expected, form, bindings) or b"i1>" in output


def listed(array):
    return str(array.tolist()).lower()


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize(("element", "mask"), [("i1", 1), ("i4", 15), ("i8", 255)])
def test_lazy_results_are_written_inline(namespace, element, mask):
    bindings, data = load_bindings(namespace), random_bits((3, 151, 167), "i8").view("u1")
    type, values = f"tensor<167x3x151x{element}>", data.transpose(2, 0, 1) & mask
    literal = f"dense<{listed(values.astype(bool) if mask == 1 else values)}> : {type}"

    @contextmanager
    def with_results():
        with reading(constants(*[f"dense<0> : {type}"] * 3), bindings) as program:
            # Two equal results, and one that is a splat in its low bits.
            for op, array in zip(program.module.body.operations, [data, data, data & (255 - mask)], strict=True):
                blob = Blob(1, layout.transpose(layout.from_array(array), (2, 0, 1)), is_inline=True)
                op.attributes["value"] = program.blobs.add(INLINE_STEM, blob, op.results[0].type)
            yield program

    expected = constants(literal, literal, f"dense<0> : {type}")
    assert_writes(with_results, expected, bindings)
    with with_results() as program:
        assert mask != 1 or written(program, "text").count(literal.encode()) == 2


def test_resources_are_written_inline_in_any_op_and_at_any_size():
    def module(w, bits, small, splat):
        return (
            constants(f"{w} : {T}", f"{bits} : tensor<8000xi8>", f"{small} : tensor<50xf32>", f"{splat} : {T}")
            + f"memref.global @g : memref<40x50xf32> = {w}\n"
        )

    arrays = {"w": W, "small": W[0], "splat": np.ones_like(W)}
    text = module(*(f"dense_resource<{name}>" for name in ("w", "w", "small", "splat")))

    @contextmanager
    def flagged():
        with reading(text + trailer(**{name: blob_text(array) for name, array in arrays.items()})) as program:
            entries = program.resources.groups[BUILTIN]
            entries.update({name: blob._replace(is_inline=True) for name, blob in entries.items()})
            yield program

    assert_writes(flagged, module(*(f'dense<"0x{array.tobytes().hex()}">' for array in (W, *arrays.values()))))


@pytest.mark.parametrize("shape", [(70_001,), (3, 1, 65_536), (65_537, 2)])
def test_boolean_hex_becomes_a_list(shape):
    values = np.random.default_rng(0).integers(0, 2, shape).astype(bool)
    type = f"tensor<{'x'.join(map(str, shape))}xi1>"
    for data in values, np.packbits(values, bitorder="little"):
        assert with_boolean_lists(dense(data, type).encode()) == f"dense<{listed(values)}> : {type}".encode()


@pytest.mark.parametrize("source", [".mlir", ".mlirbc"])
@pytest.mark.parametrize("target", [".mlir", ".mlirbc"])
@pytest.mark.parametrize(("options", "resources"), [({}, 0), ({"outline_constants": True}, 2)])
def test_inline_weights_fold(tmp_path, source, target, options, resources):
    b = Builder()
    output = fold(tmp_path, b.text(b.transpose(b.inline(W)), b.inline(V)), source, target, **options)
    output.assert_returns(W.T, V)
    assert len(output.blobs) == resources
    assert INLINE_STEM not in output.path.read_bytes()
    assert (tmp_path / f"again{target}").read_bytes() == output.path.read_bytes()


def test_each_part_of_a_split_file_streams():
    parts = [f"ml_program.global public @a({dense(array)}) : {T}\n" for array in (W, V)]
    done = run("-", "--split-input-file", input="// -----\n".join(parts).encode())
    assert done.stdout == b"// -----\n".join(by_mlir(part, "text") for part in parts)
