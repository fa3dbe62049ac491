"""Torch ops against eager PyTorch. PREFOLD_PEERS names a Python that has prefold[bench]."""

import os
import subprocess

import ml_dtypes
import numpy as np

from tests.support.folding import fold


def difference(result, case):
    """In units of the last place."""
    dtype = np.dtype(getattr(ml_dtypes, str(case["dtype"]), str(case["dtype"])))
    found, expected = np.frombuffer(result, dtype), case["data"].view(dtype)
    if dtype.kind in "biu":
        return 0 if np.array_equal(found, expected) else np.inf
    bits = [side.view(f"i{dtype.itemsize}").astype(object) for side in (found, expected)]
    same = (found == expected) | ((found != found) & (expected != expected))
    return np.where(same, 0, abs(bits[0] - bits[1])).max()


def compare(cases, scratch):
    wrong, kept = [], []
    for module in sorted(cases.glob("*.mlir"), key=lambda path: int(path.stem)):
        case = np.load(module.with_suffix(".npz"))
        output = fold(scratch, module.read_text(), policy="all")
        # Eager's own library functions and sums are a few units from exact, and change with the CPU.
        allowed = 0 if case["kind"] == "exact" else 16 if case["dtype"] == "float32" else 1
        if output.results[0] is None:
            kept.append(f"{case['name']}: {output.report.kept[0].explanation}")
        elif (ulps := difference(output.results[0], case)) > allowed:
            wrong.append(f"{case['name']}: {ulps} ULP")
    return wrong, kept


def test_a_folded_value_is_the_one_that_eager_computes(tmp_path):
    cases = tmp_path / "cases"
    cases.mkdir()
    subprocess.run([os.environ["PREFOLD_PEERS"], "-I", "tests/dialects/eager_cases.py", cases], check=True)
    wrong, kept = compare(cases, tmp_path)
    assert not wrong
    assert len(kept) < len(list(cases.glob("*.mlir"))) / 5, kept
