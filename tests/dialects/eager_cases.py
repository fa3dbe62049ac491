"""Writes torch modules, and what eager PyTorch computes for them. Runs in a Python that has torch."""

import re
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

EXPRESSIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def listed(group):
    return [expression.strip() for line in EXPRESSIONS[group].strip().splitlines() for expression in line.split(" ; ")]


class Case(torch.nn.Module):
    def __init__(self, expression, dtype):
        super().__init__()
        torch.manual_seed(0)
        real, whole = (dtype, torch.int64) if dtype.is_floating_point else (torch.float32, dtype)
        x, y, s = torch.randn(3, 6, 40, dtype=torch.float64) * 2
        s[:3, 3:10] = torch.tensor([0.0, -0.0, 0.1, torch.inf, -torch.inf, torch.nan, 0.5])
        data = {name: value.to(real) for name, value in {"x": x, "y": y, "s": s, "p": x.abs() + 0.1}.items()}
        i, j = torch.randint(-99, 99, (6, 40)), torch.randint(1, 9, (6, 40)) * y.sign()
        data |= {"i": i.to(whole), "j": j.long().to(whole), "k": torch.tensor([4, 0, 5]), "m": y > 0}
        data["b"] = (i * 12345678901234567 + 1).to(whole)
        used = [name for name in data if re.search(rf"\b{name}\b", expression)]
        for name in used:
            self.register_buffer(name, data[name])
        self.compute = eval(f"lambda {', '.join(used)}: {expression}", {"torch": torch, "F": torch.nn.functional})

    def forward(self):
        return self.compute(*(getattr(self, name).clone() for name in self.compute.__code__.co_varnames))


def main(folder):
    warnings.simplefilter("ignore")
    floats, integers = [torch.float32, torch.bfloat16, torch.float16], [torch.int64, torch.int8, torch.uint8]
    groups = [("exact", "floats", floats), ("exact", "integers", integers), ("close", "close", floats)]
    cases = [
        (kind, expression, dtype) for kind, group, dtypes in groups for expression in listed(group) for dtype in dtypes
    ]
    for number, (kind, expression, dtype) in enumerate(cases):
        case = Case(expression, dtype)
        expected = case().contiguous()
        module = fx.export_and_import(case, output_type="raw", decomposition_table={})
        (folder / f"{number}.mlir").write_text(module.operation.get_asm())
        data = expected.reshape(-1).view(torch.uint8).numpy()
        np.savez(
            folder / f"{number}.npz",
            name=f"{expression} on {dtype}",
            kind=kind,
            dtype=str(expected.dtype)[6:],
            data=data,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
