load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "filecheck",
    data = glob(["*.mlir"]) + ["//examples"],
)
