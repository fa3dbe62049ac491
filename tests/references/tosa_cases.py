"""What TOSA's generators share: an op with its operands and its value by the specification, and its text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tests.references.cases import Case, dtype_of, integer_range, is_float, random_data, random_shape, tensor_type


class Tensor(NamedTuple):
    data: np.ndarray
    element: str
    is_inline: bool = False  # a constant in the function, and not an argument

    @property
    def type(self):
        return tensor_type(self.data.shape, self.element)

    @property
    def exact(self):
        """As f64, or as Python's integers."""
        return self.data.astype("f8") if is_float(self.element) else self.data.astype(object)


class Shape(NamedTuple):
    """A constant shape, or the result of an op on other operands."""

    sizes: Sequence[int]
    name: str = "tosa.const_shape"
    operands: Sequence = ()
    attributes: str = ""

    @property
    def type(self):
        return f"!tosa.shape<{len(self.sizes)}>"


class Draw(NamedTuple):
    operands: Sequence[Tensor | Shape]
    results: Sequence[Tensor]
    attributes: str = ""
    is_defined: bool = True
    name: str | None = None  # if it is not the row's
    regions: str = ""


def tensor(rng, shape, element, edges=True):
    """Sometimes a splat."""
    data = random_data(rng, () if rng.random() < 0.08 else shape, element, edges)
    return Tensor(np.array(np.broadcast_to(data, shape), order="C"), element)


def shape_of(rng, least_rank=0, most_rank=4):
    """TOSA has no empty tensors."""
    return random_shape(rng, least_rank, most_rank, empty=False)


def between(rng, least, most):
    return int(rng.integers(least, most, endpoint=True))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def flag(value):
    return str(bool(value)).lower()


def array(name, values, element="i64"):
    return f"{name} = array<{element}{':' * bool(len(values))} {', '.join(map(str, values))}>"


def nan_mode(rng):
    """The attribute, and whether it ignores NaNs."""
    mode = pick(rng, ["PROPAGATE", "IGNORE"])
    return f"nan_mode = #tosa.nan_mode<{mode}>", mode == "IGNORE"


def scalar(value, element):
    return Tensor(np.array([value], dtype_of(element)), element, True)


def zero_point(rng, element):
    return scalar(pick(rng, [0, -128, 127, between(rng, -128, 127)]) if element == "i8" else 0, element)


def fits(values, element):
    if is_float(element):
        return np.ones(np.shape(values), bool)
    least, most = integer_range(element)
    return np.asarray((values >= least) & (values <= most), bool)


def _rounded_to_odd(value):
    """An f32 that rounds to a narrower type as the exact value does."""
    near = np.float32(value)
    if not np.isfinite(near) or float(near) == value or near.view("u4") & 1:
        return near
    return np.nextafter(near, np.float32(np.inf if value > float(near) else -np.inf))


def stored(values, element):
    """Floats round once, and integers wrap."""
    values = np.asarray(values)
    if element == "i1":
        return Tensor(values.astype(bool), element)
    items = values.ravel().tolist()
    if not is_float(element):
        least, most = integer_range(element)
        items = [(int(item) - least) % (most - least + 1) + least for item in items]
    elif element == "f32" and values.dtype == object:
        items = [np.array(item).astype("f4") for item in items]  # not by way of f64
    elif element not in ("f32", "f64"):
        items = np.array(list(map(_rounded_to_odd, items)), "f4")
    return Tensor(np.array(items, dtype_of(element)).reshape(values.shape), element)


def literal(value, element):
    if is_float(element):
        return f"0x{int(np.asarray(value).view(f'u{value.itemsize}')):X}"
    return flag(value) if element == "i1" else str(value)


def dense(constant):
    def nested(data):
        return f"[{', '.join(map(nested, data))}]" if data.ndim else literal(data, constant.element)

    return f"dense<{nested(constant.data)}> : {constant.type}"


def _listed(items):
    return ", ".join(items)


def _parameters(tensors, prefix):
    return _listed(f"%{prefix}{n}: {tensor.type}" for n, tensor in enumerate(tensors))


def _arguments(operands):
    """Those that the function takes, each once."""
    found = []
    for operand in operands:
        found += _arguments(operand.operands) if isinstance(operand, Shape) else [operand] * (not operand.is_inline)
    return list({id(operand): operand for operand in found}.values())


def _body(name, draw, prefix, terminator):
    names, lines = {id(argument): f"%{prefix}{n}" for n, argument in enumerate(_arguments(draw.operands))}, []

    def emit(name, operands, attributes, results, regions=""):
        used, value = _listed(map(name_of, operands)), f"%{prefix}_{len(lines)}"
        signature = f"({_listed(o.type for o in operands)}) -> ({_listed(r.type for r in results)})"
        lines.append(f'{value}:{len(results)} = "{name}"({used}) <{{{attributes}}}> {regions} : {signature}')
        return value

    def name_of(operand):
        if id(operand) in names:
            return names[id(operand)]
        if isinstance(operand, Tensor):
            return emit("tosa.const", [], f"values = {dense(operand)}", [operand])
        sizes = [int(size) for size in operand.sizes]
        values = f"values = dense<{sizes or ''}> : tensor<{len(sizes)}xindex>"
        attributes = values if operand.name == "tosa.const_shape" else operand.attributes
        return emit(operand.name, operand.operands, attributes, [operand])

    value = emit(draw.name or name, draw.operands, draw.attributes, draw.results, draw.regions)
    returned = _listed(f"{value}#{n}" for n in range(len(draw.results)))
    return "\n".join([*lines, f"{terminator} {returned} : {_listed(r.type for r in draw.results)}"]).replace("<{}>", "")


def region(name, draw, prefix):
    return f"{{ ^bb0({_parameters(_arguments(draw.operands), prefix)}):\n{_body(name, draw, prefix, 'tosa.yield')} }}"


def in_branch(rng, name, draw):
    """The op inside a `cond_if`, which compiled code evaluates. Some operands are constants that folders could see."""
    share = 0.4 * draw.is_defined  # a splat has its value even at an index out of range
    operands = [
        o._replace(is_inline=True) if isinstance(o, Tensor) and rng.random() < share else o for o in draw.operands
    ]
    branch, condition = region(name, draw._replace(operands=operands), "b"), tensor(rng, (), "i1")
    inputs = [condition, *_arguments(operands)]
    return Draw(inputs, draw.results, "", draw.is_defined, "tosa.cond_if", f"({branch}, {branch})")


def as_case(name, draw):
    arguments, results = _arguments(draw.operands), _listed(result.type for result in draw.results)
    text = f"func.func @main({_parameters(arguments, 'a')}) -> ({results}) {{\n{_body(name, draw, 'a', 'return')}\n}}"
    return Case(text, [a.data for a in arguments], [result.data for result in draw.results], draw.is_defined)
