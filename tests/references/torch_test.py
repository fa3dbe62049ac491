"""Every row of torch's table against eager PyTorch."""

from functools import partial

import pytest
import torch

from prefold_core.dialects import torch_c
from prefold_core.dialects.torch import TABLE
from prefold_core.dialects.torch.elements import INTEGERS, signless
from tests.references import torch_elementwise, torch_moves, torch_sums  # noqa: F401 (they add the generators)
from tests.references.cases import tensor_type
from tests.references.harness import check_row
from tests.references.torch_draws import CODES, GENERATORS, Device, Draw
from tests.references.torch_text import Function, case_of, vtensor

torch.set_num_threads(1)

# An op that eager has no operator for is tested as an operand of one that it has.
_USERS = {
    **dict.fromkeys(
        [f"torch.constant.{kind}" for kind in ("bool", "device", "float", "int", "none")],
        lambda d: ("torch.aten.full", [[2], d.pick(0.1, -0.0, 1e300), CODES["f64"], None, Device("cpu"), False]),
    ),
    "torch.constant.number": lambda d: ("torch.aten.mul.Scalar", [d.tensor(None, "si32"), d.pick(3, 0.1)]),
    "torch.constant.str": lambda d: (
        "torch.aten.div.Scalar_mode",
        [d.tensor(None, "si8"), 3, d.pick("floor", "trunc")],
    ),
    "torch.prim.ListConstruct": lambda d: ("torch.aten.cat", [[d.tensor([2]), d.tensor([3])], 0]),
}


def _static_info_cast(d):
    function, x = Function(d), d.tensor(d.shape(1))
    static = function.argument(x, vtensor(x.shape, d.element))
    return function.case([function.cast(function.cast(static, vtensor([None] * x.ndim, d.element)), static[1])])


def _number_to_tensor(d):
    function = Function(d)
    return function.case(function.add(d.name, [function.value(d.number())], [vtensor((), d.element)]))


def _through_builtin(d):
    element = next((e for e in sorted(INTEGERS) if signless(e) == d.element), d.element)
    function, x = Function(d), d.tensor(None, element)
    builtin = function.argument(x, tensor_type(x.shape, signless(element)))
    own = function.add("torch_c.from_builtin_tensor", [builtin], [vtensor(x.shape, element)])
    return function.case(function.add("torch_c.to_builtin_tensor", own, [builtin[1]]))


_WRITERS = {
    "torch.tensor_static_info_cast": _static_info_cast,
    "torch.prim.NumToTensor.Scalar": _number_to_tensor,
    **dict.fromkeys(torch_c.TABLE, _through_builtin),
}


def _generate(name, rng, element):
    d = Draw(rng, element, name)
    if name in _WRITERS:
        return _WRITERS[name](d)
    return case_of(d, *(_USERS[name](d) if name in _USERS else (name, GENERATORS[name](d))))


@pytest.mark.parametrize("row", [*TABLE.values(), *torch_c.TABLE.values()], ids=lambda row: row.name)
def test_a_row_agrees_with_eager(row):
    check_row(row, partial(_generate, row.name))


def test_every_generator_has_a_row():
    assert set(GENERATORS) <= set(TABLE)
