"""The safetensors format."""

import json
from collections.abc import Mapping
from math import prod
from typing import Any

from safetensors import SafetensorError, safe_open

from prefold_core.formats.pieces import Pieces
from prefold_core.formats.source import Source
from prefold_core.parameters.archive import MOST_HEADER_BYTES, Archive, NoPlaceInPack, Parameter, damaged, stored_at

LONGEST_KEY = 255
LONGEST_READ_KEY = MOST_HEADER_BYTES
_METADATA = "__metadata__"
_ALIGNMENT = 64
# The format's name, with MLIR's and the bits that an element takes.
_TYPES = {
    "BOOL": ("i1", 8),
    **{f"I{bits}": (f"i{bits}", bits) for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (f"ui{bits}", bits) for bits in (8, 16, 32, 64)},
    **{f"F{bits}": (f"f{bits}", bits) for bits in (16, 32, 64)},
    "BF16": ("bf16", 16),
    "F8_E4M3": ("f8E4M3FN", 8),
    "F8_E4M3FNUZ": ("f8E4M3FNUZ", 8),
    "F8_E5M2": ("f8E5M2", 8),
    "F8_E5M2FNUZ": ("f8E5M2FNUZ", 8),
    "F8_E8M0": ("f8E8M0FNU", 8),
    "C64": ("complex<f32>", 64),
    "F4": ("F4", 4),
    "F6_E2M3": ("F6_E2M3", 6),
    "F6_E3M2": ("F6_E3M2", 6),
}
_NAMES = {ours: theirs for theirs, (ours, _) in _TYPES.items()}


def read(source: Source) -> Archive:
    try:
        with safe_open(source.name, framework="numpy") as file:
            slices = {key: file.get_slice(key) for key in file.offset_keys()}
            tensors = {key: (part.get_dtype(), tuple(part.get_shape())) for key, part in slices.items()}
            metadata = dict(sorted((file.metadata() or {}).items()))
    except (SafetensorError, OSError, ValueError) as error:
        cause = str(error).removeprefix("Error while deserializing header: ")
        if "not fully covered" in cause:
            cause = "it is cut short, or longer than its header says"
        raise damaged(source, f"cannot read the file as safetensors: {cause}") from None
    # The library has checked that the tensors follow the header and each other with no gap.
    offset, parameters = 8 + int.from_bytes(source.data[:8], "little"), {}
    for key, (name, shape) in tensors.items():
        if name not in _TYPES:
            raise damaged(source, f"'{key}' has the unknown type {name}")
        type, bits = _TYPES[name]
        data = stored_at(source, key, offset, prod(shape) * bits // 8)
        parameters[key] = Parameter(type, shape, data, bits < 8, source.name)
        offset += data.nbytes
    # Its order among empty tensors changes from run to run.
    empty = {key: parameters.pop(key) for key in sorted(parameters) if not parameters[key].data.size}
    return Archive(parameters | empty, metadata, [source.name])


def holds(element: str) -> bool:
    return element in _NAMES


def laid_out(parameters: Mapping[str, Parameter], metadata: Mapping[str, Any], alignment: int) -> Pieces:
    """The library writes only tensors that are whole in memory, so the header is made here."""
    texts = {key: value if isinstance(value, str) else value.as_text() for key, value in metadata.items()}
    alignment = max(alignment, _ALIGNMENT)
    # No gaps are allowed. A tensor is aligned if the sizes before it are, so the odd sizes go last.
    keys = sorted(
        parameters, key=lambda key: -min(alignment, parameters[key].data.nbytes & -parameters[key].data.nbytes)
    )
    header: dict[str, Any] = {}
    offset = 0
    for key in keys:
        parameter, size = parameters[key], parameters[key].data.nbytes
        name, shape = _NAMES.get(parameter.type), list(parameter.shape)
        if name is None:  # GGUF's blocks, as rows of bytes
            name, shape = "U8", [*shape[:-1], size // (prod(shape[:-1]) or 1)]
            texts[f"gguf.type.{key}"] = parameter.type
        if parameter.is_loose and parameter.declared is not None:
            shape = list(parameter.declared)
        header[key] = {"dtype": name, "shape": shape, "data_offsets": [offset, offset + size]}
        offset += size
    if _METADATA in header:
        raise NoPlaceInPack(f"a tensor named '{_METADATA}'")
    text = json.dumps(
        {_METADATA: dict(sorted(texts.items()))} | header if texts else header,
        ensure_ascii=False,
        separators=(",", ":"),
    )
    encoded = text.encode(errors="backslashreplace")
    encoded += b" " * (-(8 + len(encoded)) % alignment)
    if len(encoded) > MOST_HEADER_BYTES:
        raise NoPlaceInPack(f"a header of over {MOST_HEADER_BYTES:,} bytes")
    pieces = Pieces()
    pieces.add(len(encoded).to_bytes(8, "little") + encoded)
    for key in keys:
        pieces.add(parameters[key].data)
    return pieces
