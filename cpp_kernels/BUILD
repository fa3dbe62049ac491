load("@rules_cc//cc:defs.bzl", "cc_library")
load(":extension.bzl", "COPTS", "python_extension")

PYTHON_FACE = [
    "checked_buffer.cc",
    "checked_buffer.h",
    "module.cc",
    "module_numerics.cc",
    "module_numerics.h",
]

filegroup(
    name = "sources",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PYTHON_FACE,
    ),
    visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "kernels",
    srcs = [":sources"],
    hdrs = glob(
        ["*.h"],
        exclude = PYTHON_FACE,
    ),
    copts = COPTS,
    linkopts = ["-pthread"],
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
)

python_extension(
    name = "prefold_kernels",
    srcs = PYTHON_FACE,
    visibility = [
        "//python/prefold_core:__subpackages__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":kernels",
        "@prefold_python//:pybind11",
    ],
)
