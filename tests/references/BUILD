load("@rules_python//python:defs.bzl", "py_library")
load("//tests:pytest.bzl", "pytest_file")

py_library(
    name = "generators",
    testonly = True,
    srcs = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ),
    deps = ["//tests/support"],
)

TESTS = [file.removesuffix(".py") for file in glob(["*_test.py"])]

# They download PyTorch and take minutes, so `//...` leaves them out: ./bazelw test //tests/references
[
    pytest_file(
        name = name,
        size = "enormous",
        data = ["@prefold_references//:requirements.lock"],
        tags = ["manual"],
        deps = [":generators"],
    )
    for name in TESTS
]

test_suite(
    name = "references",
    tags = ["manual"],
    tests = TESTS,
)
