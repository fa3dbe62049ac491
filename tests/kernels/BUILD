load("@rules_cc//cc:defs.bzl", "cc_test")
load("//cpp_kernels:extension.bzl", "COPTS")
load("//tests:pytest.bzl", "pytest_files")

pytest_files(
    name = "kernels",
    data = ["conftest.py"],
)

cc_test(
    name = "guard_page_test",
    srcs = ["guard_page_test.cc"],
    copts = COPTS,
    deps = ["//cpp_kernels:kernels"],
)
