"""The entry point of a model."""

from pathlib import Path
from typing import Any

from torch_mlir import ir


def main_function(module: ir.Module) -> Any:
    """The first public function with a body."""
    for op in module.body:
        if op.operation.name == "func.func" and "sym_visibility" not in op.attributes and not op.is_external:
            return op
    raise SystemExit("bench: error: --inference needs a public function")


def iree_call(path: Path) -> list[str]:
    """The flags that make IREE's tools call it on ones."""
    with ir.Context():
        module = ir.Module.parse(path.read_bytes())
        main = main_function(module)
        types = (str(type).removeprefix("tensor<").removesuffix(">") for type in main.type.inputs)
        return [f"--function={main.name.value}", *(f"--input={type}=1" for type in types)]
