load("@rules_python//python:defs.bzl", "py_binary")
load("//third_party:qemu.bzl", "MACHINES")

py_binary(
    name = "fold",
    srcs = ["fold.py"],
    legacy_create_init = False,
    visibility = ["//visibility:public"],
    deps = ["//python/prefold"],
)

py_binary(
    name = "bench",
    srcs = ["bench.py"] + glob(["benchmark/*.py"]),
    data = [
        "benchmark/timed_pack.c",
        "//examples",
    ],
    imports = ["."],
    legacy_create_init = False,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold",
    ],
)

py_binary(
    name = "build_runner",
    srcs = ["build_runner.py"],
    legacy_create_init = False,
    deps = ["//python/prefold_runners:builder"],
)

# Unpacked into PREFOLD_CACHE, each saves the first build for its target.
[
    genrule(
        name = machine + "_runner",
        outs = [machine + "_runner.tar"],
        cmd = "$(location :build_runner) %s $@" % machine,
        tools = [":build_runner"],
        visibility = ["//visibility:public"],
    )
    for machine in MACHINES
]
