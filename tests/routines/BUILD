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
    ] + [
        label % machine
        for label in ("//tools:%s_runner", "@prefold_qemu//:qemu-%s")
        for machine in MACHINES
    ],
)
