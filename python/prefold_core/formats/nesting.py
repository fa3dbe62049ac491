"""Refuses text that is nested so deeply that MLIR's recursive parser would overflow its stack."""

import re

import numpy as np

from prefold_core.errors import PrefoldError
from prefold_core.formats.strings import COMMENT, STRING

DEEPEST = 200
_NOT_BRACKETS = re.compile(rb"%s|%s|->|[<>]=" % (STRING, COMMENT))
_CHANGES = bytes(1 if byte in b"([{<" else 255 if byte in b")]}>" else 0 for byte in range(256))
_OTHER_BYTES = bytes(byte for byte in range(256) if not _CHANGES[byte])


def check_nesting(text: bytes, name: str) -> None:
    changes = _NOT_BRACKETS.sub(b"", text).translate(_CHANGES, _OTHER_BYTES)
    if np.frombuffer(changes, np.int8).cumsum().max(initial=0) <= DEEPEST:
        return
    aligned = _NOT_BRACKETS.sub(lambda match: b" " * len(match[0]), text).translate(_CHANGES)
    at = int(np.argmax(np.frombuffer(aligned, np.int8).cumsum() > DEEPEST))
    line, column = text.count(b"\n", 0, at) + 1, at - text.rfind(b"\n", 0, at)
    raise PrefoldError(f"{name}:{line}:{column}", f"brackets are nested deeper than the limit of {DEEPEST}")
