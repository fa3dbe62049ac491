load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_python//python:defs.bzl", "py_test")
load("//cpp_kernels:extension.bzl", "COPTS")
load("//tests:pytest.bzl", "pytest_file")
load("//tools:command.bzl", "python_command")

cc_library(
    name = "kernel_checks",
    srcs = ["kernel_checks.cc"],
    hdrs = ["kernel_checks.h"],
    copts = COPTS,
    linkstatic = True,
    deps = ["//cpp_kernels:kernels"],
    alwayslink = True,
)

cc_test(
    name = "kernels_test",
    srcs = ["seeded_main.cc"],
    copts = COPTS,
    deps = [":kernel_checks"],
)

# Needs --config=libfuzzer.
cc_binary(
    name = "kernels_fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":kernel_checks"],
)

# With `bazel run`, later flags take the place of these.
[
    py_test(
        name = target + "_test",
        srcs = [
            "fuzzer.py",
            "layout_target.py",
            "reader_targets.py",
        ],
        args = [
            target,
            "-seed=1",
            "-runs=%d" % runs,
        ],
        legacy_create_init = False,
        main = "fuzzer.py",
        deps = ["//tests/support"],
    )
    for target, runs in [
        ("trailer", 20000),
        ("container", 20000),
        ("layouts", 1000),
    ]
]

python_command(
    name = "zig",
    module = "ziglang",
)

# Manual, because the first build of a C++ library for the target takes minutes.
genrule(
    name = "cross_compile",
    srcs = [
        "kernel_checks.cc",
        "kernel_checks.h",
        "seeded_main.cc",
        "//cpp_kernels:sources",
    ],
    outs = ["kernels_aarch64"],
    cmd = """export ZIG_GLOBAL_CACHE_DIR=$$(mktemp -d) && trap 'rm -r $$ZIG_GLOBAL_CACHE_DIR' EXIT
        $(location :zig) c++ -target aarch64-linux-musl %s -w -s -I. $$(ls $(SRCS) | grep 'cc$$') -o $@""" % " ".join(COPTS),
    executable = True,
    tags = ["manual"],
    tools = [":zig"],
)

pytest_file(
    name = "cpus_test",
    data = [
        ":kernels_aarch64",
        ":kernels_test",
        "@prefold_qemu//:qemu-aarch64",
        "@prefold_qemu//:qemu-x86_64",
    ],
    tags = ["manual"],
)
