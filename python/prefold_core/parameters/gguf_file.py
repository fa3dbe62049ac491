"""The GGUF format. It lists a tensor's sizes innermost first."""

import json
import struct
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from gguf.constants import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, GGUFEndian, GGUFValueType
from gguf.gguf_reader import GGUFReader

from prefold_core.formats.pieces import Pieces
from prefold_core.formats.source import Source
from prefold_core.parameters.archive import (
    GGUF_RANK,
    MOST_HEADER_BYTES,
    Archive,
    NoPlaceInPack,
    Parameter,
    damaged,
    stored_at,
    within_rank,
)
from prefold_core.tensors.tensor import Tensor

LONGEST_KEY = LONGEST_READ_KEY = 63  # that ggml loads
_MOST_ENTRIES, _DEEPEST_ARRAY, _HIGHEST_RANK, _LARGEST_ALIGNMENT = 1 << 16, 8, 32, 1 << 21
_ALIGNMENT_KEY, _ARCHITECTURE_KEY = "general.alignment", "general.architecture"
# The reader's own entries, and those that say how the archive was split.
_NOT_METADATA = "GGUF.version", "GGUF.tensor_count", "GGUF.kv_count", "split.no", "split.count", "split.tensors.count"
_PLAIN = frozenset(["f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64"])
_LENGTH = struct.Struct("<Q")


class Encoded(NamedTuple):
    """A value of the metadata, after its type, as the file has it."""

    data: bytes

    def as_text(self) -> str:
        value, _ = _value(self.data, 4, int.from_bytes(self.data[:4], "little"), decode=True)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _value(data: Any, at: int, kind: int, decode: bool, depth: int = 0) -> tuple[Any, int]:
    """A value, if it is to be decoded, and where it ends."""
    is_list, count = kind == GGUFValueType.ARRAY, 1
    if is_list:
        kind, count = struct.unpack_from("<IQ", data, at)
        at += 12
    scalar = GGUFReader.gguf_scalar_to_np.get(GGUFValueType(kind))
    if depth > _DEEPEST_ARRAY:
        raise ValueError(f"arrays are nested deeper than the limit of {_DEEPEST_ARRAY}")
    end = _within_header(data, at + count * (np.dtype(scalar).itemsize if scalar else _LENGTH.size))
    if scalar:
        values = np.frombuffer(data, scalar, count, at).tolist() if decode else [None]
        return values if is_list else values[0], end
    values = []
    for _ in range(count):
        if kind == GGUFValueType.ARRAY:
            item, at = _value(data, at, kind, decode, depth + 1)
        else:
            start = at + _LENGTH.size
            at = start + _LENGTH.unpack_from(data, at)[0]
            item = decode and data[start:at].decode(errors="backslashreplace")
        if decode:
            values.append(item)
    return values if is_list or not decode else values[0], _within_header(data, at)


def _within_header(data: Any, end: int) -> int:
    if end > len(data):
        raise ValueError("it is cut short, or a length in its header is wrong")
    if end > MOST_HEADER_BYTES:
        raise ValueError(f"its header is over the limit of {MOST_HEADER_BYTES:,} bytes")
    return end


class _Reader(GGUFReader):
    """The library's reader trusts every length, and takes seconds over a vocabulary, with an object for each word."""

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        _within_header(self.data, int(offset) + int(count) * np.dtype(dtype).itemsize)
        return super()._get(offset, dtype, count, override_order)

    def _build_fields(self, offs: int, count: int) -> int:
        if self.endianess == GGUFEndian.BIG:
            raise ValueError("it is big-endian")
        if max(count, self.fields["GGUF.tensor_count"].contents()) > _MOST_ENTRIES:
            raise ValueError(f"it has over {_MOST_ENTRIES:,} tensors or keys, which is the limit")
        return super()._build_fields(offs, count)

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        _, end = _value(self.data, orig_offs, raw_type, decode=False)
        return end - orig_offs, [self.data[orig_offs:end]], [0], [GGUFValueType.ARRAY]

    def _build_tensors(self, start_offs: int, fields: Any) -> None:
        self.tensor_fields = fields


def read(source: Source) -> Archive:
    parameters: dict[str, Parameter] = {}
    try:
        with np.errstate(all="raise"):
            reader = _Reader(source.name)
        if reader.alignment > _LARGEST_ALIGNMENT:
            raise ValueError(f"its alignment is over the limit of {_LARGEST_ALIGNMENT}")
        for field in reader.tensor_fields:
            if field.name in parameters:
                raise ValueError(f"it has two tensors named '{field.name}'")
            parameters[field.name] = _parameter(source, field, int(reader.data_offset))
    except (ArithmeticError, KeyError, OSError, ValueError, struct.error) as error:
        cause = error.args[0] if isinstance(error, KeyError) else error
        raise damaged(source, f"cannot read the file as GGUF: {cause}") from None
    fields = (field for field in reader.fields.values() if field.name not in _NOT_METADATA)
    metadata = {field.name: Encoded(b"".join(part.tobytes() for part in field.parts[2:])) for field in fields}
    return Archive(parameters, metadata, [source.name])


def _parameter(source: Source, field: Any, data_offset: int) -> Parameter:
    *_, sizes, code, offset = field.parts
    if len(sizes) > _HIGHEST_RANK:
        raise ValueError(f"'{field.name}' has a rank over the limit of {_HIGHEST_RANK}")
    shape, type = tuple(sizes[::-1].tolist()), GGMLQuantizationType(int(code[0]))
    block, block_bytes = GGML_QUANT_SIZES[type]
    if prod(shape[-1:]) % block:
        raise ValueError(f"the rows of '{field.name}' are not whole {type.name} blocks")
    data = stored_at(source, field.name, data_offset + int(offset[0]), prod(shape) // block * block_bytes)
    is_plain = type.name.lower() in _PLAIN
    return Parameter(type.name.lower() if is_plain else type.name, shape, data, not is_plain, source.name, True)


def holds(element: str) -> bool:
    return element in _PLAIN


def _string(text: str) -> bytes:
    data = text.encode()
    return _LENGTH.pack(len(data)) + data


def _encoded(value: str | Encoded) -> bytes:
    return value.data if isinstance(value, Encoded) else struct.pack("<I", GGUFValueType.STRING) + _string(value)


def laid_out(parameters: Mapping[str, Parameter], metadata: Mapping[str, Any], alignment: int) -> Pieces:
    """The library's writer would encode the metadata anew, and takes only tensors that are whole in memory."""
    entries = dict(metadata) if _ARCHITECTURE_KEY in metadata else {_ARCHITECTURE_KEY: "unknown", **metadata}
    stated = entries.get(_ALIGNMENT_KEY)
    alignment = max(alignment, int(stated.as_text()) if isinstance(stated, Encoded) else GGUF_DEFAULT_ALIGNMENT)
    if stated is not None or alignment != GGUF_DEFAULT_ALIGNMENT:
        entries[_ALIGNMENT_KEY] = Encoded(struct.pack("<II", GGUFValueType.UINT32, alignment))
    header = [struct.pack("<4sIQQ", b"GGUF", 3, len(parameters), len(entries))]
    header += (_string(key) + _encoded(value) for key, value in entries.items())
    offset = 0
    for key, parameter in parameters.items():
        type = GGMLQuantizationType.__members__.get(parameter.type.upper())
        if type is None:
            raise NoPlaceInPack(f"the parameter '{key}', which is {parameter}")
        sizes = within_rank(parameter.shape, GGUF_RANK)[::-1]
        header.append(_string(key) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, type, offset))
        offset += parameter.data.nbytes + -parameter.data.nbytes % alignment
    pieces = Pieces()
    contents: list[bytes | Tensor] = [b"".join(header), *(parameter.data for parameter in parameters.values())]
    for piece in contents:
        pieces.add(piece)
        pieces.add(bytes(-pieces.end % alignment))
    return pieces
