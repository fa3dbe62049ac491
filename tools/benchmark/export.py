"""Exports a model to linalg, and to ONNX beside it. Runs in the peers' Python: `export NAME MODULE`."""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from torch_mlir import fx

from benchmark.catalogue import MODELS


class _OneInput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Any) -> Any:
        return self.network(batch)[0]


def export(name: str, module: Path) -> None:
    model = MODELS[name]
    network = getattr(transformers, model.loader).from_pretrained(model.repository, dtype=getattr(torch, model.dtype))
    network.config.use_cache = False
    # torch-mlir sees only the buffers that a state dict holds.
    for layer in network.modules():
        for key, buffer in list(layer.named_buffers(recurse=False)):
            layer.register_buffer(key, buffer, persistent=True)
    wrapped = _OneInput(network).eval().requires_grad_(False)
    sample = torch.ones(1, 3, 224, 224) if model.takes_images else torch.arange(1000, 1032).unsqueeze(0)

    # The ONNX exporter cannot trace the decoders' masks.
    if model.loader != "AutoModelForCausalLM":
        onnx = module.with_suffix(".onnx")
        torch.onnx.export(wrapped, (sample,), onnx, dynamo=False, do_constant_folding=False, opset_version=17)
    operation = fx.export_and_import(wrapped, sample, output_type="linalg-on-tensors").operation
    partial = module.with_suffix(".partial")
    with partial.open("wb") as file:
        if module.suffix == ".mlirbc":
            operation.write_bytecode(file)
        else:
            operation.print(file=file, binary=True)
    partial.replace(module)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
