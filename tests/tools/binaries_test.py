"""The Bazel binaries, started as `bazel run` starts them."""

import os
import re
import subprocess


def test_fold():
    done = subprocess.run(["tools/fold", "examples/linear.mlir"], capture_output=True, text=True, check=True)
    assert "linalg.matmul" in done.stdout
    assert "linalg.transpose" not in done.stdout


def test_fold_takes_relative_paths_from_where_bazel_was_started(tmp_path):
    (tmp_path / "in.mlir").write_text("")
    (tmp_path / "prefold.py").write_text("raise SystemExit(3)")
    environment = os.environ | {"BUILD_WORKING_DIRECTORY": str(tmp_path)}
    subprocess.run(["tools/fold", "in.mlir", "-o", "out.mlirbc"], env=environment, check=True)
    assert (tmp_path / "out.mlirbc").read_bytes().startswith(b"ML\xefR")


def test_bench_times_what_it_has_and_names_what_it_lacks():
    done = subprocess.run(
        ["tools/bench", "examples/linear.mlir", "--runs=1"], capture_output=True, text=True, check=True
    )
    for tool in "prefold", "prefold.fold_file", "cp", "start the bindings":
        assert re.search(rf"^{tool} +\d+\.\d+ .*x$", done.stdout, re.MULTILINE)
    assert re.search(r"^limit +\d+\.\d+ ", done.stdout, re.MULTILINE)
    assert re.search(r"^IREE +not installed", done.stdout, re.MULTILINE)


def test_bench_times_inference_under_each_preset():
    command = ["tools/bench", "examples/linear.mlir", "--inference", "--runs=1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"^plain loops( +\d+\.\d+){3}$", done.stdout, re.MULTILINE)
