load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "kernels",
    data = ["conftest.py"],
)
