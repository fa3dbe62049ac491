"""torch, without torch: a case for each way in which torch-mlir's lowering is not eager PyTorch."""

import numpy as np
import pytest

from prefold_core.dialects.torch import DIALECT
from prefold_core.ir.walking import all_ops
from tests.support.builder import blob_text, random_bits, trailer
from tests.support.floats import NARROW
from tests.support.folding import MLIR, fold

INF, NAN, BF16 = np.inf, np.nan, NARROW["bf16"]
_ELEMENTS = {"?": "i1", "u1": "ui8", "i1": "si8", "i4": "si32", "i8": "si64", "f2": "f16", "f4": "f32", "f8": "f64"}
ELEMENTS = {np.dtype(key): name for key, name in {**_ELEMENTS, BF16: "bf16", "c8": "complex<f32>"}.items()}


def of(dtype, *values):
    return np.array(values, dtype)


def type_of(array):
    return f"!torch.vtensor<[{','.join(map(str, array.shape))}],{ELEMENTS[array.dtype]}>"


class Program:
    """Values are pairs of a name and a type."""

    def __init__(self):
        self.lines, self.blobs = [], {}

    def op(self, name, operands, *types, properties=""):
        names, kinds = (
            (", ".join(side) for side in zip(*map(self.value, operands), strict=True)) if operands else ("", "")
        )
        result = f"%r{len(self.lines)}"
        self.lines.append(
            f'{result}:{len(types)} = "torch.{name}"({names}) {properties} : ({kinds}) -> ({", ".join(types)})'
        )
        return [(f"{result}#{position}", type) for position, type in enumerate(types)]

    def value(self, operand):
        if isinstance(operand, tuple):
            return operand
        if isinstance(operand, list):
            item = "int" if all(isinstance(each, int) for each in operand) else "vtensor"
            return self.op("prim.ListConstruct", operand, f"!torch.list<{item}>")[0]
        if isinstance(operand, np.ndarray):
            name, sizes = f"w{len(self.blobs)}", "".join(f"{size}x" for size in operand.shape)
            self.blobs[name] = blob_text(operand)
            data = f"dense_resource<{name}> : tensor<{sizes}{ELEMENTS[operand.dtype]}>"
            return self.op("vtensor.literal", [], type_of(operand), properties=f"<{{value = {data}}}>")[0]
        if operand is None:
            return self.op("constant.none", [], "!torch.none")[0]
        kind = type(operand).__name__
        text = f'"{operand}"' if kind == "str" else str(operand).lower()
        return self.op(f"constant.{kind}", [], f"!torch.{kind}", properties=f"<{{value = {text}}}>")[0]

    def fold(self, tmp_path, result):
        name, type = result
        body = "\n".join([f"func.func @main() -> {type} {{", *self.lines, f"return {name} : {type}", "}", ""])
        return fold(tmp_path, body + (trailer(**self.blobs) if self.blobs else ""))


def fold_op(tmp_path, name, operands, type):
    program = Program()
    return program.fold(tmp_path, program.op(name if name.startswith("prim") else f"aten.{name}", operands, type)[0])


MOST, BYTES, FLAGS = 2**31 - 1, of("u1", 200, 3), of("?", True, True, False)
SQUARE = of("f4", [1, 2], [3, 4])
CASES = {
    "unsigned promotion": ("cat", [[BYTES, of("f4", 0.5)], 0], of("f4", 200, 3, 0.5)),
    "unsigned selection": ("where.self", [FLAGS[1:], BYTES, of("i4", -1, -2)], of("i4", 200, -2)),
    "unsigned order": ("amax", [BYTES, [0], True], of("u1", 200)),
    "boolean sum": ("sum.dim_IntList", [FLAGS, [0], True, 11], of("?", True)),
    "boolean fill": ("full", [[2], 2, 11, None, None, None], of("?", True, True)),
    "boolean accumulation": ("index_put", [FLAGS, [of("i8", 0)], FLAGS[:1], True], FLAGS),
    "boolean bounds": ("clamp_min.Tensor", [FLAGS, FLAGS[::-1].copy()], of("?", True, True, True)),
    "boolean to complex": ("prims.convert_element_type", [FLAGS, 10], of("c8", 1, 1, 0)),
    "narrowed rank 0": ("eq.Tensor", [of("i4", 5, 6), np.array(2**32 + 5)], of("?", True, False)),
    "floor division": ("div.Scalar_mode", [of("i4", MOST, -MOST, 7), -2, "floor"], of("i4", -(2**30), 2**30 - 1, -4)),
    "wide negation": ("neg", [of("i8", 2**60 + 1)], of("i8", -(2**60) - 1)),
    "long roll": ("roll", [of("f4", 1, 2, 3), [7], [0]], of("f4", 3, 1, 2)),
    "beta of zero": ("addmm", [of("f4", NAN, INF), SQUARE, SQUARE, 0, 1], SQUARE @ SQUARE),
    "infinite maximum": ("amax", [of("f4", -INF, -INF), [0], True], of("f4", -INF)),
    "first NaN": ("argmin", [of("f4", 1, NAN, 0, NAN), 0, True], of("i8", 1)),
    "clamped NaN": ("clamp", [of("f4", NAN, -3, 0.5), 0, 1], of("f4", NAN, 0, 0.5)),
    "negative zero": ("relu", [of("f4", -0.0, -1)], of("f4", -0.0, 0)),
    "truncated zero": ("trunc", [of("f4", -0.5, 1.5)], of("f4", -0.0, 1)),
    "root of zero": ("pow.Tensor_Scalar", [of("f4", -0.0, 4), 0.5], of("f4", -0.0, 2)),
    "weight of one": ("lerp.Scalar", [of("f4", 1e9), of("f4", 1), 1.0], of("f4", 1)),
    "norm of order 0": ("linalg_vector_norm", [of("f4", 0, 5, 7), 0, None, True, None], of("f4", 2)),
    "large correction": ("var.correction", [of("f4", 1, 2), None, 5, True], of("f4", INF)),
    "softmax of rank 0": ("softmax.int", [np.array(2.5, "f4"), 0, None], np.array(1, "f4")),
    "long narrow sum": ("sum", [np.ones(1024, BF16), None], np.array(1024, BF16)),
    "cancelling sum": ("sum", [of("f8", 1e17, 1, -1e17), None], np.array(1.0)),
    "two roundings": ("to.dtype", [of("f8", 1 + 2**-11 + 2**-40), 5, False, False, None], of("f2", 1)),
    "unrounded factor": ("mul.Scalar", [of("f2", 2**-10), 70000.0], of("f2", 70000 / 1024)),
    "scattered denormal": ("index_put", [of(BF16, 1, 2), [of("i8", -1)], of(BF16, 1e-40), False], of(BF16, 1, 1e-40)),
}


@pytest.mark.parametrize(("name", "operands", "expected"), CASES.values(), ids=CASES)
def test_an_op_gives_what_eager_does(tmp_path, name, operands, expected):
    fold_op(tmp_path, name, operands, type_of(expected)).assert_returns(expected)


REFUSED = {
    "division by zero": ("floor_divide", [of("i4", 1), of("i4", 0)], "[1],si32", "undefined"),
    "index": ("index_select", [SQUARE, 0, of("i8", -1)], "[1,2],f32", "undefined"),
    "cast": ("to.dtype", [of("f4", 1e10), 3, False, False, None], "[1],si32", "undefined"),
    "overflowing fill": ("fill.Scalar", [of("i1", 1), 300], "[1],si8", "unsupported"),
    "negative power": ("pow.Tensor_Scalar", [of("i4", 2), -1], "[1],si32", "unsupported"),
    "subtracted boolean": ("sub.Tensor", [of("i4", 1, 2, 3), FLAGS, 1], "[3],si32", "unsupported"),
    "type that eager does not give": ("sum", [of("i4", 1, 2), None], "[],si32", "unsupported"),
}


@pytest.mark.parametrize(("name", "operands", "type", "reason"), REFUSED.values(), ids=REFUSED)
def test_what_eager_refuses_is_kept(tmp_path, name, operands, type, reason):
    assert fold_op(tmp_path, name, operands, f"!torch.vtensor<{type}>").reasons == [reason]


def test_numbers_follow_python_even_if_they_are_computed(tmp_path):
    program = Program()
    (item,) = program.op("aten.item", [of("i4", -7)], "!torch.int")
    (rest,) = program.op("aten.remainder.int", [item, 3], "!torch.int")
    (result,) = program.op("aten.add.Scalar", [BYTES, rest, 1], type_of(BYTES))
    program.fold(tmp_path, result).assert_returns(BYTES + 2)


def test_a_long_sort_with_ties_has_values_but_no_indices(tmp_path):
    program, data = Program(), np.arange(40, dtype="u1") * 32
    values, indices = program.op("aten.sort", [data, 0, False], type_of(data), "!torch.vtensor<[40],si64>")
    program.fold(tmp_path, values).assert_returns(np.sort(data))
    assert program.fold(tmp_path, indices).reasons == ["undefined"]


def test_a_layout_chain_moves_bits_and_its_lists_go(tmp_path):
    program, data = Program(), random_bits((40, 30), "bf16").view(BF16)
    (turned,) = program.op("aten.transpose.int", [data, 0, 1], type_of(data.T))
    (joined,) = program.op("aten.cat", [[turned, turned], 0], "!torch.vtensor<[60,40],bf16>")
    (padded,) = program.op("aten.constant_pad_nd", [joined, [0, 1], 0.5], "!torch.vtensor<[60,41],bf16>")
    output = program.fold(tmp_path, padded)
    output.assert_returns(np.hstack([np.vstack([data.T, data.T]), np.full((60, 1), 0.5, BF16)]))
    assert (output.report.folded[0].engine, len(output.blobs)) == ("layout", 1)
    assert not output.ops["torch.prim.ListConstruct"]


def test_a_result_of_dynamic_type(tmp_path):
    output = fold_op(tmp_path, "abs", [SQUARE], "!torch.vtensor<[?,?],f32>")
    assert "tensor<2x2xf32>) : !torch.vtensor<[2,2],f32>" in output.text
    assert output.ops["torch.tensor_static_info_cast"] == 1


def test_a_dynamic_size_of_one_broadcasts(tmp_path):
    program = Program()
    (row,) = program.op("aten.abs", [SQUARE[:1]], "!torch.vtensor<[?,?],f32>")
    (result,) = program.op("aten.mul.Tensor", [SQUARE, row], type_of(SQUARE))
    program.fold(tmp_path, result).assert_returns(SQUARE * SQUARE[:1])


_LIST, _TENSOR = "!torch.list<int>", "!torch.vtensor"


@pytest.mark.parametrize(
    ("op", "changes"),
    [
        (f'%r = "torch.aten.append.t"(%l, %n) : ({_LIST}, !torch.int) -> {_LIST}', True),
        (f'%r = "torch.aten._set_item.t"(%l, %n, %n) : ({_LIST}, !torch.int, !torch.int) -> {_LIST}', True),
        (f'"torch.aten.insert.t"(%l, %n, %n) : ({_LIST}, !torch.int, !torch.int) -> ()', True),
        (f'"torch.aten.sort.int"(%l, %b) : ({_LIST}, !torch.bool) -> ()', True),
        (f'%r = torch.operator "aten.pop.t"(%l, %n) : ({_LIST}, !torch.int) -> !torch.int', True),
        (f'%r = torch.operator "torch.aten.add_.t"(%l, %l) : ({_LIST}, {_LIST}) -> {_LIST}', True),
        (f'%r = torch.operator "torch.mine.op"(%l) : ({_LIST}) -> {_TENSOR}', True),
        (f'%r = "torch.prim.TupleConstruct"(%l) : ({_LIST}) -> !torch.tuple<list<int>>', True),
        (f'%r = "torch.derefine"(%l) : ({_LIST}) -> !torch.optional<list<int>>', True),
        (f'%r = "torch.aten.len.t"(%l) : ({_LIST}) -> !torch.int', False),
        (f'%r = "torch.aten.reflection_pad1d"(%t, %l) : ({_TENSOR}, {_LIST}) -> {_TENSOR}', False),
        (f'%r = torch.operator "torch.aten.new_op"(%t, %l) : ({_TENSOR}, {_LIST}) -> {_TENSOR}', False),
    ],
)
def test_which_ops_may_change_a_list(op, changes):
    text = f"func.func @f(%l: {_LIST}, %n: !torch.int, %b: !torch.bool, %t: {_TENSOR}) {{ {op}\nreturn }}"
    with MLIR.context():
        module = MLIR.ir.Module.parse(text)
        user = all_ops(module.operation)[2]
        answers = [DIALECT.may_change(user, position) for position in range(len(user.operands))]
        assert answers == [changes and str(value.type) == _LIST for value in user.operands]


def test_a_list_that_is_changed_through_another_is_not_constant(tmp_path):
    square, lists = "!torch.vtensor<[2,2],si64>", "!torch.list<list<int>>"
    text = f"""func.func @main() -> {square} {{
      %w = torch.vtensor.literal(dense<[[1, 2], [3, 4]]> : tensor<2x2xsi64>) : {square}
      %0 = torch.constant.int 0
      %1 = torch.constant.int 1
      %order = torch.prim.ListConstruct %0, %1 : (!torch.int, !torch.int) -> {_LIST}
      %outer = torch.prim.ListConstruct %order : ({_LIST}) -> {lists}
      %same = torch.aten.__getitem__.t %outer, %0 : {lists}, !torch.int -> {_LIST}
      %a = torch.aten._set_item.t %same, %0, %1 : {_LIST}, !torch.int, !torch.int -> {_LIST}
      %b = torch.aten._set_item.t %same, %1, %0 : {_LIST}, !torch.int, !torch.int -> {_LIST}
      %r = torch.aten.permute %w, %order : {square}, {_LIST} -> {square}
      return %r : {square}
    }}"""
    assert fold(tmp_path, text).ops["torch.aten.permute"] == 1
