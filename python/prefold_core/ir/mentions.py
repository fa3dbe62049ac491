"""Finds the blobs and symbols that a module names, wherever it does so."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress

from prefold_core.formats.bytecode import Container
from prefold_core.formats.resources import BUILTIN
from prefold_core.formats.strings import BARE_KEY, KEY, STRING, unquoted
from prefold_core.ir.bindings import Bindings, Module, Operation

_DIALECT_TEXT = re.compile(rb"[#!]([A-Za-z_][\w$]*+)(?=(?:\.[\w$.]++)?<([^\0]*+))")
_SYMBOL_OR_STRING = re.compile(rb"@%s|%s" % (KEY, STRING))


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
        try:
            root.context.get_dialect_descriptor(dialect.decode())
        except ValueError:
            pinned.update(_words(text))
    return pinned


def _words(text: bytes) -> list[bytes]:
    """Strings count whole, and by the words inside them."""
    words = re.findall(BARE_KEY, text)
    for token in re.findall(STRING, text):
        with suppress(ValueError):  # no key has a bad escape
            words += [unquoted(token), *_words(unquoted(token))]
    return words


def symbol_mentions(bindings: Bindings, root: Operation) -> Counter[str]:
    """How often each symbol is named. Only the printed module shows those that unknown attributes hold."""
    return _symbols_in(bindings.bridge.print(root, generic=True, elide=True))


def symbols_named_by(bindings: Bindings, op: Operation) -> Set[str]:
    """Those that the op, or one inside it, names in any attribute or property, however deep."""
    copy = op.clone(ip=False).operation  # in place, printing would visit the whole module
    text = bindings.bridge.print(copy, generic=True, elide=True)
    copy.erase()
    return _symbols_in(text).keys()


def _symbols_in(text: bytes) -> Counter[str]:
    tokens = Counter(_SYMBOL_OR_STRING.findall(text))
    mentions: Counter[str] = Counter()
    for token, count in tokens.items():
        names = [token[1:]] if token.startswith(b"@") else re.findall(rb"@(%s)" % BARE_KEY, token)
        for name in names:
            with suppress(ValueError):  # no symbol has a bad escape
                mentions[unquoted(name).decode(errors="replace")] += count
    return mentions


def renamed_resource(bindings: Bindings, container: Container, module: Module) -> bytes | None:
    """`module` was parsed from `container`.

    MLIR renames a resource that an attribute with no bytecode encoding holds, and so cuts it off from its data.
    """
    if not container.mentions(b"dense_resource<"):
        return None
    lost = declared_blobs(as_container(bindings, module.operation)) - declared_blobs(container)
    return min(lost).rpartition(b"_")[0] if lost else None
