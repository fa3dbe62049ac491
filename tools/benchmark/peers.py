"""The optional tools that prefold is compared with. They may live in another Python environment."""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

_IREE_PASSES = [
    "--iree-util-hoist-into-globals",
    "--iree-consteval-jit-globals",
    "--iree-util-fold-globals",
    "--canonicalize",
]

_ONNX_RUNTIME = """
import sys, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = sys.argv[2]
options.add_session_config_entry("session.disable_prepacking", "1")
onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
"""

_LOCATE = "import sys, importlib.util as u; print(u.find_spec(sys.argv[1]).submodule_search_locations[0])"


class Peers:
    def __init__(self, python: Path) -> None:
        self._python = str(python.absolute())

    def _locate(self, package: str) -> Path | None:
        found = subprocess.run([self._python, "-I", "-c", _LOCATE, package], capture_output=True, text=True)
        return None if found.returncode else Path(found.stdout.strip())

    def iree(self, module: Path, output: Path, first_passes: Sequence[str] = ()) -> list[str] | None:
        """The native program, without the Python script that would start it."""
        package = self._locate("iree.compiler")
        form = ["--emit-bytecode"] * (output.suffix == ".mlirbc")
        arguments = [str(module), *first_passes, *_IREE_PASSES, *form, "-o", str(output)]
        return [str(package / "_mlir_libs/iree-opt"), *arguments] if package else None

    def iree_tools(self) -> tuple[Path, Path] | None:
        """The compiler, and the program that times what it makes."""
        compiler, runtime = self._locate("iree.compiler"), self._locate("iree._runtime_libs")
        if not (compiler and runtime):
            return None
        return compiler / "_mlir_libs/iree-compile", runtime / "iree-benchmark-module"

    def onnx_runtime(self, model: Path, output: Path) -> list[str] | None:
        command = [self._python, "-I", "-c", _ONNX_RUNTIME, str(model), str(output)]
        return command if self._locate("onnxruntime") else None

    def run(self, script: str, *arguments: str, with_prefold: bool = False) -> None:
        folders = [Path(__file__).parent.parent]
        if with_prefold and (kernels := find_spec("prefold_kernels")) and kernels.origin:
            folders.append(Path(kernels.origin).parent)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
        if subprocess.run([self._python, "-m", script, *arguments], env=environment).returncode:
            sys.exit(f"bench: error: {script} failed under {self._python}")

    def export(self, name: str, folder: Path, as_text: bool) -> Path:
        module = folder / (name + (".mlir" if as_text else ".mlirbc"))
        if not module.exists():
            if not all(map(self._locate, ["torch", "transformers", "onnx", "torch_mlir"])):
                sys.exit(f"bench: error: exporting {name} needs --peers, naming a Python that has prefold[bench]")
            folder.mkdir(parents=True, exist_ok=True)
            self.run("benchmark.export", name, str(module))
        return module
