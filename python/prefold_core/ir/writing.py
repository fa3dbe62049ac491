"""Writes a Program to a file."""

import mmap
import os
from collections.abc import Set

from prefold_core.errors import PrefoldError
from prefold_core.formats.booleans import with_boolean_lists
from prefold_core.formats.bytecode import Container
from prefold_core.formats.bytecode_writer import Uncarried, complete_bytecode
from prefold_core.formats.resources import BUILTIN
from prefold_core.formats.strings import unquoted
from prefold_core.formats.text_writer import write_text
from prefold_core.ir.mentions import declared_blobs
from prefold_core.ir.program import RESOURCE_USE, Program


def _drop_dead_blobs(program: Program, named: Set[bytes]) -> None:
    for name in program.disposable - named:
        program.resources.groups[BUILTIN].pop(name, None)


def write_as_text(program: Program, descriptor: int, jobs: int, locations: bool) -> None:
    ops = program.bindings.bridge.print(program.module.operation, locations=locations)
    # A string attribute may hold such text too. It then keeps a blob alive, which does no harm.
    _drop_dead_blobs(program, {unquoted(token) for token in RESOURCE_USE.findall(ops)})
    write_text(descriptor, with_boolean_lists(ops), program.resources, jobs)


def write_as_bytecode(program: Program, descriptor: int, jobs: int) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        program.bindings.bridge.write_bytecode(program.module.operation, file.write)
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as written:
        container = Container(written)
        _drop_dead_blobs(program, declared_blobs(container))
        try:
            complete_bytecode(descriptor, container, program.resources, jobs)
        except Uncarried as part:
            raise PrefoldError(f"{program.name}:0:0", f"bytecode cannot carry {part}; write text instead") from None
    os.lseek(descriptor, 0, os.SEEK_SET)
