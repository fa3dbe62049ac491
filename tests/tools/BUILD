load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "tools",
    data = [
        "//:.bazelversion",
        "//:bazelw",
        "//examples",
        "//tools:bench",
        "//tools:fold",
    ],
)
