"""Finds the blobs that something other than a constant names. Those never die."""

import re
from collections.abc import Sequence

from prefold_core.formats.bytecode import Container
from prefold_core.formats.resources import BUILTIN
from prefold_core.formats.strings import KEY, unquoted
from prefold_core.ir.bindings import Bindings, Operation

_DIALECT_TEXT = re.compile(rb"[#!]([A-Za-z_][\w$]*+)(?=(?:\.[\w$.]++)?<([^\0]*+))")


def as_container(bindings: Bindings, op: Operation) -> Container:
    data = bytearray()
    bindings.bridge.write_bytecode(op, data.extend)
    return Container(data)


def declared_blobs(container: Container) -> set[bytes]:
    return {row.key for group, rows in container.resource_groups() if group == BUILTIN for row in rows}


def pinned_blobs(bindings: Bindings, root: Operation, constants: Sequence[tuple[Operation, str]]) -> set[bytes]:
    """`constants` are the ops that hold resources, each with the name of the attribute that does.

    MLIR's bytecode writer lists every resource in reach, wherever it hides, and is many times faster than a walk
    from Python. So it is run with the constants' own attributes set aside.
    """
    ir = bindings.ir
    held = [op.attributes[name] for op, name in constants]
    stand_in = ir.Attribute.parse("dense_resource<__prefold__> : tensor<i8>", root.context)
    try:
        for op, name in constants:
            op.attributes[name] = stand_in
        container = as_container(bindings, root)
    finally:
        for (op, name), attribute in zip(constants, held, strict=True):
            op.attributes[name] = attribute

    pinned = declared_blobs(container)
    # There is no telling which words of an unknown attribute or type are names, so they all count.
    for dialect, text in _DIALECT_TEXT.findall(container.data, container.attributes.start, container.attributes.stop):
        if not root.context.is_dialect_loaded(dialect.decode()):
            pinned.update(_words(text))
    return pinned


def _words(text: bytes) -> list[bytes]:
    words = []
    for token in re.findall(KEY, text):
        try:
            words.append(unquoted(token))
        except ValueError:
            continue  # no key has a bad escape
    return words
