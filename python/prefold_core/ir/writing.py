"""Writes a Program to a file."""

import mmap
from typing import TYPE_CHECKING, NamedTuple

from prefold_core.errors import PrefoldError
from prefold_core.formats.booleans import with_boolean_lists
from prefold_core.formats.bytecode import Container
from prefold_core.formats.bytecode_writer import NoPlaceInBytecode, complete_bytecode
from prefold_core.formats.resources import RESOURCE_USE
from prefold_core.formats.strings import shown, unquoted
from prefold_core.formats.text_writer import Text, write_text
from prefold_core.ir.bindings import Bindings
from prefold_core.ir.declarations import declared_blobs, renamed_resource
from prefold_core.ir.locations import place
from prefold_core.ir.program import Program
from prefold_core.ir.properties import properties_text
from prefold_core.ir.walking import ops_where
from prefold_core.tensors.workspace import Workspace

if TYPE_CHECKING:
    from prefold_core.ir.inline_writing import InlineConstants


class Printing(NamedTuple):
    locations: bool
    generic: bool
    longest_resource: int | None  # in characters


def _take_inline_blobs(program: Program, workspace: Workspace) -> "InlineConstants | None":
    if not program.resources.inline_blobs():
        return None
    from prefold_core.ir.inline_writing import InlineConstants  # most modules have none

    return InlineConstants(program, workspace)


def _with_elements(ops: bytes, inline: "InlineConstants") -> Text:
    """The printed ops, with elements in the place of each inline blob's name."""
    text: Text = []
    at = 0
    for use in RESOURCE_USE.finditer(ops):
        if elements := inline.as_text(use[1]):
            text += [ops[at : use.start()], *elements]
            at = use.end()
    return [*text, ops[at:]]


def write_as_text(program: Program, descriptor: int, workspace: Workspace, printing: Printing) -> None:
    inline = _take_inline_blobs(program, workspace)
    ops = program.bindings.bridge.print(program.module.operation, printing.locations, printing.generic)
    # A string attribute may hold such text too. It then keeps a blob alive, which does no harm.
    program.blobs.drop_dead({unquoted(token) for token in RESOURCE_USE.findall(ops)})
    ops = with_boolean_lists(ops)
    text: Text = _with_elements(ops, inline) if inline else [ops]
    write_text(descriptor, text, program.resources, workspace, printing.longest_resource)


def _require_readable(bindings: Bindings, container: Container) -> None:
    if container.mentions(b"dense_resource<"):
        with bindings.context():
            bindings.load_rare_dialects(lambda dialect: dialect.encode() in container.dialects)
            if lost := renamed_resource(bindings, container, bindings.ir.Module.parse(container.data[:])):
                raise NoPlaceInBytecode(f"resource {shown(lost)} inside a dialect's attribute")


def _warn_of_unknown_properties(program: Program) -> None:
    """MLIR writes them as an attribute, where a tool that knows the op expects its own encoding."""
    root = program.module.operation
    unknown = ops_where(root, lambda name: not root.context.is_registered_operation(name))
    if (op := next(filter(properties_text, unknown), None)) is not None:
        cause = f"a tool that knows '{op.name}' cannot read its properties back from this bytecode"
        program.warn(f"{cause}; write text instead", place(op.location, program.name))


def write_as_bytecode(program: Program, descriptor: int, workspace: Workspace) -> None:
    _warn_of_unknown_properties(program)
    if inline := _take_inline_blobs(program, workspace):
        inline.merge_equal()
    with open(descriptor, "wb", closefd=False) as file:
        program.bindings.bridge.write_bytecode(program.module.operation, file.write)
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as written:
        container = Container(written)
        program.blobs.drop_dead(declared_blobs(container))
        try:
            _require_readable(program.bindings, container)
            inlined, replacements = inline.as_bytecode(container) if inline else (frozenset(), [])
            complete_bytecode(descriptor, container, program.resources, workspace, inlined, replacements)
        except NoPlaceInBytecode as part:
            raise PrefoldError(f"{program.name}:0:0", f"bytecode cannot carry {part}; write text instead") from None
