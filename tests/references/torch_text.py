"""Writes a case for a torch op from its operands. Eager gives the result types."""

import struct
import warnings
from copy import deepcopy

import numpy as np
import torch

from prefold_core.dialects.torch.code import Code, Objection, writing
from prefold_core.dialects.torch.definitions import results_of
from prefold_core.ir.walking import ops_named
from prefold_core.references.torch import as_tensor, call, operator_of
from tests.references.cases import Case, dtype_of
from tests.references.torch_draws import CODES, ELEMENTS, Device
from tests.support.folding import MLIR

_ELEMENTS = {getattr(torch, dtype_of(element).name): element for element in CODES}


def vtensor(shape, element):
    return f"!torch.vtensor<[{','.join(str(size) if isinstance(size, int) else '?' for size in shape)}],{element}>"


class Function:
    """Values are pairs of a name and a type. Some sizes are hidden by casts, and some numbers come from tensors."""

    def __init__(self, draw):
        self._draw, self._lines, self._tensors, self.arguments, self.operands = draw, [], {}, [], []
        self._hides_sizes, self._hides_numbers = draw.chance(0.1), draw.chance(0.1)

    def add(self, name, operands, types, properties=""):
        result = f"%r{len(self._lines)}"
        names, kinds = (", ".join(operand[side] for operand in operands) for side in (0, 1))
        self._lines.append(
            f'{result}:{len(types)} = "{name}"({names}) {properties} : ({kinds}) -> ({", ".join(types)})'
        )
        return [(f"{result}#{position}", type) for position, type in enumerate(types)]

    def argument(self, array, type):
        self.operands.append(array)
        self.arguments.append((f"%a{len(self.arguments)}", type))
        return self.arguments[-1]

    def hidden(self, shape):
        return [None if self._hides_sizes and self._draw.flag() else size for size in shape]

    def cast(self, value, type):
        return value if value[1] == type else self.add("torch.tensor_static_info_cast", [value], [type])[0]

    def value(self, operand, formal=""):
        if isinstance(operand, np.ndarray):
            if id(operand) not in self._tensors:
                element = ELEMENTS[operand.dtype]
                static = self.argument(operand, vtensor(operand.shape, element))
                self._tensors[id(operand)] = self.cast(static, vtensor(self.hidden(operand.shape), element))
            return self._tensors[id(operand)]
        if isinstance(operand, list):
            item = "optional<vtensor>" if "Optional[Tensor]" in formal else "vtensor" if "Tensor" in formal else "int"
            return self.add("torch.prim.ListConstruct", list(map(self.value, operand)), [f"!torch.list<{item}>"])[0]
        if operand is None:
            return self.add("torch.constant.none", [], ["!torch.none"])[0]
        if isinstance(operand, str):
            kind, type = ("device", "Device") if isinstance(operand, Device) else ("str", "str")
            return self.add(f"torch.constant.{kind}", [], [f"!torch.{type}"], f'<{{value = "{operand}"}}>')[0]
        return self._number(operand)

    def _number(self, number):
        kind = type(number).__name__
        # What is asserted as the code runs is stricter than eager on negative and extreme numbers.
        if self._hides_numbers and kind != "bool" and 0 <= number < 100 and self._draw.flag():
            held = np.array(number)
            return self.add(
                "torch.aten.item", [self.argument(held, vtensor((), ELEMENTS[held.dtype]))], [f"!torch.{kind}"]
            )[0]
        text = f"0x{struct.pack('>d', number).hex()} : f64" if kind == "float" else str(number).lower()
        kind = "number" if self._draw.name == "torch.constant.number" else kind
        return self.add(f"torch.constant.{kind}", [], [f"!torch.{kind}"], f"<{{value = {text}}}>")[0]

    def text(self, results):
        arguments = ", ".join(f"{name}: {type}" for name, type in self.arguments)
        names, types = (", ".join(result[side] for result in results) for side in (0, 1))
        return "\n".join(
            [f"func.func @main({arguments}) -> ({types}) {{", *self._lines, f"return {names} : {types}", "}"]
        )

    def case(self, results, is_defined=True):
        return Case(self.text(results), self.operands, is_defined=is_defined)


def _for_eager(operand):
    if isinstance(operand, list):
        return list(map(_for_eager, operand))
    if isinstance(operand, Device):
        return torch.device(operand)
    return as_tensor(operand) if isinstance(operand, np.ndarray) else operand


def case_of(draw, name, operands):
    """None if the operands are such that no valid module has them."""
    operator, function = operator_of(name), Function(draw)
    values = [
        function.value(x, str(formal.type)) for x, formal in zip(operands, operator._schema.arguments, strict=True)
    ]
    try:
        with warnings.catch_warnings(action="ignore"):
            results = call(operator, _for_eager(operands))
    except (AssertionError, IndexError, RuntimeError, TypeError, ValueError):
        return _refused_case(function, name, values, operator._schema.returns)
    if not isinstance(results[0], torch.Tensor):
        return _valid(_number_case(function, name, values, results[0]))
    if any(result.dtype not in _ELEMENTS for result in results):
        return None
    static = [vtensor(result.shape, _ELEMENTS[result.dtype]) for result in results]
    declared = [vtensor(function.hidden(result.shape), _ELEMENTS[result.dtype]) for result in results]
    returned = list(map(function.cast, function.add(name, values, declared), static))
    return _valid(function.case(returned, draw.is_defined))


def _number_case(function, name, values, result):
    """A number or a list folds only as part of a tensor."""
    if isinstance(result, list):
        operands = [*function.add(name, values, ["!torch.list<int>"]), *[function.value(None)] * 4]
        return function.case(function.add("torch.aten.ones", operands, [vtensor(result, "f32")]))
    result = int(result) if name == "torch.aten.item" and isinstance(result, bool) else result
    number = function.add(name, values, [f"!torch.{type(result).__name__}"])
    if isinstance(result, bool):
        number = function.add("torch.aten.Int.bool", number, ["!torch.int"])
    element = "f64" if isinstance(result, float) else "si64"
    returned = function.add("torch.prim.NumToTensor.Scalar", number, [vtensor((), element)])
    return function.case(returned)


def _refused_case(function, name, values, returns):
    """Eager raises an error. The op gets the result types with which prefold would take it, if there are any."""
    if str(returns[0].type) != "Tensor":
        return _valid(_number_case(function, name, values, 0)._replace(is_defined=False))
    trial = deepcopy(function)
    case = _valid(trial.case(trial.add(name, values, [vtensor([None], "f32")] * len(returns))))
    if case is None:
        return None
    with MLIR.context():
        module = MLIR.ir.Module.parse(case.text)
        op = ops_named(module.operation, [name])[-1]
        try:
            with writing(Code(op, "")):
                results = results_of(op)
        except Objection:
            return None
    if any(not isinstance(size, int) or size == 0 for result in results for size in result.shape):
        return None  # no constant has the first, and the second has no element to be wrong
    returned = function.add(name, values, [vtensor(result.shape, result.element) for result in results])
    return _valid(function.case(returned, is_defined=False))


def _valid(case):
    with MLIR.context():
        try:
            MLIR.ir.Module.parse(case.text)
        except MLIR.ir.MLIRError:
            return None
    return case
