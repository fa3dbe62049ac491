"""Finds the resources and symbols that a module names, wherever it does so."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from prefold_bridge import Scanner
from prefold_core.formats.resources import RESOURCE_USE
from prefold_core.formats.strings import BARE_KEY, KEY, STRING, unquoted
from prefold_core.ir.bindings import Operation
from prefold_core.ir.properties import properties_text
from prefold_core.ir.walking import ops_where

_DIALECT_TEXT = re.compile(rb"[#!]([A-Za-z_][\w$]*+)(?=(?:\.[\w$.]++)?<(.*+))", re.DOTALL)
_SYMBOL_OR_STRING = re.compile(rb"@%s|%s" % (KEY, STRING))


class NamedResources(NamedTuple):
    """The resources that a module names, by how it does."""

    as_data: set[bytes]  # of constants and globals
    in_attributes: set[bytes]  # of any other kind
    perhaps: set[bytes]  # every word of an unknown attribute or type, as there is no telling which are names


def named_resources(scanner: Scanner, root: Operation) -> NamedResources:
    named = NamedResources(set(), set(), set())
    for text, _, otherwise in _texts(scanner, root):
        (named.in_attributes if otherwise else named.as_data).update(map(unquoted, RESOURCE_USE.findall(text)))
        for dialect, rest in _DIALECT_TEXT.findall(text):
            try:
                root.context.get_dialect_descriptor(dialect.decode())
            except ValueError:
                named.perhaps.update(_words(rest))
    return named


def named_symbols(scanner: Scanner, root: Operation) -> Counter[str]:
    """How often the op and those in it name each symbol, in any attribute or property, however deep."""
    mentions: Counter[str] = Counter()
    for text, as_data, otherwise in _texts(scanner, root):
        for token in _SYMBOL_OR_STRING.findall(text) if b"@" in text else ():
            for name in [token[1:]] if token.startswith(b"@") else re.findall(rb"@(%s)" % BARE_KEY, token):
                with suppress(ValueError):  # no symbol has a bad escape
                    mentions[unquoted(name).decode(errors="replace")] += as_data + otherwise
    return mentions


def _texts(scanner: Scanner, root: Operation) -> Iterator[tuple[bytes, int, int]]:
    yield from scanner.mentions(root)
    for op in ops_where(root, lambda name: not root.context.is_registered_operation(name)):
        yield properties_text(op), 0, 1


def _words(text: bytes) -> list[bytes]:
    """Strings count whole, and by the words inside them."""
    words = re.findall(BARE_KEY, text)
    for token in re.findall(STRING, text):
        with suppress(ValueError):  # no key has a bad escape
            words += [unquoted(token), *_words(unquoted(token))]
    return words
