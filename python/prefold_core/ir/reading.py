"""Reads a file into a Program."""

import os
import re

from prefold_core.errors import PrefoldError
from prefold_core.formats.booleans import with_boolean_lists
from prefold_core.formats.bytecode import Container, Malformed
from prefold_core.formats.bytecode_reader import split_bytecode
from prefold_core.formats.nesting import check_nesting
from prefold_core.formats.source import Source
from prefold_core.formats.strings import shown
from prefold_core.formats.text_reader import split_text
from prefold_core.ir.bindings import Bindings, Module, Operation
from prefold_core.ir.locations import first_error
from prefold_core.ir.mentions import as_container
from prefold_core.ir.program import Program

_USE_GENERIC_TEXT = "print the module as text with --mlir-print-op-generic, using the tool that wrote it"


def read_program(bindings: Bindings, source: Source) -> Program:
    """Needs a current context, which must be fresh."""
    if not source.is_bytecode:
        return _read_text(bindings, source)
    try:
        return _read_bytecode(bindings, source, Container(source.data))
    except Malformed as fault:
        raise source.error(fault.offset, fault.cause) from None


def _parse(bindings: Bindings, source: Source, ops: bytes) -> Module:
    try:
        return bindings.ir.Module.parse(ops)
    except bindings.ir.MLIRError as error:
        raise PrefoldError(*first_error(error, source.name)) from None
    except UnicodeDecodeError as error:  # the bindings could not hand over MLIR's message
        raise source.error(None, error.object.decode(errors="backslashreplace")) from None


def _read_text(bindings: Bindings, source: Source) -> Program:
    ops, resources = split_text(source)
    check_nesting(ops, source.name)
    bindings.load_rare_dialects(lambda dialect: f"{dialect}.".encode() in ops)
    try:
        module = _parse(bindings, source, with_boolean_lists(ops))
    except PrefoldError as error:
        if "custom op" not in error.cause:
            raise
        raise PrefoldError(error.place, f"{error.cause}; if it is another tool's op, {_USE_GENERIC_TEXT}") from None
    # Locations that already name "-" were printed by a tool, which gave one to every op.
    if b'"-":' not in ops:
        bindings.bridge.name_source(module.operation, os.fsencode(source.name))
    return Program(bindings, module, resources, source)


def _read_bytecode(bindings: Bindings, source: Source, container: Container) -> Program:
    ops, resources = split_bytecode(source, container)
    bindings.load_rare_dialects(lambda dialect: dialect.encode() in container.dialects)
    context = bindings.ir.Context.current
    unknown = {name for name in container.natively_encoded_ops if not context.is_registered_operation(name)}
    try:
        module = _parse(bindings, source, ops)
    except PrefoldError as error:
        lacking = f", and has ops that these bindings lack, such as '{min(unknown)}'" if unknown else ""
        cause = f"{error.cause}; the bytecode is by {container.producer}{lacking}: {_USE_GENERIC_TEXT}"
        raise source.error(None, cause) from None
    if unknown and (name := _first_with_properties(bindings, module, unknown)):
        cause = f"'{name}' is unknown, and only its own dialect can decode its properties from bytecode"
        raise source.error(None, f"{cause}: choose --bindings that have the dialect, or {_USE_GENERIC_TEXT}")
    _require_same_resources(bindings, source, container, module)
    return Program(bindings, module, resources, source)


def _first_with_properties(bindings: Bindings, module: Module, names: set[str]) -> str | None:
    found = []

    def visit(op: Operation) -> object:
        if op.name in names:
            text = op.get_asm(binary=True, large_elements_limit=0, use_local_scope=True, skip_regions=True)
            if re.match(rb'[^"]*"[^"]*"\([^)]*\)(\[[^\]]*\])? <', text):
                found.append(op.name)
        return bindings.ir.WalkResult.INTERRUPT if found else bindings.ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found[0] if found else None


def _require_same_resources(bindings: Bindings, source: Source, container: Container, module: Module) -> None:
    """MLIR renames a resource that an attribute without a bytecode encoding holds, and so cuts it off from its data."""
    if not container.mentions(b"dense_resource<"):
        return
    before, after = (
        {row.key for _, rows in file.resource_groups() for row in rows}
        for file in (container, as_container(bindings, module.operation))
    )
    if lost := after - before:
        cause = f"MLIR cannot read resource {shown(min(lost).rpartition(b'_')[0])} back from bytecode"
        raise source.error(None, f"{cause}, because a dialect's attribute holds it: {_USE_GENERIC_TEXT}")
