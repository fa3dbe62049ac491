load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "dialects",
    data = ["//examples"],
)
