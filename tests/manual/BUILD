load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "manual",
    data = [
        "//:README.md",
        "//docs",
        "//examples",
    ],
)
