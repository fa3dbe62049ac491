"""Refuses text that would crash MLIR or its bindings."""

import re

import numpy as np

from prefold_core.errors import PrefoldError
from prefold_core.formats.strings import COMMENT, STRING, unquoted

DEEPEST = 200
_NOT_BRACKETS = re.compile(rb"%s|%s|->|[<>]=" % (STRING, COMMENT))
_QUOTED_NAME = re.compile(rb"%s|(%s)(\s*=|\((?=[%%)]))?" % (COMMENT, STRING))
_CHANGES = bytes(1 if byte in b"([{<" else 255 if byte in b")]}>" else 0 for byte in range(256))
_OTHER_BYTES = bytes(byte for byte in range(256) if not _CHANGES[byte])


def check_nesting(text: bytes, name: str) -> None:
    """MLIR's parser recurses, and would overflow its stack."""
    changes = _NOT_BRACKETS.sub(b"", text).translate(_CHANGES, _OTHER_BYTES)
    if np.frombuffer(changes, np.int8).cumsum().max(initial=0) <= DEEPEST:
        return
    aligned = _NOT_BRACKETS.sub(lambda match: b" " * len(match[0]), text).translate(_CHANGES)
    at = int(np.argmax(np.frombuffer(aligned, np.int8).cumsum() > DEEPEST))
    raise _error(text, name, at, f"brackets are nested deeper than the limit of {DEEPEST}")


def check_names(text: bytes, name: str) -> None:
    """The bindings abort on the name of an op or an attribute that is not UTF-8."""
    if text.isascii() and b"\\" not in text:
        return
    for found in _QUOTED_NAME.finditer(text):
        try:
            if found[2]:
                unquoted(found[1]).decode()
        except ValueError:
            raise _error(text, name, found.start(), "this name is not UTF-8") from None


def _error(text: bytes, name: str, at: int, cause: str) -> PrefoldError:
    line, column = text.count(b"\n", 0, at) + 1, at - text.rfind(b"\n", 0, at)
    return PrefoldError(f"{name}:{line}:{column}", cause)
