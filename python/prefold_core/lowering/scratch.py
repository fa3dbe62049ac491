"""Modules in the worker's own context."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np

from prefold_core.analysis.outlines import TREE
from prefold_core.analysis.signatures import Outline
from prefold_core.dialects.dialect import Stage
from prefold_core.dialects.registry import constant_attribute, find_dialect, pickled_dialects, register_pickled
from prefold_core.errors import unsupported
from prefold_core.formats.resources import RESOURCE_USE
from prefold_core.formats.strings import unquoted
from prefold_core.ir.bindings import Bindings, Module, Operation
from prefold_core.ir.blobs import resource_name
from prefold_core.ir.inline_data import is_inline, write_inline
from prefold_core.ir.locations import first_error
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.tensors.workspace import Workspace
from prefold_core.workers.serving import Session

_MOST_EMBEDDED_BYTES = 64 << 20
_TRANSFORM = """module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    {}
    transform.yield
  }}
}}"""


class Parcel(NamedTuple):
    """A module with all that a worker needs to parse it."""

    text: str
    dialects: tuple[str, ...] = ()  # that have to be lowered
    blobs: tuple[tuple[bytes, bytes], ...] = ()
    pickled_dialects: bytes = b""  # those that the caller registered, for a worker that is not its fork

    @property
    def size(self) -> int:
        """How much there is to parse. Data counts for little, as it is only copied."""
        return len(self.text) + sum(len(data) for _, data in self.blobs) // 100


def parcel_of(outline: Outline, workspace: Workspace) -> Parcel:
    if sum(blob.data.nbytes for _, blob in outline.blobs) > _MOST_EMBEDDED_BYTES:
        raise unsupported("its regions or callees define large constants", "Pass those in as operands.")
    blobs = tuple((name, workspace.array(blob.data).tobytes()) for name, blob in outline.blobs)
    pickled = b"" if workspace.worker.is_fork else pickled_dialects(outline.dialects)
    return Parcel("\n".join(outline.functions), outline.dialects, blobs, pickled)


@contextmanager
def entered(session: Session, bindings: Bindings) -> Iterator[None]:
    """The worker's context for these bindings. A caller's may have threads, which a fork does not inherit."""
    with session.once(bindings, bindings.new_context), bindings.ir.Location.unknown(), bindings.without_op_classes():
        yield


def parse(bindings: Bindings, text: str) -> Module:
    bindings.load_rare_dialects(lambda dialect: f'"{dialect}.' in text)
    try:
        return bindings.ir.Module.parse(text.encode(errors="surrogateescape"))
    except bindings.ir.MLIRError as error:
        raise unsupported(f"it is not valid by itself ({first_error(error, '')[1][:200]})") from None


def unpack(bindings: Bindings, parcel: Parcel) -> Module:
    """Resources become inline constants, which passes can read."""
    register_pickled(parcel.pickled_dialects)
    for dialect in map(find_dialect, parcel.dialects):
        if dialect and dialect.register:
            dialect.register(bindings.ir.Context.current)
    if not parcel.blobs:
        return parse(bindings, parcel.text)
    # A context renames a resource that it has met before, perhaps to the name of another. It has met none of these.
    fresh = {name: b"r" + os.urandom(16).hex().encode() for name, _ in parcel.blobs}

    def renamed(use: re.Match[bytes]) -> bytes:
        return b"dense_resource<%s>" % fresh.get(unquoted(use[1]), use[1])

    text = RESOURCE_USE.sub(renamed, parcel.text.encode(errors="surrogateescape"))
    module, blobs = parse(bindings, text.decode(errors="surrogateescape")), {fresh[n]: b for n, b in parcel.blobs}
    for op in all_ops(module.operation):
        attribute = constant_attribute(op.name)
        if attribute and not is_inline(bindings, op, attribute):
            _inline(
                bindings,
                op,
                attribute,
                blobs.get(resource_name(bindings, bindings.bridge.attribute_address(op, attribute)) or b"", b""),
            )
    return module


def _inline(bindings: Bindings, op: Operation, attribute: str, data: bytes) -> None:
    type = op.attributes[attribute].type
    known = TypeReader(bindings).read(type)
    if known is None or len(data) != known.element.dtype.itemsize * prod(known.static_shape or ()):
        raise unsupported(f"it holds a constant of type {type} that prefold cannot read")
    write_inline(bindings, op, attribute, type, known.element, np.frombuffer(data, np.uint8).copy())


def run_stages(bindings: Bindings, stages: Iterable[Stage], module: Module) -> None:
    for stage in stages:
        try:
            bindings.run_passes(stage, module) if isinstance(stage, str) else stage(module)
        except bindings.ir.MLIRError as error:
            raise unsupported(f"it does not lower ({first_error(error, '')[1][:200]})") from None


def transform(bindings: Bindings, module: Module, scripts: Sequence[tuple[Sequence[str], str]]) -> None:
    """Run each script of the transform dialect if the module has one of its ops."""
    present = {op.name for op in all_ops(module.operation)}
    for names, script in scripts:
        if not present.isdisjoint(names):
            holder = bindings.ir.Module.parse(_TRANSFORM.format(script))
            interpreter = bindings.module("_mlir_libs._mlirTransformInterpreter")
            options = interpreter.TransformOptions()
            interpreter.apply_named_sequence(
                module.operation, ops_inside(holder.operation)[0], holder.operation, options
            )


def tree_function(module: Module) -> Operation:
    return next(op for op in ops_inside(module.operation) if op.attributes["sym_name"].value == TREE)
