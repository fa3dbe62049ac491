load("@rules_python//python:defs.bzl", "py_binary", "py_library")
load("//third_party:qemu.bzl", "MACHINES")
load(":command.bzl", "python_command")

python_command(
    name = "fold",
    module = "prefold",
    visibility = ["//visibility:public"],
    deps = ["//python/prefold"],
)

python_command(
    name = "filecheck",
    module = "filecheck",
    visibility = ["//visibility:public"],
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

py_library(
    name = "runner_builder",
    srcs = ["build_runner.py"],
    imports = ["."],
    deps = ["//python/prefold_runners:builder"],
)

python_command(
    name = "build_runner",
    module = "build_runner",
    deps = [":runner_builder"],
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
