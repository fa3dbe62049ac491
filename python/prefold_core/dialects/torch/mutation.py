"""Which ops may change a list, or pass it on to others that may."""

import re

from prefold_core.dialects.core import words
from prefold_core.ir.bindings import Operation

_LIBRARIES = "aten", "prims", "quantized", "torchvision", "onnx"
# These have no trailing underscore, but change their list.
_CHANGING = words("append clear Delete extend insert pop popitem remove reverse setdefault update _set_item")
_READING = words("torch.prim.ListUnpack torch.prim.max.self_int torch.prim.min.self_int")


def may_change(op: Operation, position: int) -> bool:
    """Whether an op that has no row may change its operand, which only a list or a container can be."""
    type = str(op.operands[position].type)
    if not re.search(r"list<|dict<|!torch\.any", type) or op.name in _READING:
        return False
    name = op.attributes["name"].value if op.name == "torch.operator" else op.name
    library, _, rest = name.removeprefix("torch.").partition(".")
    base = rest.partition(".")[0]
    is_in_place = base.startswith("__i") if base.endswith("__") else base.endswith("_")
    # An in-place op on a tensor only reads its sizes.
    on_tensor = "tensor" in str(op.operands[0].type).partition("<")[0]
    if library not in _LIBRARIES or base in _CHANGING or (is_in_place and not on_tensor) or not len(op.results):
        return not (library == "aten" and base.startswith("_assert"))
    # An element of a list of lists is a list that others hold too.
    return type.count("list<") > 1 or "dict<" in type
