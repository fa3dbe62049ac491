"""Locations and diagnostics as `file:line:col`."""

import re
from typing import Any

from prefold_core.formats.strings import STRING, unquoted
from prefold_core.ir.bindings import Location

# Read from the printed form, which every version of the bindings has, and which copes with names that are not UTF-8.
_FILE_LINE_COLUMN = re.compile(rb"(%s)(?::(\d+):(\d+))?" % STRING)


def place(location: Location, default_file: str) -> str:
    """The first position in a file that the location holds. MLIR calls text from memory "-"."""
    return place_in_text(str(location).encode(), default_file)


def place_in_text(location: bytes, default_file: str) -> str:
    for found in _FILE_LINE_COLUMN.finditer(location):
        if found[2]:
            file = unquoted(found[1]).decode(errors="backslashreplace")
            return f"{default_file if file in ('-', '') else file}:{int(found[2])}:{int(found[3])}"
    return f"{default_file}:0:0"


def names_in(location: Location) -> list[str]:
    """Its names and files, and each file with its line, and with its line and column."""
    names = []
    for found in _FILE_LINE_COLUMN.finditer(str(location).encode()):
        name = unquoted(found[1]).decode(errors="backslashreplace")
        names += [name, f"{name}:{int(found[2])}", f"{name}:{int(found[2])}:{int(found[3])}"] if found[2] else [name]
    return names


def first_error(error: Any, default_file: str) -> tuple[str, str]:
    """The place and cause of an MLIRError."""
    if not error.error_diagnostics:
        return f"{default_file}:0:0", error.message
    diagnostic = error.error_diagnostics[0]
    try:
        message = diagnostic.message.strip()
    except (RuntimeError, UnicodeDecodeError):
        message = "MLIR refuses this, with a message that is not UTF-8"
    return place(diagnostic.location, default_file), message
