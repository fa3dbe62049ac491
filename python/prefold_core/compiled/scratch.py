"""Modules in the worker's own context."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from math import prod

from prefold_core.analysis.graph import Outline
from prefold_core.analysis.outlines import TREE
from prefold_core.dialects.dialect import Stage
from prefold_core.dialects.registry import constant_attribute, find_dialect
from prefold_core.errors import unsupported
from prefold_core.ir.bindings import Bindings, Module, Operation
from prefold_core.ir.inline_data import is_inline, write_inline
from prefold_core.ir.locations import first_error
from prefold_core.ir.program import resource_name
from prefold_core.ir.types import TypeReader
from prefold_core.ir.walking import all_ops, ops_inside
from prefold_core.tensors.workspace import Workspace

_MOST_EMBEDDED_BYTES = 64 << 20

_TRANSFORM = """module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
    {}
    transform.yield
  }}
}}"""


@cache
def _enter_context(bindings: Bindings) -> ExitStack:
    """A caller's context may have threads, which a fork does not inherit. This one lasts as long as the worker."""
    stack = ExitStack()
    stack.enter_context(bindings.context())
    stack.enter_context(bindings.without_op_classes())
    return stack


def parse(bindings: Bindings, text: str) -> Module:
    _enter_context(bindings)
    bindings.load_rare_dialects(lambda dialect: f'"{dialect}.' in text)
    try:
        return bindings.ir.Module.parse(text.encode(errors="surrogateescape"))
    except bindings.ir.MLIRError as error:
        raise unsupported(f"it is not valid by itself ({first_error(error, '')[1][:200]})") from None


def parse_outline(bindings: Bindings, outline: Outline) -> Module:
    """Resources become inline constants, which passes can read."""
    _enter_context(bindings)
    for dialect in map(find_dialect, outline.dialects):
        if dialect and dialect.register:
            dialect.register(bindings.ir.Context.current)
    module, blobs = parse(bindings, "\n".join(outline.functions)), dict(outline.blobs)
    if sum(blob.data.nbytes for blob in blobs.values()) > _MOST_EMBEDDED_BYTES:
        raise unsupported("its regions or callees define large constants; pass those in as operands")
    for op in all_ops(module.operation) if blobs else ():
        attribute = constant_attribute(op.name)
        if attribute and not is_inline(bindings, op, attribute):
            # A context renames a resource that it has met before.
            name = resource_name(op.attributes[attribute]) or b""
            data = Workspace(1).array(blobs[name if name in blobs else name.rpartition(b"_")[0]].data)
            type = op.attributes[attribute].type
            known = TypeReader(bindings).read(type)
            if known is None or data.nbytes != known.element.dtype.itemsize * prod(known.static_shape or ()):
                raise unsupported(f"it holds a resource of type {type}")
            write_inline(bindings, op, attribute, type, known.element, data)
    return module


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
