"""Runs prefold, and reads what it wrote with MLIR's own parser and printer."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np

import prefold
from prefold_core.ir.bindings import load_bindings

MLIR = load_bindings("torch_mlir")
COMMAND = [sys.executable, "-m", "prefold"]


def run(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)
    done.stderr = done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def to_bytecode(text, path, **options):
    with MLIR.context(), open(path, "wb") as file:
        MLIR.load_rare_dialects(lambda dialect: dialect in text)
        MLIR.ir.Module.parse(text).operation.write_bytecode(file, **options)
    return path


class Output:
    """`results` has, for each value that the last function returns, its bytes, or None if it is not a constant."""

    def __init__(self, path, report=None):
        self.path, self.report = path, report
        with MLIR.context():
            MLIR.load_rare_dialects(lambda dialect: True)
            module = MLIR.ir.Module.parseFile(str(path))
            self.text = module.operation.get_asm()
            found = re.findall(r'^ +(\S+): "0x(\w{8})(\w*)"', self.text, re.MULTILINE)
            self.blobs = {name: bytes.fromhex(digits) for name, _, digits in found}
            self.alignments = {name: int.from_bytes(bytes.fromhex(digits), "little") for name, digits, _ in found}
            self.ops = Counter()
            module.operation.walk(lambda op: self.ops.update([op.name]) or MLIR.ir.WalkResult.ADVANCE)
            functions = [op for op in module.body.operations if op.operation.name == "func.func"]
            returned = list(functions[-1].regions[0].blocks)[-1].operations[-1].operands if functions else []
            self.results = [self._bytes_of(value) for value in returned]

    @property
    def reasons(self):
        return sorted(str(tree.reason) for tree in self.report.kept)

    @property
    def stored_bytes(self):
        return sum(map(len, self.blobs.values()))

    def _bytes_of(self, value):
        ir = MLIR.ir
        if not isinstance(value, ir.OpResult) or not re.search(
            r"\.(constant|const|literal)$", value.owner.operation.name
        ):
            return None
        op = value.owner.operation
        printed = op.get_asm(large_elements_limit=1, print_generic_op_form=True, use_local_scope=True)
        if (name := re.search(r"dense_resource<(.*?)> :", printed)) and name[1] != "__elided__":
            return self.blobs.get(name[1])
        found = re.search(r"(values?) = .*? : (?:tensor<((?:\d+x)*))?(complex<\w+>|\w+)", printed)
        attribute, sizes, element = found.groups() if found else ("value", "", "i1")
        count = int(np.prod([int(size) for size in (sizes or "").split("x")[:-1]]))
        bits = {"index": 64, "tf32": 19}.get(element) or int(re.search(r"\d+", element)[0])
        item = -(-bits // 8) * (2 if "complex" in element else 1)
        data = bytes(MLIR.bridge.dense_data(op, attribute, item, count))
        return data * count if len(data) == item and count < 1 << 24 else data

    def assert_returns(self, *arrays):
        assert [result is not None for result in self.results] == [True] * len(arrays), self.report.kept
        for result, array in zip(self.results, arrays, strict=True):
            bits = f"V{array.itemsize}"
            np.testing.assert_array_equal(np.frombuffer(result, bits), np.ascontiguousarray(array).view(bits).ravel())


def fold(folder, text, source=".mlir", target=".mlir", **options):
    """Fold the text from and to either form, and check that a second run changes nothing."""
    first, second, third = folder / f"in{source}", folder / f"out{target}", folder / f"again{target}"
    first.write_text(text) if source == ".mlir" else to_bytecode(text, first)
    report = prefold.fold_file(first, second, **options)
    assert not prefold.fold_file(second, third, **options).folded
    if target == ".mlir" and not options.get("print_debuginfo"):
        assert third.read_bytes() == second.read_bytes()
    return Output(second, report)
