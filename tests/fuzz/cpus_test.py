"""The kernels pass their checks, and give the same bits, on older x86 CPUs and on aarch64."""

import subprocess

import pytest

HOST, AARCH64, INPUTS = "tests/fuzz/kernels_test", "tests/fuzz/kernels_aarch64", "10000"


def best_and_digest(*command):
    return subprocess.run([*command, INPUTS], stdout=subprocess.PIPE, text=True, check=True).stdout.split()


@pytest.mark.parametrize(
    ("machine", "cpu", "program", "best"),
    [
        ("x86_64", "Opteron_G1", HOST, "baseline"),
        ("x86_64", "Nehalem", HOST, "baseline"),
        ("x86_64", "Haswell", HOST, "avx2"),
        ("aarch64", "cortex-a53", AARCH64, "baseline"),
    ],
)
def test_under_emulation(machine, cpu, program, best):
    assert best_and_digest(f"../prefold_qemu/qemu-{machine}", "-cpu", cpu, program) == [best, best_and_digest(HOST)[1]]
