"""Writes the C function that passes a runner's slots to a routine. Only the manifest's symbol is not our own text."""

from collections.abc import Sequence

from prefold_core.ir.types import Element, ValueType
from prefold_runners.manifest import Entry

_INTEGERS = {
    f"{prefix}{bits}": f"{sign}int{bits}_t"
    for prefix, sign in [("i", ""), ("si", ""), ("ui", "u")]
    for bits in (8, 16, 32, 64)
}
C_TYPES = {**_INTEGERS, "i1": "_Bool", "index": "prefold_index", "f32": "float", "f64": "double"}

_PROLOGUE = """#include "prefold_memref.h"
#include "runner.h"
"""


def symbol_of(entry: Entry) -> str:
    return entry.symbol if entry.abi == "bare" else f"_mlir_ciface_{entry.symbol}"


def glue(entry: Entry, operands: Sequence[ValueType], results: Sequence[ValueType]) -> str:
    """The text depends on ranks and on the types of scalars, so calls of all sizes share one program."""
    is_bare, symbol = entry.abi == "bare", symbol_of(entry)
    types, arguments, before, after = [], [], [], []
    for n, type in enumerate(operands):
        if type.kind == "scalar":
            types.append(C_TYPES[type.element.name])
            arguments.append(_scalar(type.element, n))
        else:
            types.append("void *")
            arguments.append(f"prefold_slots[{n}].data" if is_bare else f"&prefold_{n}")
            before += [] if is_bare else _descriptor(type, n)
    numbered, returned, assignment = list(enumerate(results, len(operands))), "void", ""
    if is_bare:
        types += ["void *"] * len(results)
        arguments += [f"prefold_slots[{n}].data" for n, _ in numbered]
    else:
        members = " ".join(f"{_member(type)} r{n};" for n, type in numbered)
        before += [
            f"struct {{ {members} }} prefold_all;",
            "__builtin_memset(&prefold_all, prefold_fill, sizeof prefold_all);",
        ]
        before.append("size_t prefold_least = SIZE_MAX;")
        for n, type in numbered:
            bytes = f"prefold_slots[{n}].bytes"
            before += [f"if ({bytes} < prefold_least) prefold_least = {bytes};"] * (type.kind == "tensor")
            after += _taken(type, n)
        # Less, so that a block whose size counts elements instead of bytes is seen too.
        before.append("prefold_watch_allocations(prefold_least / 16);")
        after += [f"prefold_release_result(prefold_all.r{n}.allocated);" for n, t in numbered if t.kind == "tensor"]
        if [type.kind for type in results] == ["scalar"]:
            returned, assignment = _member(results[0]), f"prefold_all.r{len(operands)} = "
        else:
            types, arguments = ["void *", *types], ["&prefold_all", *arguments]
    body = "\n  ".join([*before, f"{assignment}{symbol}({', '.join(arguments)});", *after])
    declaration = f"{returned} {symbol}({', '.join(types) or 'void'});"
    return f"{_PROLOGUE}{declaration}\nvoid prefold_call(prefold_slot *prefold_slots) {{\n  {body}\n}}\n"


def _scalar(element: Element, n: int) -> str:
    bits, type = f"prefold_slots[{n}].bits", C_TYPES[element.name]
    if element.is_float:
        return f"(union {{ uint{element.bits}_t bits; {type} value; }}){{{bits}}}.value"
    return f"({type}){bits}"


def _member(type: ValueType) -> str:
    if type.kind == "scalar":
        return C_TYPES[type.element.name]
    return f"PREFOLD_MEMREF(void, {len(type.sizes)})" if type.sizes else "PREFOLD_MEMREF_0D(void)"


def _descriptor(type: ValueType, n: int) -> list[str]:
    slot, axes = f"prefold_slots[{n}]", range(len(type.sizes or ()))
    lists = [f"{{{', '.join(f'{slot}.{field}[{a}]' for a in axes)}}}" for field in ("sizes", "strides") if axes]
    return [f"{_member(type)} prefold_{n} = {{{', '.join([f'{slot}.data', f'{slot}.data', '0', *lists])}}};"]


def _taken(type: ValueType, n: int) -> list[str]:
    slot, result = f"prefold_slots[{n}]", f"prefold_all.r{n}"
    if type.kind == "scalar":
        return [f"__builtin_memcpy({slot}.data, &{result}, sizeof {result});"]
    wrong = [f"{result}.offset != 0"]
    for a in range(len(type.sizes or ())):
        wrong.append(f"{result}.sizes[{a}] != {slot}.sizes[{a}]")
        wrong.append(f"({slot}.bytes && {slot}.sizes[{a}] > 1 && {result}.strides[{a}] != {slot}.strides[{a}])")
    return [
        f'if ({" || ".join(wrong)}) prefold_fail("descriptor", {n});',
        f"prefold_take_result(prefold_slots, {n}, {result}.allocated, {result}.aligned);",
    ]
