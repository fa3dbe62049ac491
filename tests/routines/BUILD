load("//tests:pytest.bzl", "pytest_file", "pytest_files")
load("//third_party:qemu.bzl", "MACHINES")

pytest_files(
    name = "routines",
    data = ["conftest.py"],
    exclude = ["targets_test.py"],
)

pytest_file(
    name = "targets_test",
    size = "large",
    data = [
        "conftest.py",
        "//examples",
        "@prefold_qemu//:qemu",
    ] + ["//tools:%s_runner" % machine for machine in MACHINES],
)
