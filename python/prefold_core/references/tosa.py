"""Arm's reference model for TOSA, which the package `tosa-tools` ships as programs."""

import json
import re
import subprocess
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from prefold_core.dialects.core import CONSTANT, CONSTANT_ATTRIBUTE, words
from prefold_core.dialects.rewriting import create, rewriting
from prefold_core.ir.bindings import Module, Operation, Value, bindings_of
from prefold_core.ir.types import TypeReader, ValueType
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.numerics.arrays import numpy_dtype
from prefold_core.references.reference import NoAnswer, Reference
from prefold_core.tensors.tensor import Array

_MOST_SECONDS = 120
_TYPES = words("i1 i4 i8 i16 i32 i48 i64 ui8 ui16 ui32 ui64 f16 bf16 f32 f8E4M3FN f8E5M2")
# The model has only signless integers. These ops give the same bits on unsigned ones.
_SIGN_BLIND = words(
    """bitwise_and bitwise_not bitwise_or bitwise_xor clz concat cond_if const const_shape equal gather identity
    logical_left_shift logical_right_shift pad rescale reshape reverse scatter select slice tile transpose yield""",
    "tosa.",
)


def _programs() -> Path | None:
    spec = find_spec("tosa_tools")
    folders = (Path(folder, "bin") for folder in (spec and spec.submodule_search_locations) or ())
    return next((folder for folder in folders if (folder / "tosa_reference_model").is_file()), None)


def _run(folder: Path, program: str, *arguments: str) -> None:
    programs = _programs()
    if programs is None:
        raise NoAnswer("tosa-tools is not installed")
    # Without a PATH, the model cannot start a debugger when it fails.
    environment = {"PATH": "", "OMP_NUM_THREADS": "1", "LLVM_DISABLE_SYMBOLIZATION": "1"}
    try:
        done = subprocess.run(
            [programs / program, *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{program} took over {_MOST_SECONDS} s") from None
    if done.returncode:
        raise NoAnswer(f"{program} says: {' '.join(done.stdout.decode(errors='replace').split())[:300]}")


def _static_type(types: TypeReader, value: Value) -> ValueType:
    type = types.read(value.type)
    if type is None or type.kind != "tensor" or type.static_shape is None or type.element.name not in _TYPES:
        raise NoAnswer(f"the model lacks {value.type}")
    return type


def _as_tosa_constant(op: Operation) -> Sequence[Value]:
    return list(create(op, "tosa.const", op.results.types, [], values=op.attributes[CONSTANT_ATTRIBUTE]))


def _name_results(terminator: Operation) -> None:
    """The model names an output after its position only if it is a value of its own."""
    for position, value in enumerate(terminator.operands):
        (terminator.operands[position],) = create(terminator, "tosa.identity", [value.type], [value])


def _graph_text(module: Module) -> str:
    rewriting({CONSTANT: _as_tosa_constant, "func.return": _name_results})(module)
    function = ops_inside(module.operation)[0]
    function.attributes["sym_name"] = bindings_of(module).ir.StringAttr.get("main")
    text, unsigned = re.subn(r"(?<=[<x ])ui(?=\d+\b)", "i", function.get_asm(print_generic_op_form=True))
    if unsigned and not _SIGN_BLIND.issuperset(op.name for op in all_ops(function) if op.name.startswith("tosa.")):
        raise NoAnswer("the model lacks unsigned arithmetic")
    return text


def _stored(operand: Array) -> Array:
    """The operand as the model reads it from a file."""
    is_bytes = operand.dtype.kind == "u" or operand.dtype.name == "float8_e5m2"
    kind = "i" if operand.dtype.kind == "u" else "u"
    return np.array(operand.view(f"{kind}{operand.itemsize}") if is_bytes else operand, order="C")


@np.errstate(all="ignore")
def _loaded(path: Path, type: ValueType) -> Array:
    found, dtype = np.load(path), numpy_dtype(type.element)
    return np.asarray(found.astype(dtype) if found.dtype == np.float64 else found.view(dtype)).reshape(
        type.static_shape
    )


@np.errstate(all="ignore")
def _require_trusted(module: Module, operands: Sequence[Array]) -> None:
    """Raises NoAnswer where the model's own rounding errors would look like a wrong fold."""
    for op in all_ops(module.operation):
        if op.name == "tosa.cast" and [str(v.type.element_type) for v in (*op.operands, *op.results)] == [
            "i32",
            "bf16",
        ]:
            if not operands or any(np.abs(operand.astype(np.float64)).max() > 1 << 24 for operand in operands):
                raise NoAnswer("the model rounds a large i32 to f32 first, and then again to bf16")
        elif op.name in ("tosa.fft2d", "tosa.rfft2d") and not sum(np.abs(operand).sum() for operand in operands) < 1e6:
            raise NoAnswer("the model's terms do not cancel in the spectrum of so large a signal")


def _evaluate(module: Module, operands: Sequence[Array], precisely: bool = False) -> list[Array]:
    types, block = TypeReader(bindings_of(module)), ops_inside(module.operation)[0].regions[0].blocks[0]
    for argument in block.arguments:
        _static_type(types, argument)
    results = [_static_type(types, value) for value in list(block.operations)[-1].operands]
    _require_trusted(module, operands)
    inputs = [f"TosaInput_{number}" for number in range(len(operands))]
    outputs = [f"TosaOutput_{number}" for number in range(len(results))]
    with TemporaryDirectory(prefix="prefold-tosa-") as name:
        folder = Path(name)
        (folder / "graph.mlir").write_text(_graph_text(module))
        for file, operand in zip(inputs, operands, strict=True):
            np.save(folder / file, _stored(operand))
        (folder / "desc.json").write_text(_description(inputs, outputs))
        _run(folder, "tosa-translate", "--serialize", "graph.mlir", "-o", "graph.tosa")
        _run(folder, "tosa_reference_model", "--test_desc=./desc.json", "--tosa_level=NONE", f"-p{precisely:d}")
        return [_loaded(folder / f"{file}.npy", type) for file, type in zip(outputs, results, strict=True)]


def _description(inputs: Sequence[str], outputs: Sequence[str]) -> str:
    description: dict[str, object] = {"tosa_file": "graph.tosa"}
    for side, names in ("ifm", inputs), ("ofm", outputs):
        description |= {f"{side}_name": names, f"{side}_file": [f"{name}.npy" for name in names]}
    return json.dumps(description)


REFERENCE = Reference(
    name="Arm's TOSA reference model",
    is_installed=lambda: _programs() is not None,
    package="tosa-tools",
    most_steps=1 << 25,  # it does about 2^24 a second, and a tenth of that in a Fourier transform
    evaluate=_evaluate,
    evaluate_precisely=partial(_evaluate, precisely=True),
)
