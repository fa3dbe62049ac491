"""Reads a file into a Program."""

import os
import re
from collections.abc import Sequence
from functools import partial

from prefold_core.errors import PrefoldError
from prefold_core.formats.booleans import with_boolean_lists
from prefold_core.formats.bytecode import USE_GENERIC_TEXT, Container, Malformed
from prefold_core.formats.bytecode_reader import split_bytecode
from prefold_core.formats.resources import INLINE_STEM, LEAST_INLINE_BYTES
from prefold_core.formats.source import Source
from prefold_core.formats.strings import odd_character, shown
from prefold_core.formats.text_limits import check_names, check_nesting
from prefold_core.formats.text_reader import SplitText, split_text
from prefold_core.ir.bindings import Bindings, Module
from prefold_core.ir.containment import Containment
from prefold_core.ir.declarations import renamed_resource
from prefold_core.ir.locations import first_error
from prefold_core.ir.program import Program
from prefold_core.ir.properties import properties_text
from prefold_core.ir.walking import ops_named


def read_program(bindings: Bindings, source: Source, containment: Containment) -> Program:
    """Needs a current context, which must be fresh."""
    return (_read_bytecode if source.is_bytecode else _read_text)(bindings, source, containment)


def _parse(bindings: Bindings, file: str, ops: bytes) -> Module:
    try:
        return bindings.ir.Module.parse(ops)
    except bindings.ir.MLIRError as error:
        raise PrefoldError(*first_error(error, file)) from None
    except (RuntimeError, UnicodeDecodeError):
        raise PrefoldError(f"{file}:0:0", "MLIR refuses the module, with a message that is not UTF-8") from None


def _read_text(bindings: Bindings, source: Source, containment: Containment) -> Program:
    text = split_text(source)
    ops, failure = text.ops, source.error(None, "MLIR's parser crashes or runs out of memory on this text")
    try:
        check_nesting(ops, source.name)
        check_names(ops, source.name)
        module = containment.read(bindings, partial(_parse_text, bindings, source.name, ops), len(ops), failure)
    except PrefoldError as error:
        raise _as_in_file(error, source.name, text) from None
    # Locations that already name "-" were printed by a tool, which gave one to every op.
    if b'"-":' not in ops:
        bindings.bridge.name_source(module.operation, os.fsencode(source.name))
    return Program(bindings, module, text.resources, source)


def _as_in_file(error: PrefoldError, file: str, text: SplitText) -> PrefoldError:
    """The error as it would be with the large literals in their places."""
    if not text.shortenings:
        return error
    place, cause = error.place, re.sub(rf"dense_resource<{INLINE_STEM.decode()}[\w.]*>", "dense<...>", error.cause)
    if found := re.fullmatch(rf"{re.escape(file)}:([1-9]\d*):(\d+)", place):
        place = f"{file}:{found[1]}:{text.column_in_file(int(found[1]), int(found[2]))}"
    return PrefoldError(place, cause)


def _parse_text(bindings: Bindings, file: str, ops: bytes) -> Module:
    bindings.load_rare_dialects(lambda dialect: f"{dialect}.".encode() in ops)
    try:
        return _parse(bindings, file, with_boolean_lists(ops))
    except PrefoldError as error:
        if error.cause == "unexpected character":
            line, column = map(int, error.place.rsplit(":", 2)[1:])
            rest = ops.split(b"\n", line)[line - 1][column - 1 :][:4].decode(errors="replace")
            raise PrefoldError(error.place, error.cause + odd_character(rest)) from None
        if "custom op" not in error.cause:
            raise
        raise PrefoldError(error.place, f"{error.cause}; if it is another tool's op, {USE_GENERIC_TEXT}") from None


def _read_bytecode(bindings: Bindings, source: Source, containment: Containment) -> Program:
    try:
        container = Container(source.data)
        parse = partial(_parse_contained, bindings, source, container, containment)
        if large := list(container.builtin_attributes(LEAST_INLINE_BYTES)):
            from prefold_core.ir.inline_reading import split_with_inline  # most modules have no large attribute

            ops, resources = split_with_inline(bindings, source, container, large, parse)
        else:
            ops, resources = split_bytecode(source, container)
        return Program(bindings, parse(ops), resources, source)
    except Malformed as fault:
        raise source.error(fault.offset, fault.cause) from None


def _parse_contained(
    bindings: Bindings, source: Source, container: Container, containment: Containment, ops: bytes
) -> Module:
    cause = f"MLIR's reader fails on this bytecode by {container.producer}; unless it is damaged"
    failure = source.error(None, f"{cause}, {USE_GENERIC_TEXT}")
    parse = partial(_parse_bytecode, bindings, source.name, ops, container.natively_encoded_ops)
    return containment.read(bindings, parse, len(ops), failure)


def _parse_bytecode(bindings: Bindings, file: str, ops: bytes, natively_encoded: Sequence[str]) -> Module:
    container, place = Container(ops), f"{file}:0:0"
    bindings.load_rare_dialects(lambda dialect: dialect.encode() in container.dialects)
    unknown = {name for name in natively_encoded if not bindings.ir.Context.current.is_registered_operation(name)}
    try:
        module = _parse(bindings, file, ops)
    except PrefoldError as error:
        lacking = f", and has ops that these bindings lack, such as '{min(unknown)}'" if unknown else ""
        cause = f"{error.cause}; the bytecode is by {container.producer}{lacking}"
        raise PrefoldError(place, f"{cause}: choose --bindings of the same version, or {USE_GENERIC_TEXT}") from None
    if not all(map(bytes.isascii, container.strings)):
        try:
            check_names(bindings.bridge.print(module.operation, generic=True, elide=True), file)
        except PrefoldError:
            raise PrefoldError(place, "the name of an op or an attribute is not UTF-8") from None
    if name := next((op.name for op in ops_named(module.operation, unknown) if properties_text(op)), None):
        cause = f"'{name}' is unknown, and only its own dialect can decode its properties from bytecode"
        raise PrefoldError(place, f"{cause}: choose --bindings that have the dialect, or {USE_GENERIC_TEXT}")
    if lost := renamed_resource(bindings, container, module):
        cause = f"MLIR cannot read resource {shown(lost)} back from bytecode, because a dialect's attribute holds it"
        raise PrefoldError(place, f"{cause}: {USE_GENERIC_TEXT}")
    return module
