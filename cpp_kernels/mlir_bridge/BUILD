load("//cpp_kernels:extension.bzl", "python_extension")

python_extension(
    name = "prefold_bridge",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//python/prefold_core/ir:__pkg__"],
    deps = ["@prefold_python//:nanobind"],
)
