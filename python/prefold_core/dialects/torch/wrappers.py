"""torch-mlir wraps each op that it has no definition of, such as ONNX's, in a `torch.operator`."""

from prefold_core.ir.bindings import Operation


def unwrapped_name(op: Operation) -> str:
    """The name of the op that a wrapper stands for, and any other op's own."""
    return str(op.attributes["name"].value) if op.name == "torch.operator" and "name" in op.attributes else op.name
