"""The properties of an op. The bindings show only those that a registered op offers as attributes."""

import re

from prefold_core.formats.strings import STRING
from prefold_core.ir.bindings import Attribute, Operation, bindings_of
from prefold_core.ir.walking import attributes_of

# In generic form they follow the operands and successors.
_START = re.compile(rb'[^"]*%s\([^)]*\)(?:\[[^\]]*\])? (?=<)' % STRING)
_TOKEN = re.compile(rb"%s|->|[<>]=|[<>]" % STRING)


def properties_text(op: Operation) -> bytes:
    """The op's properties as MLIR prints them. Empty if it has none."""
    copy = op.clone(ip=False).operation  # in place, printing would number all values of the function
    text: bytes = copy.get_asm(binary=True, print_generic_op_form=True, use_local_scope=True, assume_verified=True)
    copy.erase()
    depth, start = 0, _START.match(text)
    for token in _TOKEN.finditer(text, start.end()) if start else ():
        depth += (token[0] == b"<") - (token[0] == b">")
        if start and not depth:
            return text[start.end() + 1 : token.start()]
    return b""


def properties_of(op: Operation) -> dict[str, Attribute]:
    """The attributes that say what the op computes. Raises MLIRError if they have no names."""
    text = properties_text(op)
    if not text:
        return {}
    holder = bindings_of(op).ir.Module.parse(b'"prefold.holder"() %s : () -> ()' % text)
    return attributes_of(holder.body.operations[0].operation)
