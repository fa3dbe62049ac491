"""Folds each module that has CHECK lines, and matches the output against them."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.folding import run

MODULES = sorted([*Path("tests/filecheck").glob("*.mlir"), *Path("examples").glob("*.mlir")])


def test_the_modules_are_found():
    assert {path.parent.name for path in MODULES} == {"examples", "filecheck"}


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_output_matches(module):
    folded = run(module)
    assert folded.returncode == 0, folded.stderr
    checked = subprocess.run([sys.executable, "-m", "filecheck", module], input=folded.stdout, capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode() + folded.stdout.decode()
