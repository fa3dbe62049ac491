load("@rules_python//python:defs.bzl", "py_binary")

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
    imports = ["."],
    legacy_create_init = False,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//cpp_kernels:prefold_kernels",
        "//python/prefold",
    ],
)
