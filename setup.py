"""The two extension modules of the wheel. Everything else is in pyproject.toml."""

from glob import glob
from pathlib import Path

import nanobind
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup

# As in cpp_kernels/extension.bzl.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fvisibility=hidden", "-Wno-psabi"]
NANOBIND = Path(nanobind.__file__).parent

ParallelCompile().install()
setup(
    ext_modules=[
        Pybind11Extension(
            "prefold_kernels",
            sorted(glob("cpp_kernels/*.cc")),
            depends=sorted(glob("cpp_kernels/*.h")),
            include_dirs=["."],
            extra_compile_args=FLAGS,
            extra_link_args=["-pthread"],
        ),
        Extension(
            "prefold_bridge",
            [*sorted(glob("cpp_kernels/mlir_bridge/*.cc")), "cpp_kernels/mlir_bridge/nanobind_runtime.cpp"],
            depends=sorted(glob("cpp_kernels/mlir_bridge/*.h")),
            include_dirs=[".", *(str(NANOBIND / folder) for folder in ("include", "src", "ext/robin_map/include"))],
            extra_compile_args=[*FLAGS, "-fno-strict-aliasing"],
            libraries=["dl"],
        ),
    ],
    # The default, build/, is BUILD on a disk that ignores case.
    options={"build": {"build_base": ".build"}},
)
