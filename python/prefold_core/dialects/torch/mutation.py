"""Which ops may change a list, or pass it on to others that may."""

from prefold_core.dialects.core import words
from prefold_core.dialects.torch.wrappers import unwrapped_name
from prefold_core.ir.bindings import Operation

# Their operators follow PyTorch's naming, which shows those that work in place.
_LIBRARIES = words("aten onnx prims quantized quantized_decomposed torchvision")
_LIST_METHODS = words("append clear Delete extend insert pop remove reverse setdefault sort update _set_item")
_READING = words("ListUnpack max.self_int min.self_int", "torch.prim.")


def may_change(op: Operation, position: int) -> bool:
    """Whether an op may change this operand, which only a list can be."""
    if not str(op.operands[position].type).startswith("!torch.list<") or op.name in _READING:
        return False
    library, _, rest = unwrapped_name(op).removeprefix("torch.").partition(".")
    base, first = rest.partition(".")[0], str(op.operands[0].type)
    is_in_place = base.startswith("__i") if base.endswith("__") else base.endswith("_")
    # An in-place op on a tensor only reads its list of sizes or indices.
    is_on_tensor = first.startswith(("!torch.tensor", "!torch.vtensor"))
    return library not in _LIBRARIES or (not is_on_tensor and (is_in_place or base in _LIST_METHODS))
